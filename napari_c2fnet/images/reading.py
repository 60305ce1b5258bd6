"""Files to upright pixels. An image's format is told from its content, not from its name."""

from pathlib import Path
from typing import Protocol

import numpy as np

from napari_c2fnet.images import pillow_reader, tiff_reader
from napari_c2fnet.images.raster import Raster, Shapes, no_frame, reading
from napari_c2fnet.images.scan import is_dicom, is_video

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class ImageReader(Protocol):
    """A module that reads one family of files."""

    def shapes(self, path: Path) -> Shapes: ...
    def read(self, path: Path, frame: int | None) -> Raster: ...


def read_image(path: str | Path, frame: int | None = None) -> np.ndarray:
    """(rows, columns, 3) uint8 RGB, turned upright. Raises `ImageError`.

    Frames count from 0; without one, the first is read. Safe to call from several threads.
    """
    raster = read_raster(path, frame)
    with reading(Path(path)):
        return raster.rgb()


def read_raster(path: str | Path, frame: int | None = None) -> Raster:
    """At the file's own depth, and with its palette if it has one."""
    path = Path(path)
    with reading(path):
        if frame is not None and frame < 0:
            raise no_frame(frame)
        return _reader(path).read(path, frame)


def image_shapes(path: Path) -> Shapes:
    """The (rows, columns) of each frame of a file; a still image has the one frame `None`."""
    with reading(path):
        return _reader(path).shapes(path)


def _reader(path: Path) -> ImageReader:
    # PyAV is slow to import and pydicom is optional, so each waits for its first file.
    if is_video(path):
        from napari_c2fnet.images import video_reader

        return video_reader
    if is_dicom(path):
        from napari_c2fnet.images import dicom_reader

        return dicom_reader
    with path.open("rb") as file:
        return tiff_reader if file.read(4) in TIFF_STARTS else pillow_reader
