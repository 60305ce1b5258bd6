"""What every exporter is given: one labelled image at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from napari_c2fnet.images.masks import JPEG_START
from napari_c2fnet.images.reading import read_image
from napari_c2fnet.marks import Box
from napari_c2fnet.project.records import Entry, Revision

JPEG_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")
JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
END, SCAN, APP0, ADOBE = 0xD9, 0xDA, 0xE0, 0xEE


@dataclass(frozen=True)
class MaskObject:
    id: int
    kind: int
    """Its class's place among the project's, from 0."""
    box: Box
    pixels: np.ndarray
    """Bools of the box's shape."""

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def xywh(self) -> list[int]:
        return [self.box.left, self.box.top, *self.box.shape[::-1]]


@dataclass(frozen=True)
class ExportItem:
    entry: Entry
    revision: Revision
    stem: str
    part: str
    """One of "train", "val" and "test"; empty without a split."""
    mask: np.ndarray
    kinds: dict[int, int]
    """`MaskObject.kind` by id, where it is not 0."""
    picture: bytes | np.ndarray | None
    """What the format's `load` made of the image."""

    def objects(self) -> Iterator[MaskObject]:
        from scipy.ndimage import find_objects  # Slow to import, and most formats do without.

        for number, found in enumerate(find_objects(self.mask), 1):
            if found:
                box = Box(found[0].start, found[1].start, found[0].stop, found[1].stop)
                yield MaskObject(number, self.kinds.get(number, 0), box, self.mask[found] == number)

    def class_map(self) -> np.ndarray:
        """0 for background, and each class's place from 1."""
        values = np.ones(max([int(self.mask.max()), *self.kinds]) + 1, np.uint16)
        values[list(self.kinds)] = [kind + 1 for kind in self.kinds.values()]
        values[0] = 0
        return values[self.mask]

    def file(self, folder: Path, suffix: str) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        return folder / (self.stem + suffix)

    def save_image(self, folder: Path, *, jpeg: bool = False) -> Path:
        """A JPEG stays one; the rest become PNG, or with `jpeg` JPEG."""
        path = self.file(folder, ".jpg" if jpeg or isinstance(self.picture, bytes) else ".png")
        if isinstance(self.picture, bytes):
            path.write_bytes(self.picture)
        else:
            options = {"quality": 98, "subsampling": 0} if jpeg else {"compress_level": 1}
            Image.fromarray(np.asarray(self.picture)).save(path, None, **options)
        return path


def bare_image(path: Path, frame: int | None) -> bytes | np.ndarray:
    """The picture without its metadata: a JPEG's bytes if they need no turning, else RGB."""
    plain = frame is None and _is_plain_jpeg(path)
    bare = _without_metadata(path.read_bytes()) if plain else None
    return bare or read_image(path, frame)


def _is_plain_jpeg(path: Path) -> bool:
    try:
        with JpegImageFile(path) as image:
            upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            return upright and image.mode in ("L", "RGB")
    except (SyntaxError, OSError):
        return False


def _without_metadata(data: bytes) -> bytes | None:
    """Drops EXIF, XMP, comments, thumbnails and whatever trails the picture."""
    kept, at, scanning = [JPEG_START], 2, False
    while marker := JPEG_MARKER.search(data, at):
        start, code = marker.start(), marker[0][1]
        if scanning:
            kept.append(data[at:start])
        if code == END:
            return b"".join([*kept, marker[0]])
        at = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        segment, scanning = data[start:at], code == SCAN
        # These two say how to turn the samples into colours.
        if code == APP0 and segment[4:9] == b"JFIF\0":
            kept.append(JFIF)
        elif code == ADOBE and segment[4:9] == b"Adobe" and len(segment) >= 16:
            kept.append(b"\xff\xee\x00\x0e" + segment[4:16])
        elif code < APP0:
            kept.append(segment)
    return None
