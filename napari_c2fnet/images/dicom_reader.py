"""DICOM, through the optional pydicom. Only pixels leave this module, and never a tag."""

from pathlib import Path

import numpy as np

from napari_c2fnet.errors import ImageError
from napari_c2fnet.images.raster import Raster, Shapes, no_frame, upright_shape

try:
    from pydicom import Dataset, dcmread, uid
    from pydicom.pixels.decoders.base import get_decoder
    from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
    from pydicom.pixels.utils import pixel_array
except ImportError:
    raise ImageError("DICOM needs an extra: pip install pydicom") from None


def shapes(path: Path) -> Shapes:
    header = _header(path)
    shape, count = upright_shape(header.Rows, header.Columns), _count(header)
    return dict.fromkeys(range(count), shape) if count > 1 else {None: shape}


def read(path: Path, frame: int | None) -> Raster:
    """Grey pictures come through the file's window, as a viewer would show them."""
    header = _header(path)
    upright_shape(header.Rows, header.Columns)
    if (frame or 0) >= _count(header):
        raise no_frame(frame)
    # From a path only the one frame is read, but a deflated file has to be opened whole.
    source = dcmread(path) if header.file_meta.TransferSyntaxUID.is_deflated else path
    samples = pixel_array(source, index=frame or 0)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return Raster(apply_color_lut(samples, header))
    if samples.ndim == 3:
        return Raster(samples)
    if header.BitsStored == 1:
        return Raster(samples > 0)
    inverted = header.PhotometricInterpretation == "MONOCHROME1"
    if "WindowCenter" in header and header.WindowCenter is not None and header.WindowWidth:
        centre, width = (float(np.ravel(v)[0]) for v in (header.WindowCenter, header.WindowWidth))
        values = apply_modality_lut(samples, header).astype(np.float32)
        levels = ((values - centre + 0.5) / max(width - 1, 1) + 0.5).clip(0, 1)
        samples = (255 * levels).round().astype(np.uint8)
    elif inverted:
        samples = Raster(samples).rgb()[..., 0]
    return Raster(255 - samples if inverted else samples)


def _header(path: Path) -> Dataset:
    header = dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise ImageError("is a DICOM file without a picture")
    syntax = header.file_meta.TransferSyntaxUID
    if syntax in uid.MPEGTransferSyntaxes:
        raise ImageError("is a video wrapped in DICOM; export it as MP4")
    if not get_decoder(syntax).is_available:
        raise ImageError(f"{syntax.name} needs a decoder: pip install python-gdcm")
    return header


def _count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)
