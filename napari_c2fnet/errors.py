"""Failures that the user can mend. Each message names the file and the cause, in one line."""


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
