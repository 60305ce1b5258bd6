"""Moving an endoscope's picture out of its recorder's layout, or into another's.

Empty frames often come from other recorders than the frames with polyps. A model would tell the
two apart by the black margins and the panels, unless both kinds are seen in every layout.
"""

from dataclasses import replace

import cv2
import numpy as np

from napari_c2fnet.marks import Box
from napari_c2fnet.training.augmentation import SIDE, Example, outline

DARK = 28
"""Margins are no brighter than this."""


def has_margin(example: Example) -> bool:
    """Whether two or more of its corners are dark, as in an endoscope's frames."""
    return bool((example.image[2 :: SIDE - 5, 2 :: SIDE - 5].max(2) <= DARK).sum() >= 2)


def field_of_view(example: Example) -> np.ndarray:
    """A bool mask: the convex hull of the object and of the largest lit region.

    Tissue always has red in it. Recorders' panels are green or blue.
    """
    red, green, blue = cv2.split(example.image)
    brightest = np.maximum(red, np.maximum(green, blue))
    lit = (brightest > DARK) & (red > brightest // 5 * 3)
    lit = cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9)))  # Drops text.
    regions = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    view = cv2.drawContours(example.mask.copy(), sorted(regions, key=cv2.contourArea)[-1:], -1, 255)
    if not view.any():
        return np.ones_like(view, bool)
    return (
        cv2.fillConvexPoly(view, cv2.convexHull(outline(view > 0)[:, ::-1].astype(np.int32)), 255)
        > 0
    )


def cropped_out(example: Example, shape: tuple[int, int] = (SIDE, SIDE)) -> Example:
    """The field of view alone, stretched to `shape`."""
    box = Box.around(field_of_view(example))
    image, mask = (cv2.resize(x[box.slices], shape[::-1]) for x in (example.image, example.mask))
    return replace(example, image=image, mask=mask)


def pasted_into(host: Example, example: Example) -> Example:
    """`example`'s picture in the place of `host`'s."""
    box = Box.around(view := field_of_view(host))
    picture, inside = cropped_out(example, box.shape), view[box.slices]
    image, mask = host.image.copy(), np.zeros_like(host.mask)
    cv2.copyTo(picture.image, inside.astype(np.uint8), image[box.slices])
    np.copyto(mask[box.slices], picture.mask, where=inside)
    return replace(example, image=image, mask=mask)
