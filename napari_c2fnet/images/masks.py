"""Mask files, in the conventions that data sets publish them in."""

from collections.abc import Collection
from pathlib import Path

import imagecodecs
import numpy as np

from napari_c2fnet.errors import ImageError, LabelError, UnnamedValuesError, parsing
from napari_c2fnet.images.noisy_masks import NEAR, bright, filled, snapped
from napari_c2fnet.images.raster import MAX_OBJECTS
from napari_c2fnet.images.reading import read_raster

JPEG_START = b"\xff\xd8"
IGNORE = 255
VOC_IGNORE_COLOUR = (224, 224, 192)
WHITE = 0xFFFFFF
MAX_COLOURS = 255

Value = int | str
"""A grey value or a palette's index, or a colour as `#rrggbb`."""
Regions = tuple[np.ndarray, dict[int, Value]]
"""(rows, columns) ids, and the value in the file that each id stands for."""


def read_mask(path: str | Path) -> np.ndarray:
    """(rows, columns) object ids, 0 for background. Binary masks of any kind come back 0 or 1.

    Raises `LabelError`, also for a photograph.
    """
    ids, values = read_regions(Path(path))
    with parsing(path):
        require_background(ids, values)
    return ids


def read_regions(path: Path, known: Collection[Value] = (), ids_below: int = 0) -> Regions:
    """As `read_mask`, with the value behind each id.

    If the file holds nothing but `known` values, and ids below `ids_below`, it is taken as it is.
    """
    try:
        raster = read_raster(path)
    except ImageError as error:
        raise LabelError(str(error)) from error
    pixels, lossy = raster.samples, _is_jpeg(path)
    with parsing(path):
        if any(isinstance(value, str) for value in known) and pixels.dtype == np.uint8:
            colours, index = _indexed(raster.rgb())
            if all(_hex(colour) in known for colour in colours):
                return as_ids(index), dict(enumerate(map(_hex, colours)))
        if raster.palette is not None:
            if (ids := _from_indices(pixels, raster.palette)) is not None:
                return _as_they_are(ids)
            pixels = raster.rgb()
        pixels = _without_alpha(pixels)
        if pixels.ndim == 3:
            return _from_colours(pixels, lossy, known)
        if (known or ids_below) and not lossy and pixels.dtype.kind in "ui":
            ids, values = _as_they_are(as_ids(pixels))
            others = [value for value in values if value and value not in known]
            binary = list(values) == [0, IGNORE] and ids_below <= IGNORE
            if max(others, default=0) < max(ids_below, 1) and not binary:
                return ids, values
        return _from_greys(pixels, lossy)


def require_background(ids: np.ndarray, values: dict[int, Value]) -> None:
    """A file without black does not say which of its values is the background."""
    shown = [value for number, value in values.items() if number]
    if (len(shown) > 1 or any(isinstance(value, str) for value in shown)) and ids.min():
        raise UnnamedValuesError(
            f"has no black, so its background is not known; name it, as in --value "
            f"'{values[int(np.bincount(ids.ravel()).argmax())]}=background' when importing",
            shown,
        )


def write_mask(path: str | Path, mask: np.ndarray) -> None:
    """A PNG: 0 and 255 for a bool mask, 16-bit ids for a uint16 one, else ids in as few as fit."""
    if mask.dtype == bool:
        mask = mask * np.uint8(255)
    grey = mask if mask.dtype == np.uint16 else as_ids(mask)
    runs, plain = imagecodecs.PNG.STRATEGY.RLE, imagecodecs.PNG.FILTER.NONE
    content = imagecodecs.png_encode(np.ascontiguousarray(grey), strategy=runs, filter=plain)
    Path(path).write_bytes(content)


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


def _as_they_are(ids: np.ndarray) -> Regions:
    return ids, {number: number for number in (0, *object_ids(ids))}


def _hex(colour: int) -> str:
    return f"#{colour:06x}"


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


