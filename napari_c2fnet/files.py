"""Telling files apart, writes that survive a kill or a power cut, and the package's own places."""

import errno
import hashlib
import os
import shutil
import sys
import time
import unicodedata
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from napari_c2fnet.progress import Progress, no_progress

APP = "napari-c2fnet"
PARTIAL = ".*.partial*"
"""Matches what a killed `atomic_write` leaves."""
WAITS = tuple(0.01 * 2**doubling for doubling in range(9))
"""Seconds between tries at a file that another program holds: five in all."""

_flushes_drive = ContextVar("thorough", default=True)


def bundled(folder: str) -> Path:
    """`model` or `sample_data`: inside an installed package, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def cache_folder() -> Path:
    """Holds what can be made again."""
    return Path(os.environ.get("C2FNET_CACHE") or user_cache_path(APP))


def data_folder() -> Path:
    """Holds projects that cannot lie beside their images, and backbones put there by hand."""
    return Path(os.environ.get("C2FNET_DATA") or user_data_path(APP))


def fold_name(name: str) -> str:
    """Equal for names that a Mac's or Windows's disk takes for one."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


def stamp(path: Path) -> str:
    """A file's size and time."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def fingerprint(path: Path, progress: Progress = no_progress) -> str:
    """Identifies a file's content. Only a file of more than a megabyte reports progress."""
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
            if file.tell() < size:
                progress(f"Reading {path.name}", file.tell(), size)
    return digest.hexdigest()[:32]


def current_fingerprint(path: Path) -> str:
    """Reads a file again only once it has changed: a video is asked about for each frame."""
    status = path.stat()
    return _fingerprint_as_of(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(64)
def _fingerprint_as_of(path: Path, *version: int) -> str:
    return fingerprint(path)


def is_writable(folder: Path) -> bool:
    """Found by trying. Windows' `os.access` says yes to every folder, and `tempfile` trusts it."""
    probe = temporary_beside(folder / "probe")
    try:
        probe.mkdir()
    except OSError:
        return False
    remove_if_possible(probe)
    return True


def retry_while_locked[T](action: Callable[[], T]) -> T:
    """Tries again for a few seconds while the action is refused.

    Windows cannot rename or delete what is open, and an antivirus opens every new file.
    """
    for seconds in WAITS:
        with suppress(PermissionError):
            return action()
        time.sleep(seconds)
    return action()


def rename(source: Path, destination: Path) -> Path:
    """Moves a file or a folder in one step. A file that is in the way is replaced."""
    return retry_while_locked(lambda: source.replace(destination))


def remove(path: Path) -> None:
    """Deletes a file or a whole folder, if it is there."""
    with suppress(FileNotFoundError):
        retry_while_locked(lambda: shutil.rmtree(path) if path.is_dir() else path.unlink())


def remove_if_possible(path: Path) -> None:
    """Removes something temporary. If it has to stay, it only takes room."""
    with suppress(OSError):
        remove(path)


def sync(path: Path) -> None:
    """Forces a file, or a folder's list of names, onto the disk."""
    flags = os.O_RDONLY
    if sys.platform == "win32":
        if path.is_dir():
            return  # Windows cannot open a folder, and NTFS journals names itself.
        flags = os.O_RDWR | os.O_BINARY  # Opening it as text would cut off a last byte of 0x1A.
    descriptor = retry_while_locked(lambda: os.open(path, flags))
    try:
        os.fsync(descriptor)
        if flushes_drive():
            _empty_the_drives_cache(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network shares cannot sync.
            raise
    finally:
        os.close(descriptor)


def _empty_the_drives_cache(descriptor: int) -> None:
    """Only macOS leaves this out of `fsync`. It covers all that was synced before, too."""
    if sys.platform != "win32":
        import fcntl

        if command := getattr(fcntl, "F_FULLFSYNC", None):
            with suppress(OSError):  # File systems that lack it refuse it in many ways.
                fcntl.fcntl(descriptor, command)


def flushes_drive() -> bool:
    """Whether this thread's writes wait for a Mac's drive, as they do outside `deferred_flush`."""
    return _flushes_drive.get()


@contextmanager
def deferred_flush(folder: Path | None = None) -> Iterator[None]:
    """This thread's writes do not each wait for a Mac's drive to empty its cache, which is slow.

    They wait once, at the end, for the drive of `folder`. Without one, that is left to the caller.
    """
    token = _flushes_drive.set(False)
    try:
        yield
    finally:
        _flushes_drive.reset(token)
    if folder:
        sync(folder)


def temporary_beside(path: Path) -> Path:
    """A new hidden name that matches `PARTIAL`."""
    return path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a file to write, which becomes `path` whole or not at all."""
    partial = temporary_beside(path)
    try:
        yield partial
        sync(partial)
        rename(partial, path)
        sync(path.parent)
    except BaseException:
        remove_if_possible(partial)
        raise
