"""Finding the endoscope's picture within a recorder's frame."""

from collections.abc import Iterable

import cv2
import numpy as np

from napari_c2fnet.marks import Box

SIDE = 480
CHANGE = 6
"""Out of 255: a pixel of the picture varies at least so much over a recording."""
THINNEST = 13
"""Of `SIDE`: anything thinner that changes is text, such as a running clock."""


def find_picture_area(frames: Iterable[np.ndarray]) -> Box | None:
    """The box around the largest solid region that changes. None if that is all, or nothing."""
    small = []
    for frame in frames:
        shape = frame.shape[:2]
        small.append(cv2.resize(frame, (SIDE, SIDE), interpolation=cv2.INTER_AREA).max(2))
    # The median, so that a menu which is open for a while does not count.
    changes = np.median(np.abs(small - np.median(small, 0)), 0) > CHANGE / 2
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (THINNEST, THINNEST))
    solid = cv2.morphologyEx(changes.view(np.uint8), cv2.MORPH_OPEN, disc)
    count, parts, stats, _ = cv2.connectedComponentsWithStats(solid)
    if count < 2:
        return None
    box = Box.around(parts == stats[1:, cv2.CC_STAT_AREA].argmax() + 1)
    return box.through(Box(0, 0, SIDE, SIDE), shape) if box.area < 0.97 * SIDE**2 else None
