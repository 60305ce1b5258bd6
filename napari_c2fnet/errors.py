"""Failures that the user can correct. Each message names the file and the cause, in one line."""

import errno
import json
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class C2FNetError(Exception):
    """The base of every error that the user can correct. Its message names the cause."""


class ImageError(C2FNetError):
    """An image is missing, unreadable, too large or no longer the one that was added."""


class LabelError(C2FNetError):
    """A mask or label file is unreadable, or does not fit its image."""


class UnnamedValuesError(ValueError):
    """A mask's `values` could mean several things, and the user must say which.

    `parsing` makes it the cause of a `LabelError`.
    """

    def __init__(self, message: str, values: Iterable[int | str]) -> None:
        super().__init__(message)
        self.values = list(values)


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


def explain(error: Exception) -> str:
    """One line for the user. What they cannot put right is also printed in full."""
    if isinstance(error, C2FNetError):
        return str(error)
    if isinstance(error, OSError):
        return describe(error)
    traceback.print_exception(error)
    return f"Unexpected error: {error!r}"


def describe(error: OSError) -> str:
    """One line on what the system has refused."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        disk = f"The disk of {error.filename}" if error.filename else "The disk"
        return f"{disk} is full. Make room and try again."
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


@contextmanager
def parsing(where: str | Path) -> Iterator[None]:
    """Turns what a malformed file causes into a `LabelError` that names it."""
    try:
        yield
    except C2FNetError:
        raise
    except Exception as error:  # JSON, XML, YAML and zarr each have errors of their own.
        raise LabelError(f"{where}: {one_line(_cause(error))[:300]}") from error


def _cause(error: Exception) -> str:
    match error:
        case UnicodeError():
            return "is not UTF-8 text; save it as UTF-8"
        case json.JSONDecodeError():
            return f"is not valid JSON ({error})"
        case KeyError():
            return f"lacks {error}"
        case OSError(strerror=str(cause)):
            return cause
        case ValueError():
            return str(error)
    return f"is malformed ({error})"


def one_line(text: str) -> str:
    """Without the control characters that XML and lists of lines cannot hold."""
    return re.sub(r"[\s\x00-\x1f]+", " ", text).strip()