def _from_greys(grey: np.ndarray, lossy: bool) -> Regions:
    if grey.dtype.kind == "f" and 0 <= grey.min() <= grey.max() <= 1:
        return bright(grey, 1), {0: 0, 1: IGNORE}
    grey = as_ids(grey)
    top, full = int(grey.max()), np.iinfo(grey.dtype).max
    binary: dict[int, Value] = {0: 0, 1: top if top <= full // 2 else IGNORE}
    if not top or (top <= full // 2 and not lossy):
        return _as_they_are(grey)
    if not lossy:
        if not ((grey > 0) & (grey < top)).any():
            return (grey > 0).view(np.uint8), {0: 0, 1: IGNORE if top == full else top}
        levels, solid = _solid(grey)
        if solid[(levels > 0) & (levels < top)].mean() > 0.5:
            if top == IGNORE and levels[-2] < 32:
                raise UnnamedValuesError(
                    f"beside {levels[-2]}, 255 could be an object or mean 'ignore'; name the "
                    "values in a classes.txt, or give --value 255=ignore when importing",
                    levels.tolist(),
                )
            return _as_they_are(grey)
    if grey.dtype == np.uint8 and (found := snapped(grey)):
        return _as_they_are(found[0].ravel().astype(np.uint8)[found[1]])
    if top < 2 * NEAR:
        raise ValueError("JPEG has blurred its dark values; save the mask as PNG")
    return bright(grey, top), binary


def _solid(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values that occur, and whether each fills areas, as ids do and soft edges do not."""
    corner = values[1:, 1:]
    flat = (corner == values[:-1, 1:]) & (corner == values[1:, :-1]) & (corner == values[:-1, :-1])
    counts = np.bincount(values.ravel())
    levels = np.flatnonzero(counts)
    return levels, (np.bincount(corner[flat], minlength=counts.size) > 0.4 * counts)[levels]


def _from_colours(rgb: np.ndarray, lossy: bool, known: Collection[Value]) -> Regions:
    if rgb.dtype != np.uint8:
        rgb = (rgb * (255 / rgb.max())).round().astype(np.uint8)
    if not lossy:
        colours, index = _indexed(rgb)
        lossy = colours.size > MAX_COLOURS or _solid(index)[1].mean() < 0.5
    if lossy and np.ptp(rgb[::2, ::2], axis=2).max() < 64:
        return _from_greys(np.ascontiguousarray(rgb[..., 1]), lossy=True)
    if lossy and (found := snapped(rgb)):
        colours, index = _indexed(found[0].astype(np.uint8)[found[1]])
    elif lossy:  # Its colours are pure, so each channel is either on or off.
        colours, index = _indexed(bright(rgb, int(rgb.max())) * np.uint8(255))
        if (solid := _solid(index)[1])[colours > 0].any() and not solid.all():
            index = filled(index, solid[index])  # The blend of two colours can pass for a third.
    elif colours[0] and colours[-1] == WHITE and _hex(WHITE) not in known:  # On white paper.
        colours, index = np.roll(colours, 1), (index + 1) % colours.size
        colours[0] = 0
    used = np.flatnonzero((np.bincount(index.ravel(), minlength=colours.size) > 0) & (colours > 0))
    ids = np.zeros(colours.size, np.uint8)
    ids[used] = np.arange(1, used.size + 1)
    values = {int(ids[i]): IGNORE if colours[i] == WHITE else _hex(colours[i]) for i in used}
    return ids[index], {0: 0} | values


def _indexed(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours as sorted 0xrrggbb, and each pixel's place among them."""
    packed = rgb.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    colours = np.unique(packed)
    return colours, np.searchsorted(colours, packed)


def object_ids(mask: np.ndarray) -> list[int]:
    if (top := int(mask.max(initial=0))) <= 1:
        return [1] * top
    return np.flatnonzero(np.bincount(mask[mask > 0])).tolist()
