"""Finding the image and video files in a folder, and telling them from the masks beside them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from napari_c2fnet.errors import ImageError
from napari_c2fnet.files import fold_name
from napari_c2fnet.images.folder_names import is_mask_folder, outlined, unaffixed
from napari_c2fnet.images.prediction_stamp import is_stamped

VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts",
    ".wmv", ".flv", ".mxf", ".ogv", ".3gp", ".vob",
}  # fmt: skip
SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom"}
UNREADABLE = {".heic", ".heif", ".avif"}
"""Found all the same, so that their owner is told why they are missing."""
FOUND = SUFFIXES | VIDEO_SUFFIXES | UNREADABLE
IGNORED = re.compile(
    r"\..*|.*\.(c2fnet|zarr)|__MACOSX|@eaDir|#recycle|\$RECYCLE\.BIN|System Volume Information"
    r"|lost\+found|DICOMDIR",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class FrameChoice:
    """Which frames of a video to take. They keep their numbers."""

    stride: int = 1
    """Only frames 0, stride, 2 × stride and so on."""
    duplicates: bool = False
    """Whether to keep a frame that is nearly the same as the last one taken."""

    def __post_init__(self) -> None:
        if self.stride < 1:
            raise ImageError(f"the stride must be 1 or more, not {self.stride}")


EVERY_FRAME = FrameChoice(duplicates=True)


@dataclass(frozen=True)
class Skipped:
    """Filled in by `find_images` as it goes."""

    masks: list[Path] = field(default_factory=list)
    """Folders and files."""
    problems: list[str] = field(default_factory=list)
    """One line for each folder that could not be listed."""


def natural_key(name: str) -> list[str | int]:
    """A sort key that puts `2.png` before `10.png`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def find_images(source: Path, passed: Skipped | None = None) -> Iterator[Path]:
    """The images and videos below a folder, in natural order as they are found; or the one file.

    `source` itself is read whatever its name. Links are followed, to each folder once.
    """
    if source.is_file():
        yield source
    elif source.is_dir():
        yield from _walk(source, passed or Skipped(), set())
    else:
        raise ImageError(f"{source}: no such file or folder")


def _walk(folder: Path, passed: Skipped, visited: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            items = [item for item in listing if not IGNORED.fullmatch(item.name)]
    except OSError as error:
        passed.problems.append(f"{folder}: {error.strerror}")
        return
    items.sort(key=lambda item: (natural_key(item.name), item.name))
    files = [item.name for item in items if _is_image(item)]
    folders = [item.name for item in items if _is_folder(item)]
    stems = [fold_name(name).rpartition(".")[0] for name in files]
    known = set(stems) - {""}
    for name, stem in zip(files, stems, strict=True):
        predicted = name.endswith(".png") and is_stamped(folder / name)
        if predicted or (unaffixed(stem) or outlined(stem)) in known:
            passed.masks.append(folder / name)
        else:
            yield folder / name
    beside_images = bool(files) or not all(map(is_mask_folder, folders))
    for name in folders:
        if beside_images and is_mask_folder(name):
            passed.masks.append(folder / name)
        # A link to a folder above would bring in what the user did not name.
        elif not real.is_relative_to((folder / name).resolve()):
            yield from _walk(folder / name, passed, visited)


def _is_folder(item: os.DirEntry[str]) -> bool:
    try:
        return item.is_dir()
    except OSError:  # A link to itself.
        return False


def _is_image(item: os.DirEntry[str]) -> bool:
    """A broken link counts, so that it is reported. A pipe, which would block, does not."""
    path = Path(item.path)
    suffix = path.suffix.lower()
    try:
        if suffix in FOUND:
            return item.is_file() or not path.exists()
        # Scanners name their files `IM0001`, or by a number with dots in it.
        return (not suffix or suffix[1:].isdigit()) and item.is_file() and is_dicom(path)
    except OSError:
        return suffix in FOUND
