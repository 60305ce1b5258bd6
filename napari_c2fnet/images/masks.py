"""Mask files, in the conventions that data sets publish them in."""

from pathlib import Path

import imagecodecs
import numpy as np

from napari_c2fnet.errors import ImageError, LabelError, parsing
from napari_c2fnet.images.raster import MAX_OBJECTS
from napari_c2fnet.images.reading import read_raster

JPEG_START = b"\xff\xd8"
IGNORE = 255
VOC_IGNORE_COLOUR = (224, 224, 192)
WHITE = 0xFFFFFF
MAX_COLOURS = 255


def read_mask(path: str | Path) -> np.ndarray:
    """(rows, columns) object ids, 0 for background. Binary masks of any kind come back 0 or 1.

    Raises `LabelError`, also for a photograph.
    """
    return read_coloured_mask(Path(path))[0]


def read_coloured_mask(path: Path, ids_below: int = 0) -> tuple[np.ndarray, dict[int, str]]:
    """As `read_mask`, with the `#rrggbb` of each id if the file tells objects apart by colour.

    `ids_below` says that the file should hold ids below it. If it does, they are not judged.
    """
    try:
        raster = read_raster(path)
    except ImageError as error:
        raise LabelError(str(error)) from error
    pixels, lossy = raster.samples, _is_jpeg(path)
    with parsing(path):
        if raster.palette is not None:
            if (ids := _from_indices(pixels, raster.palette)) is not None:
                return ids, {}
            pixels = raster.rgb()
        pixels = _without_alpha(pixels)
        if pixels.ndim == 3:
            return _from_colours(pixels, lossy)
        if ids_below and not lossy and (ids := _known_ids(pixels, ids_below)) is not None:
            return ids, {}
        return _from_greys(pixels, lossy), {}


def write_mask(path: str | Path, mask: np.ndarray) -> None:
    """A PNG: 0 and 255 for a bool mask, 16-bit ids for a uint16 one, else ids in as few as fit."""
    if mask.dtype == bool:
        mask = mask * np.uint8(255)
    grey = mask if mask.dtype == np.uint16 else as_ids(mask)
    runs = {"strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.NONE}
    Path(path).write_bytes(imagecodecs.png_encode(np.ascontiguousarray(grey), **runs))


def as_ids(values: np.ndarray) -> np.ndarray:
    """As uint8 or uint16. Raises `ValueError` for what cannot be ids."""
    top = values.max()
    if not 0 <= values.min() <= top <= MAX_OBJECTS or (
        values.dtype.kind == "f" and (values % 1).any()
    ):
        raise ValueError(f"its values are not whole numbers from 0 to {MAX_OBJECTS}")
    return values.astype(np.uint8 if top < 256 else np.uint16, copy=False)


def _is_jpeg(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == JPEG_START


def _from_indices(indices: np.ndarray, palette: np.ndarray) -> np.ndarray | None:
    """None where the palette only saves room, as after a PNG optimiser, and colours count."""
    used = np.flatnonzero(np.bincount(indices.ravel()))
    colours = palette.take(used, axis=0, mode="clip")
    if len(np.unique(colours, axis=0)) == len(used):
        plain = np.isin(colours.sum(1), (0, 3 * 255)).all() or not np.ptp(palette, axis=1).any()
        if plain or (used[~colours.any(1)] > 0).any():
            return None
    outlined = len(palette) > IGNORE and tuple(palette[IGNORE]) == VOC_IGNORE_COLOUR
    return as_ids(indices * (indices != IGNORE) if outlined else indices)


def _known_ids(grey: np.ndarray, limit: int) -> np.ndarray | None:
    if grey.dtype.kind not in "ui" or limit - 1 > np.iinfo(grey.dtype).max:
        return None
    ids = grey * (grey != IGNORE) if limit <= IGNORE else grey
    return as_ids(ids) if 0 < ids.max() < limit else None  # 0 and 255 alone are a binary mask.


def _without_alpha(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB. What is transparent is background; black paint is known by its alpha."""
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if not alpha.any() and (pixels == pixels[0, 0]).all():  # With a picture, it is unused.
            return alpha
        if alpha.min() != alpha.max():
            pixels = pixels * (alpha > alpha.max() / 2)[..., None]
            if not pixels.any():
                return alpha
    return as_grey(pixels)


def as_grey(pixels: np.ndarray) -> np.ndarray:
    """(rows, columns) if all channels are the same; otherwise the pixels as they are."""
    if pixels.ndim == 3:
        first, *others = np.ascontiguousarray(np.moveaxis(pixels, 2, 0))
        if all(np.array_equal(first, other) for other in others):
            return first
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
    sample = values[::2, ::2].astype(np.float32)
    black, dark, light, pale = (
        np.count_nonzero(sample < share * full) / sample.size for share in (0.05, 0.15, 0.85, 0.97)
    )
    if light - dark > 0.3 or (black < 0.01 and pale > 0.1):
        raise ValueError("is a picture in many shades, not a mask")
    return (values > (full / 2 if values.dtype.kind == "f" else int(full) // 2)).view(np.uint8)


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
    _, solid = _solid(index)
    if solid.all() or not solid[colours > 0].any():
        return index
    from scipy.ndimage import distance_transform_edt  # Slow to import, and seldom needed.

    nearest = distance_transform_edt(~solid[index], return_distances=False, return_indices=True)
    return index[tuple(nearest)]


def object_ids(mask: np.ndarray) -> list[int]:
    if (top := int(mask.max(initial=0))) <= 1:
        return [1] * top
    return np.flatnonzero(np.bincount(mask[mask > 0])).tolist()
