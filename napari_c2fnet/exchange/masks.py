"""Mask files, in the conventions that data sets publish them in."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from napari_c2fnet.errors import ImageError, LabelError
from napari_c2fnet.project.images import read_pixels
from napari_c2fnet.project.project import MAX_OBJECTS

IGNORE = 255
VOC_IGNORE_COLOUR = (224, 224, 192)
WHITE = 0xFFFFFF
MAX_COLOURS = 255


def read_mask(path: str | Path) -> np.ndarray:
    """(rows, columns) object ids, 0 for background. Binary masks of any kind come back 0 or 1.

    Raises `LabelError`, also for a photograph.
    """
    return read_coloured_mask(Path(path))[0]


def read_coloured_mask(path: Path, *, literal: bool = False) -> tuple[np.ndarray, dict[int, str]]:
    """As `read_mask`, with the `#rrggbb` of each id if the file tells objects apart by colour.

    With `literal`, grey values and palette indices are known to be ids, and are not judged.
    """
    try:
        pixels = read_pixels(path)
    except ImageError as error:
        raise LabelError(str(error)) from error
    lossy, palette = _header(path)
    try:
        if literal and pixels.ndim == 2:
            return as_ids(pixels), {}
        if palette is not None and pixels.ndim == 2:
            if (ids := _from_indices(pixels, palette)) is not None:
                return ids, {}
            pixels = palette[pixels]
        pixels = _without_alpha(pixels)
        if pixels.ndim == 3:
            return _from_colours(pixels, lossy)
        return _from_greys(pixels, lossy), {}
    except ValueError as error:
        raise LabelError(f"{path}: {error}") from error


def write_mask(path: str | Path, mask: np.ndarray) -> None:
    """A PNG: 0 and 255 for a bool mask; otherwise its ids, in 16 bits if they need them."""
    grey = mask * np.uint8(255) if mask.dtype == bool else as_ids(mask)
    Image.fromarray(grey).save(path, "PNG", compress_level=3)


def as_ids(values: np.ndarray) -> np.ndarray:
    """As uint8 or uint16. Raises `ValueError` for what cannot be ids."""
    top = values.max()
    if not 0 <= values.min() <= top <= MAX_OBJECTS or (
        values.dtype.kind == "f" and (values % 1).any()
    ):
        raise ValueError(f"its values are not whole numbers from 0 to {MAX_OBJECTS}")
    return values.astype(np.uint8 if top < 256 else np.uint16, copy=False)


def _header(path: Path) -> tuple[bool, np.ndarray | None]:
    """Whether the file is a JPEG, and its (256, 3) palette if it has one."""
    with suppress(OSError, ValueError), Image.open(path) as image:  # Odd TIFFs have neither.
        if image.mode != "P":
            return image.format in ("JPEG", "MPO") or image.info.get("compression") == "jpeg", None
        colours = image.getpalette() or []
        return False, np.array(colours + [0] * (768 - len(colours)), np.uint8).reshape(256, 3)
    return False, None


def _from_indices(indices: np.ndarray, palette: np.ndarray) -> np.ndarray | None:
    """None where the palette only saves room, as after a PNG optimiser, and colours count."""
    used = np.flatnonzero(np.bincount(indices.ravel()))
    black = used[~palette[used].any(1)]
    if not np.ptp(palette[used], axis=1).any() or (black.size and black[0]):
        return None
    return indices * (indices != IGNORE) if tuple(palette[IGNORE]) == VOC_IGNORE_COLOUR else indices


def _without_alpha(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB. What is transparent is background; black paint is known by its alpha."""
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if alpha.min() != alpha.max():
            pixels = pixels * (alpha > alpha.max() / 2)[..., None]
            if not pixels.any():
                return alpha
    if pixels.ndim == 3 and (pixels == pixels[..., :1]).all():
        return pixels[..., 0]
    return pixels


def _from_greys(grey: np.ndarray, lossy: bool) -> np.ndarray:
    if grey.dtype.kind == "f" and 0 <= grey.min() <= grey.max() <= 1:
        return _bright(grey, 1)
    grey = as_ids(grey)
    top, full = int(grey.max()), np.iinfo(grey.dtype).max
    if top <= full // 2 and not lossy:
        return grey
    if lossy:
        if 0 < top <= full // 2 and np.mean(grey >= max(top / 2, 1)) > 0.01:
            raise ValueError("JPEG has blurred its dark values; save the mask as PNG")
        return _bright(grey, full)
    if not ((grey > 0) & (grey < top)).any():
        return (grey > 0).view(np.uint8)
    levels, solid = _solid(grey)
    between = (levels > 0) & (levels < top)
    if solid[between].mean() <= 0.5:
        return _bright(grey, top)
    if levels.size == 2:
        return (grey == top).view(np.uint8)
    if top == IGNORE and levels[-2] < 32:
        raise ValueError(
            f"beside {levels[-2]}, 255 could be an object or mean 'ignore'; "
            "name the values in a classes.txt"
        )
    return grey


def _solid(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values that occur, and whether each fills areas, as ids do and soft edges do not."""
    corner = values[1:, 1:]
    flat = (corner == values[:-1, 1:]) & (corner == values[1:, :-1]) & (corner == values[:-1, :-1])
    counts = np.bincount(values.ravel())
    levels = np.flatnonzero(counts)
    return levels, (np.bincount(corner[flat], minlength=counts.size) > 0.4 * counts)[levels]


def _bright(values: np.ndarray, full: float) -> np.ndarray:
    """Cuts noise and soft edges off at half of `full`."""
    sample = values[::2, ::2]
    if np.mean((sample > 0.15 * full) & (sample < 0.85 * full)) > 0.3:
        raise ValueError("is a picture in many shades, not a mask")
    return (values > full / 2).view(np.uint8)


def _from_colours(rgb: np.ndarray, lossy: bool) -> tuple[np.ndarray, dict[int, str]]:
    if rgb.dtype != np.uint8:
        rgb = (rgb * (255 / rgb.max())).round().astype(np.uint8)
    if not lossy:
        colours, index = _indexed(rgb)
        lossy = colours.size > MAX_COLOURS or _solid(index)[1].mean() < 0.5
    if lossy:  # Only pure colours can be told apart through noise or soft edges.
        colours, index = _indexed(_bright(rgb, max(int(rgb.max()), 128)) * np.uint8(255))
        if np.ptp(rgb[::2, ::2], axis=2).max() < 64:
            return _from_greys(rgb[..., 1], lossy=True), {}
        index = _without_fringes(index, colours)
    elif colours[0] and colours[-1] == WHITE:  # Painted on white paper.
        colours, index = np.roll(colours, 1), (index + 1) % colours.size
        colours[0] = 0
    used = np.flatnonzero((np.bincount(index.ravel(), minlength=colours.size) > 0) & (colours > 0))
    ids = np.zeros(colours.size, np.uint8)
    ids[used] = np.arange(1, used.size + 1)
    return ids[index], {int(ids[i]): f"#{colours[i]:06x}" for i in used if colours[i] != WHITE}


def _indexed(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours as sorted 0xrrggbb, and each pixel's place among them."""
    packed = rgb.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    colours = np.unique(packed)
    return colours, np.searchsorted(colours, packed)


def _without_fringes(index: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Where two colours meet, their blend can pass for a third: it goes to the nearer one."""
    from scipy.ndimage import distance_transform_edt

    _, solid = _solid(index)
    if solid.all() or not solid[colours > 0].any():
        return index
    nearest = distance_transform_edt(~solid[index], return_distances=False, return_indices=True)
    return index[tuple(nearest)]
