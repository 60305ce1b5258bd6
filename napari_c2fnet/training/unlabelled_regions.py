"""Things in an image that nobody labelled, found by their edges alone.

A corrector that is only ever asked for the labelled object learns to find that object and
to ignore the marks. Asking for other regions too leaves it no way but to obey.
"""

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

from napari_c2fnet.training.augmentation import Augmented

SIDE = 96
AREAS = (0.004, 0.45)
"""The least and the most of the image that a region covers."""


def other_region(sample: Augmented, rng: np.random.Generator) -> np.ndarray | None:
    """A bool mask at 8g, or None if the image is too plain to have one."""
    truth = sample.truth / np.float32(255)
    small = cv2.resize(sample.image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    regions = felzenszwalb(small, scale=np.exp(rng.uniform(4, 6)), sigma=0.3, min_size=40)
    areas = np.bincount(regions.ravel()) / regions.size
    # Slivers along edges have no inside, and nobody would ask for one.
    inside = cv2.morphologyEx(regions.astype(np.uint16), cv2.MORPH_GRADIENT, np.ones((5, 5))) == 0
    odds = np.sqrt(np.bincount(regions[inside], minlength=len(areas)))
    odds *= (areas >= AREAS[0]) & (areas <= AREAS[1])
    if truth.any() and rng.random() < 0.7:  # Real mistakes lie on the object, or near it.
        near = cv2.blur(cv2.resize(truth, (SIDE, SIDE)), (13, 13)) > 1e-4
        odds *= 1e-3 + (np.bincount(regions[near], minlength=len(odds)) > 0)
    if not odds.any():
        return None
    region = (regions == rng.choice(len(odds), p=odds / odds.sum())).astype(np.float32)
    smooth = cv2.resize(cv2.GaussianBlur(region, (0, 0), 1), truth.shape) > 0.5
    return smooth if smooth.any() else None
