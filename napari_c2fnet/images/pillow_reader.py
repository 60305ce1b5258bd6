"""JPEG, PNG, BMP, WebP, GIF, AVIF and HEIC, through Pillow. Only the first picture is read."""

import re
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from napari_c2fnet.errors import ImageError
from napari_c2fnet.images.raster import Raster, Shapes, from_cmyk, no_frame, upright, upright_shape

# Not `Image.open`: it has a pixel limit of its own, and hands some formats to other programs.
DECODERS: dict[bytes, type[ImageFile]] = {
    rb"\xff\xd8\xff": JpegImageFile,
    rb"\x89PNG": PngImageFile,
    rb"BM": BmpImageFile,
    rb"RIFF....WEBP": WebPImageFile,
    rb"GIF8": GifImageFile,
    rb"....ftypavi[fs]": AvifImageFile,
}


def shapes(path: Path) -> Shapes:
    with _open(path) as image:
        return {None: upright_shape(image.height, image.width, _orientation(image))}


def read(path: Path, frame: int | None) -> Raster:
    if frame:
        raise no_frame(frame)
    with _open(path) as image:
        orientation = _orientation(image)
        upright_shape(image.height, image.width)
        samples = upright(_samples(image, path), orientation)
        colours = image.getpalette() if image.mode == "P" else None
        return Raster(samples, np.array(colours, np.uint8).reshape(-1, 3) if colours else None)


def _open(path: Path) -> ImageFile:
    with path.open("rb") as file:
        start = file.read(12)
    for signature, decoder in DECODERS.items():
        if re.match(signature, start, re.DOTALL):
            return decoder(path)
    if re.match(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", start, re.DOTALL):
        from pi_heif import HeifImageFile  # It loads a decoder that few files need.

        try:
            return HeifImageFile(path)
        except SyntaxError as error:
            raise ImageError(
                "is a HEIC file that is damaged or incomplete; copy it again, or save it as JPEG"
            ) from error
    raise ImageError(
        "not a JPEG, PNG, TIFF, BMP, WebP, HEIC, AVIF or DICOM image" if start else "is empty"
    )


def _orientation(image: ImageFile) -> int:
    try:
        # A PNG's own `getexif` decodes all its pixels, in case there are tags behind them.
        return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except SyntaxError:  # Damaged tags. Every viewer shows such a picture as it is stored.
        return 1


def _samples(image: ImageFile, path: Path) -> np.ndarray:
    if image.format == "PNG" and str(image.tile[0].args).endswith(";16B"):
        return imagecodecs.png_decode(path.read_bytes())  # Pillow cuts 16-bit colour to 8 bits.
    # The same pixels as Pillow's in two thirds of the time, as they are not repacked twice.
    if image.format == "PNG" and image.mode == "RGB":
        return imagecodecs.spng_decode(path.read_bytes())
    if image.format == "JPEG" and image.mode == "RGB":
        content = path.read_bytes()
        if content.endswith(b"\xff\xd9"):  # It would fill a file that was cut short with grey.
            return imagecodecs.jpeg8_decode(content)
    if image.mode == "CMYK":
        return from_cmyk(image, image.info.get("icc_profile"))
    if image.mode == "1":
        return np.asarray(image.convert("L")) > 0
    return np.array(image)
