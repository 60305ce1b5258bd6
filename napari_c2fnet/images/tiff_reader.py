"""TIFF, through tifffile: Pillow cuts 16-bit colour to 8 bits and cannot open CVC-ClinicDB."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from napari_c2fnet.errors import ImageError
from napari_c2fnet.files import stamp
from napari_c2fnet.images.raster import Raster, Shapes, from_cmyk, no_frame, upright, upright_shape
from napari_c2fnet.images.rgb import Extremes, stack_extremes

GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.YCBCR)
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def shapes(path: Path) -> Shapes:
    """Frames are numbered by page. Thumbnails and the levels of a pyramid are not frames."""
    with TiffFile(path) as tiff:
        if shape := _spread_shape(tiff):
            return {None: shape}
        if (stated := (tiff.imagej_metadata or {}).get("images", 0)) > len(tiff.pages):
            raise ImageError(f"has pages for only some of its {stated} images; save it as OME-TIFF")
        found: Shapes = {n: _shape(p) for n, p in enumerate(tiff.pages) if _is_picture(p)}
        return found if len(found) > 1 else {None: _shape(_first_picture(tiff))}


def read(path: Path, frame: int | None) -> Raster:
    with TiffFile(path) as tiff:
        if frame is None and _spread_shape(tiff):
            series = tiff.series[0]
            samples = np.moveaxis(series.asarray(), 0, -1 if series.axes == "CYX" else 0)
            return Raster(np.ascontiguousarray(samples))
        try:
            page = _first_picture(tiff) if frame is None else tiff.pages[frame]
        except IndexError:
            raise no_frame(frame) from None
        raster = _decode(page)
    if frame is None or raster.samples.itemsize == 1 or raster.bits or raster.palette is not None:
        return raster
    return replace(raster, extremes=_extremes(path, stamp(path)))


@lru_cache(16)
def _extremes(path: Path, stamp: str) -> Extremes:
    with TiffFile(path) as tiff:
        pages = list(filter(_is_picture, tiff.pages))
        return stack_extremes(lambda number: _decode(pages[number]).samples, len(pages))


def _spread_shape(tiff: TiffFile) -> tuple[int, int] | None:
    """The shape of a file that is one colour picture spread over several pages.

    ImageJ and OME give each channel a page. tifffile, not told that an array is RGB, may give
    each row one.
    """
    if not (tiff.pages and tiff.pages.is_multipage):
        return None
    if not (tiff.is_imagej or tiff.is_ome or tiff.pages.first.imagewidth in (3, 4)):
        return None
    series, *others = tiff.series
    if not others and series.axes == "CYX" and series.shape[0] == 3:
        return upright_shape(*series.shape[1:])
    if not others and series.ndim == 3 and series.axes[-1] == "X" and series.shape[2] in (3, 4):
        return upright_shape(*series.shape[:2])
    return None


def _is_picture(page: TiffPage) -> bool:
    return not (page.is_reduced or page.is_mask)


def _first_picture(tiff: TiffFile) -> TiffPage:
    if not tiff.pages:
        raise ImageError("holds no picture; it may have been cut short")
    return next(filter(_is_picture, tiff.pages), tiff.pages.first).aspage()


def _orientation(page: TiffPage) -> int:
    return page.aspage().tags.valueof("Orientation", 1)


def _shape(page: TiffPage) -> tuple[int, int]:
    """Also refuses what `_decode` could not show rightly."""
    page = page.aspage()
    if page.photometric not in GREY + COLOUR:
        name = getattr(page.photometric, "name", page.photometric)
        raise ImageError(f"its colours are {name}; save it as RGB")
    channels = page.samplesperpixel - (page.photometric == PHOTOMETRIC.SEPARATED)
    if channels > 4 or page.imagedepth > 1:
        raise ImageError(f"an array of shape {page.shape} is not a 2-D image")
    return upright_shape(page.imagelength, page.imagewidth, _orientation(page))


def _decode(page: TiffPage) -> Raster:
    page = page.aspage()
    _shape(page)
    samples = page.asarray()
    if page.axes == "SYX":
        samples = np.moveaxis(samples, 0, -1)
    samples = upright(samples, _orientation(page))
    bits = page.bitspersample
    if page.photometric == PHOTOMETRIC.PALETTE:
        colours = page.colormap.T
        # The standard asks for 16-bit colours, and some programs write 8-bit ones.
        palette = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        indices = samples if samples.ndim == 2 else samples[..., 0]
        return Raster(indices.astype(np.uint8) if bits == 1 else indices, palette)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        inks = samples[..., :4] >> (bits - 8)
        return Raster(from_cmyk(_image(inks, "CMYK"), page.iccprofile))
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in JPEG:
        return Raster(np.array(_image(samples, "YCbCr").convert("RGB")))
    unsigned = samples.dtype.kind == "u"
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples = ~samples if bits == 1 else (2**bits - 1 if unsigned else samples.max()) - samples
    packed = unsigned and isinstance(bits, int) and bits < 8 * samples.itemsize
    return Raster(samples, bits=bits if packed else None)


def _image(samples: np.ndarray, mode: str) -> Image.Image:
    size = samples.shape[1], samples.shape[0]
    return Image.frombytes(mode, size, samples.astype(np.uint8).tobytes())
