"""DICOM, through the optional pydicom. Only pixels leave this module, and never a tag."""

from pathlib import Path

import numpy as np

from napari_c2fnet.errors import ImageError
from napari_c2fnet.images.raster import Raster, Shapes, no_frame, upright_shape

try:
    from pydicom import Dataset, dcmread, uid
    from pydicom.pixels.decoders.base import get_decoder
    from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi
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
    bits = header.get("BitsStored")
    if bits == 1:
        return Raster(samples > 0)
    if samples.ndim == 3:
        return Raster(samples, bits=bits)
    if (shown := _shown(samples, header)) is None:  # Floats, whose range the file does not give.
        return Raster(samples)
    levels = (255 * shown.clip(0, 1)).round().astype(np.uint8)
    return Raster(255 - levels if header.PhotometricInterpretation == "MONOCHROME1" else levels)


def _shown(samples: np.ndarray, header: Dataset) -> np.ndarray | None:
    """From 0 to 1: by the first VOI table or window (PS3.3 C.11.2), or else by the stored bits."""
    if header.get("VOILUTSequence"):
        values = np.rint(apply_modality_lut(samples, header)).astype(np.int32)
        entries, first, bits = header.VOILUTSequence[0].LUTDescriptor
        last = first + (entries or 2**16) - 1
        # pydicom would wrap around past the table's end.
        return apply_voi(values.clip(None, last), header) / (2**bits - 1)
    if header.get("WindowCenter") is not None and header.get("WindowWidth"):
        centre, width = (float(np.ravel(v)[0]) for v in (header.WindowCenter, header.WindowWidth))
        values = apply_modality_lut(samples, header).astype(np.float32) - centre
        match header.get("VOILUTFunction"):
            case "SIGMOID":
                return 0.5 + np.tanh(2 * values / width) / 2
            case "LINEAR_EXACT":
                return values / width + 0.5
        return (values + 0.5) / max(width - 1, 1) + 0.5
    if samples.dtype.kind == "f":
        return None
    lowest = -(2 ** (header.BitsStored - 1)) * header.PixelRepresentation
    stored = Raster(samples.astype(np.int64) - lowest, bits=header.BitsStored)
    return stored.rgb()[..., 0] / 255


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
