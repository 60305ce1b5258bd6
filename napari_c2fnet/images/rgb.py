"""Arrays of any depth and channel count to 8-bit RGB.

An array does not say which value is white: 12-bit cameras write 16-bit files, and floats run to
1 or to 255. White is taken to be the smallest usual one that holds the brightest sample.
"""

from collections.abc import Callable

import numpy as np

from napari_c2fnet.errors import ImageError

DEPTHS = (8, 10, 12, 14, 16)
FLOAT_WHITES = (1, *(2**bits - 1 for bits in DEPTHS))
OVERSHOOT = 0.25
"""How far past black and white resampling or sharpening may have pushed a float."""
DARKEST = 1 / 64
"""Floats that would all be darker than this are measurements in some other unit."""
SAMPLED_FRAMES = 32

Extremes = tuple[float, float]


def to_rgb(image: np.ndarray, extremes: Extremes | None = None) -> np.ndarray:
    """(rows, columns, 3) uint8 from (rows, columns) or (rows, columns, 1 to 4) of any type.

    Alpha is dropped and NaN is black. Values that fit no usual range, such as negative ones, are
    stretched from the lowest to the highest. An array that is RGB already is not copied.
    The frames of a stack are given its `extremes`, so that all of them get the same white.
    """
    image = np.asarray(image)
    if image.ndim == 2:
        image = image[..., None]
    if image.ndim != 3 or image.shape[2] > 4 or not image.size:
        raise ImageError(f"an array of shape {image.shape} is not a 2-D image")
    if image.dtype.kind not in "buif":
        raise ImageError(f"an array of {image.dtype} is not an image")
    if image.shape[2] >= 3:
        return np.ascontiguousarray(_to_bytes(image[..., :3], extremes))
    return np.dstack([_to_bytes(image[..., 0], extremes)] * 3)


def stack_extremes(frame: Callable[[int], np.ndarray], count: int) -> Extremes:
    """Of frames spread evenly through a stack. What is brighter in the others is clipped."""
    numbers = np.unique(np.linspace(0, count - 1, SAMPLED_FRAMES).round().astype(int))
    frames = (np.atleast_3d(frame(number)) for number in numbers.tolist())
    lows, highs = zip(
        *(_extremes(f[..., : 3 if f.shape[2] > 2 else 1]) for f in frames), strict=True
    )
    return min(lows), max(highs)


def _to_bytes(samples: np.ndarray, extremes: Extremes | None) -> np.ndarray:
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype == bool:
        return np.where(samples, np.uint8(255), np.uint8(0))
    low, high = extremes or _extremes(samples)
    if samples.dtype.kind == "f":
        white = next((w for w in FLOAT_WHITES if high <= w * (1 + OVERSHOOT)), np.inf)
        if low >= -white * OVERSHOOT and high >= white * DARKEST:
            return _stretched(samples, 0, white)
    elif low >= 0 and high < 2 ** DEPTHS[-1]:
        # Unlike a division, a shift undoes both ways of widening a byte: × 256 and × 257.
        bits = next(bits for bits in DEPTHS if high < 2**bits)
        return (samples >> (bits - 8)).clip(0, 255).astype(np.uint8)
    return _stretched(samples, low, high)


def _extremes(samples: np.ndarray) -> tuple[float, float]:
    """The lowest and highest finite values."""
    low, high = float(samples.min()), float(samples.max())
    if np.isfinite([low, high]).all():
        return low, high
    finite = samples[np.isfinite(samples)]
    return _extremes(finite) if finite.size else (0, 0)


def _stretched(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    levels = samples.astype(np.promote_types(samples.dtype, np.float32))
    levels -= black
    levels /= (white - black) or 1
    np.fmax(levels, 0, out=levels)  # Unlike `clip`, it turns NaN into the other value.
    np.minimum(levels, 1, out=levels)
    levels *= 255
    return levels.round(out=levels).astype(np.uint8)
