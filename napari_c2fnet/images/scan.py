"""Finding the image and video files in a folder, and telling them from the masks beside them."""

import filecmp
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_c2fnet.errors import ImageError
from napari_c2fnet.images.folder_names import IGNORE, MASKS, OBJECTS
from napari_c2fnet.images.layout import roles
from napari_c2fnet.images.prediction_stamp import is_stamped

VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts",
    ".wmv", ".flv", ".mxf", ".ogv", ".3gp", ".vob",
}  # fmt: skip
SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom"}
SUFFIXES |= {".mpo", ".heic", ".heif", ".avif"}
FOUND = SUFFIXES | VIDEO_SUFFIXES
REASONS = {MASKS: "masks", OBJECTS: "masks", IGNORE: "previews or other labels"}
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
class LeftOut:
    path: Path
    """A folder or a file."""
    reason: str


@dataclass(frozen=True)
class Skipped:
    """Filled in by `find_images` as it goes."""

    left_out: list[LeftOut] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One line for each folder that could not be listed."""


def left_out_lines(left_out: Sequence[LeftOut]) -> list[str]:
    """One sentence for each reason."""
    lines = []
    for reason in dict.fromkeys(each.reason for each in left_out):
        paths = [str(Path(*each.path.parts[-2:])) for each in left_out if each.reason == reason]
        more = f" and {len(paths) - 3} more" * (len(paths) > 3)
        lines.append(f"Left out as {reason}: {', '.join(paths[:3])}{more}.")
    return lines


def natural_key(name: str) -> list[str | int]:
    """A sort key that puts `2.png` before `10.png`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def find_images(
    source: Path, passed: Skipped | None = None, folders: Mapping[str, str] | None = None
) -> Iterator[Path]:
    """The images and videos below a folder, in natural order; or the one file.

    `source` itself is read whatever its name. Links are followed, to each folder once.
    `folders` is as in `layout.roles`.
    """
    if source.is_file():
        yield source
        return
    if not source.is_dir():
        raise ImageError(f"{source}: no such file or folder")
    passed = passed or Skipped()
    found = roles(_walk(source, "", passed, set()), folders)
    pooled = _pooled(source, [name for name, role in found.items() if role.kind not in REASONS])
    said = set()
    for name, role in found.items():
        if role.kind in REASONS:
            where, reason = role.source, REASONS[role.kind]
        elif name in pooled and role.source.rpartition("/")[2] not in (folders or ()):
            where, reason = name.rpartition("/")[0], "copies of images in other folders"
        elif name.endswith(".png") and is_stamped(source / name):
            where, reason = name, REASONS[MASKS]
        else:
            yield source / name
            continue
        if where not in said:
            said.add(where)
            passed.left_out.append(LeftOut(source / where, reason))


def _pooled(source: Path, names: Sequence[str]) -> set[str]:
    """The files of a folder that gathers copies from several others, as PolypGen has."""
    homes = defaultdict(list)
    for name in names:
        folder, _, file = name.rpartition("/")
        homes[file].append(folder)
    twins: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for file, folders in homes.items():
        if len(folders) == 2:
            twins[folders[0]][file], twins[folders[1]][file] = folders[::-1]
    return {
        posixpath.join(folder, file)
        for folder, others in twins.items()
        if len(set(others.values())) > 1
        for file, other in others.items()
        if len(set(twins[other].values())) == 1
        and _same(source / folder / file, source / other / file)
    }


def _same(one: Path, other: Path) -> bool:
    try:
        return filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False


def _walk(folder: Path, start: str, passed: Skipped, visited: set[Path]) -> Iterator[str]:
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
    yield from (start + item.name for item in items if _is_image(item))
    for name in (item.name for item in items if _is_folder(item)):
        # A link to a folder above would bring in what the user did not name.
        if not real.is_relative_to((folder / name).resolve()):
            yield from _walk(folder / name, f"{start}{name}/", passed, visited)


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
