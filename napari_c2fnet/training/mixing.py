"""New examples made from two: an object in another scene, or a picture in another layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_c2fnet.marks import Box
from napari_c2fnet.resizing import squash
from napari_c2fnet.training.augmentation import SIDE, Augmentation, Example, log_uniform
from napari_c2fnet.training.layouts import DARK, cropped_out, has_margin, pasted_into

CANDIDATES = 16
"""Of so many objects, the one from the most similar image is pasted: a polyp goes into a colon."""


@dataclass(frozen=True)
class Mixer:
    layouts: Sequence[Example] = ()
    """The frames that other pictures are put into."""
    objects: Sequence[Example] = ()
    appearances: Sequence[np.ndarray] = ()
    """The `appearance` of each of the objects' images."""

    def mixed(self, example: Example, how: Augmentation, rng: np.random.Generator) -> Example:
        if self.objects and rng.random() < how.paste:
            own, some = appearance(example.image), rng.integers(len(self.objects), size=CANDIDATES)
            nearest = min(some.tolist(), key=lambda i: np.abs(self.appearances[i] - own).sum())
            example = with_patch(example, self.objects[nearest], rng)
        if self.layouts and rng.random() < how.layout and has_margin(example):
            host = self.layouts[int(rng.integers(len(self.layouts)))]
            example = cropped_out(example) if rng.random() < 0.5 else pasted_into(host, example)
        return example


def appearance(image: np.ndarray) -> np.ndarray:
    """Three numbers for an image's tint and how busy it is."""
    small = squash(image, 64).astype(np.float32)
    red, green, blue = np.log(small.mean((0, 1)) + 1)
    busy = np.median(np.abs(np.diff(small[16:48, 16:48, 1], 2))) + 0.5
    return np.array([red - green, green - blue, np.log(busy) / 3])


def with_patch(host: Example, donor: Example, rng: np.random.Generator) -> Example:
    """`donor`'s object behind `host`'s. Its surroundings come along and fade out, so that its own
    edges stay real. One patch in three shows the surroundings alone, so that seams are no clue."""
    box = Box.around(donor.mask > 127)
    size = min(SIDE * log_uniform(0.08, 0.45, rng), 1.3 * max(box.shape))
    side = max(round(SIDE * size / max(box.shape)), 8)
    image, mask = (squash(x, side) for x in (donor.image, donor.mask))
    middle = np.mean(box.points, 0)[::-1] * side / SIDE
    matrix = cv2.getRotationMatrix2D(middle.tolist(), rng.uniform(0, 360), 1)
    matrix[:, 2] += rng.uniform(0.2, 0.8, 2) * SIDE - middle
    fade = size * rng.uniform(0.08, 0.35)

    def placed(x: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(x, matrix, (SIDE, SIDE))

    alpha = 1 - _away_from(placed(mask) > 127, fade)
    if rng.random() < 1 / 3:
        matrix[:, 2] += rng.choice([-1, 1], 2) * size * 0.7
        alpha *= _away_from(placed(mask) > 127, fade)
    image, mask = placed(image), placed(mask)
    dark = [cv2.inRange(x, (0,) * 3, (DARK // 2,) * 3) > 0 for x in (image, host.image)]
    alpha *= _away_from((dark[0] > mask) | dark[1] | (host.mask > 127), fade / 3)
    seam = ((alpha > 0) & (mask == 0)).view(np.uint8)
    there, here = (np.add(cv2.mean(x, seam)[:3], 1) for x in (host.image, image))
    image = cv2.transform(image, np.diag(np.clip(there / here, 0.4, 2.5)))
    image = cv2.blendLinear(image, host.image, alpha, 1 - alpha)
    return replace(host, image=image, mask=np.maximum(host.mask, mask * (alpha > 0.5)))


def _away_from(region: np.ndarray, reach: float) -> np.ndarray:
    """0 in a bool `region`, rising to 1 at a distance of `reach`."""
    distance = cv2.distanceTransform((~region[::2, ::2]).view(np.uint8), cv2.DIST_L2, 3)
    return cv2.resize(np.minimum(distance, reach / 2) * np.float32(2 / reach), (SIDE, SIDE))
