"""A decoded picture, and what the readers of all formats have in common."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from napari_c2fnet.errors import C2FNetError, ImageError
from napari_c2fnet.images.rgb import Extremes, to_rgb

MAX_PIXELS = 120_000_000
MAX_OBJECTS = 65_535

Shapes = dict[int | None, tuple[int, int]]
"""The upright (rows, columns) of each frame of a file; a still image has the one frame `None`."""


@dataclass(frozen=True)
class Raster:
    samples: np.ndarray
    """Upright and at the file's depth: (rows, columns), or (rows, columns, channels) of grey and
    alpha, RGB, or RGB and alpha. Zero is black. CMYK and YCbCr have been turned into RGB."""
    palette: np.ndarray | None = None
    """(colours, 3) uint8, when the samples are (rows, columns) indices into it."""
    bits: int | None = None
    """The depth of the samples, when the file states one that is less than their type's."""
    extremes: Extremes | None = None
    """The lowest and the highest sample of the stack that it is a frame of."""

    def rgb(self) -> np.ndarray:
        """(rows, columns, 3) uint8."""
        if self.palette is not None:
            return self.palette.take(self.samples, axis=0, mode="clip")
        if self.bits is None:
            return to_rgb(self.samples, self.extremes)
        if self.bits < 8:
            return to_rgb(self.samples * np.uint8(255 // (2**self.bits - 1)))
        return to_rgb((self.samples >> (self.bits - 8)).clip(0, 255))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong into an `ImageError` that names the file."""
    try:
        yield
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error
    except C2FNetError:
        raise
    except Exception as error:  # Given damaged bytes, decoders raise errors of every class.
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise ImageError(f"{path}: cannot be read ({cause or type(error).__name__})") from error


def upright_shape(rows: int, columns: int, orientation: int = 1) -> tuple[int, int]:
    """Readers call this before they decode, because it refuses a picture past the limit."""
    if not rows * columns:
        raise ImageError("has no pixels")
    if rows * columns > MAX_PIXELS:
        raise ImageError(
            f"{columns}×{rows} is past the limit of {MAX_PIXELS // 10**6} megapixels; "
            "shrink it or cut it into tiles"
        )
    return (columns, rows) if orientation in (5, 6, 7, 8) else (rows, columns)


def upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an orientation as EXIF and TIFF number them. One that is not valid is ignored."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    return np.ascontiguousarray(samples)


def from_cmyk(inks: Image.Image, profile: bytes | None) -> np.ndarray:
    """(rows, columns, 3) uint8. Inks separated for a press look right only through its profile."""
    if profile:
        press = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if press.profile.xcolor_space == "CMYK":  # Converters leave the RGB original's in.
            screen = ImageCms.createProfile("sRGB")
            intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
            flags = ImageCms.Flags.BLACKPOINTCOMPENSATION
            return np.array(
                ImageCms.profileToProfile(inks, press, screen, intent, "RGB", flags=flags)
            )
    return np.array(inks.convert("RGB"))


def no_frame(frame: int | None) -> ImageError:
    return ImageError(f"has no frame {frame}")
