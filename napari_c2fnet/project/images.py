"""Files to upright pixels. An image's format is told from its content, not from its name."""

from pathlib import Path
from typing import Protocol

import numpy as np

from napari_c2fnet.project import stills, tiff
from napari_c2fnet.project.raster import Raster, Shapes, no_frame, reading
from napari_c2fnet.project.scan import is_dicom, is_video


class Format(Protocol):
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
        return _format(path).read(path, frame)


def image_shapes(path: Path) -> Shapes:
    """The (rows, columns) of each frame of a file; a still image has the one frame `None`."""
    with reading(path):
        return _format(path).shapes(path)


def _format(path: Path) -> Format:
    # PyAV is slow to import and pydicom is optional, so each waits for its first file.
    if is_video(path):
        from napari_c2fnet.project import video

        return video
    if is_dicom(path):
        from napari_c2fnet.project import dicom

        return dicom
    with path.open("rb") as file:
        return tiff if file.read(4) in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+") else stills
