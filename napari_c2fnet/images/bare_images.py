"""A picture without its tags: for exports, and for telling whether only the tags have changed."""

import re
import zlib
from pathlib import Path

import numpy as np
from PIL import ExifTags
from PIL.JpegImagePlugin import JpegImageFile

from napari_c2fnet.images.masks import JPEG_START
from napari_c2fnet.images.reading import read_image

JPEG_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")
JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
END, SCAN, APP0, ADOBE = 0xD9, 0xDA, 0xE0, 0xEE


def picture_checksum(path: Path, frame: int | None, pixels: np.ndarray | None = None) -> int:
    """The same for files that differ only in their tags. `pixels` saves decoding the file again."""
    picture = bare_image(path, frame, pixels)
    return zlib.crc32(picture.replace(JFIF, b"", 1) if isinstance(picture, bytes) else picture.data)


def bare_image(
    path: Path, frame: int | None, pixels: np.ndarray | None = None
) -> bytes | np.ndarray:
    """The picture without its metadata: a JPEG's bytes if they need no turning, else RGB."""
    plain = frame is None and _is_plain_jpeg(path)
    bare = _without_metadata(path.read_bytes()) if plain else None
    return bare or (read_image(path, frame) if pixels is None else pixels)


def _is_plain_jpeg(path: Path) -> bool:
    try:
        with JpegImageFile(path) as image:
            upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            return upright and image.mode in ("L", "RGB")
    except SyntaxError, OSError:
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
