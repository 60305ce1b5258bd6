"""Failures that the user can mend. Each message names the file and the cause, in one line."""

import errno


class C2FNetError(Exception):
    """Base of every error that is shown as a message, without a traceback."""


class ImageError(C2FNetError):
    """An image is missing, unreadable, too large or no longer the one that was added."""


class LabelError(C2FNetError):
    """A mask or label file is unreadable, or does not fit its image."""


class ProjectError(C2FNetError):
    """A project cannot be opened or written, or has no such image."""


class DamageError(ProjectError):
    """Something that was stored does not read back whole."""


class ModelError(C2FNetError):
    """Weights are missing or unreadable, or the device cannot run them."""


class GpuError(ModelError):
    """A GPU failed the self-check."""


class CancelledError(C2FNetError):
    """Raised by a progress callable to stop the work that reports to it."""


def describe(error: OSError) -> str:
    """One line on what the system has refused."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        disk = f"The disk of {error.filename}" if error.filename else "The disk"
        return f"{disk} is full. Make room and try again."
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
