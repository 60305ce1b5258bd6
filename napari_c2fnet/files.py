"""Telling files apart, writes that survive a kill or a power cut, and the package's own places."""

import hashlib
import os
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from napari_c2fnet.progress import Progress, quietly

APP = "napari-c2fnet"
PARTIAL = ".*.partial*"
"""Matches what a killed `replacing` leaves."""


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


def folded(name: str) -> str:
    """Equal for names that a Mac's or Windows's disk takes for one."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


def stamp(path: Path) -> str:
    """A file's size and time."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def fingerprint(path: Path, progress: Progress = quietly) -> str:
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


def sync(path: Path) -> None:
    """Forces a file, or a folder's list of names, onto the disk."""
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder, and NTFS journals names itself.
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write, which becomes `path` whole or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield partial
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)
