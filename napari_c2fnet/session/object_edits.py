"""Changes to whole objects. Each takes a step and gives the next one."""

from collections.abc import Callable, Collection
from dataclasses import replace

import cv2
import numpy as np

from napari_c2fnet.errors import LabelError
from napari_c2fnet.marks import Box
from napari_c2fnet.objects import distance_to
from napari_c2fnet.session.undo import Step

PIXELS_PER_STEP = 1000
"""An outline moves by one pixel for each so many of the image's longer side."""


def deleted(step: Step, numbers: Collection[int]) -> Step:
    step.require_editable(numbers)
    objects = step.objects.array()
    objects[step.covered_by(numbers)] = 0
    return step.redrawn(objects).without(numbers)


def joined(step: Step, numbers: Collection[int]) -> Step:
    """One object joins its nearest neighbour. The largest keeps its id, class and attributes."""
    step.require_editable(numbers)
    objects, areas = step.objects.array(), step.areas
    if len(numbers) == 1:
        others = step.covered_by(areas.keys() - {*numbers} - step.protected)
        if not others.any():
            raise LabelError("There is no other object to join.")
        distances = distance_to(step.covered_by(numbers))
        numbers = [*numbers, int(objects[others][distances[others].argmin()])]
    largest = max(numbers, key=areas.__getitem__)
    objects[step.covered_by(numbers)] = largest
    return step.decided([largest]).redrawn(objects).without({*numbers} - {largest})


def split(step: Step, numbers: Collection[int]) -> Step:
    """Each separate piece becomes an object of the same class."""
    step.require_editable(numbers)
    objects, classes, free = (
        step.objects.array().astype(np.uint16),
        dict(step.classes),
        step.free_id,
    )
    for number in numbers:
        count, pieces, stats, _ = cv2.connectedComponentsWithStats((objects == number).view("u1"))
        if free + count > np.iinfo(np.uint16).max:
            raise LabelError("This object has too many pieces.")
        ids = np.zeros(count, np.uint16)
        ids[np.argsort(-stats[1:, cv2.CC_STAT_AREA]) + 1] = [number, *range(free, free + count - 2)]
        objects[pieces > 0] = ids[pieces[pieces > 0]]
        if number in classes:
            classes |= dict.fromkeys(ids[1:].tolist(), classes[number])
        free += count - 2
    if free == step.free_id:
        raise LabelError("It is in one piece. Cut it with the eraser first, and then split it.")
    small = objects.astype(np.min_scalar_type(objects.max()))
    return replace(step.decided(numbers).redrawn(small), classes=classes)


def hidden(step: Step, numbers: Collection[int]) -> Step:
    return replace(step.decided(numbers), hidden=_toggled(step.hidden, numbers))


def locked(step: Step, numbers: Collection[int]) -> Step:
    return replace(step.decided(numbers), locked=_toggled(step.locked, numbers))


def holes_filled(step: Step, numbers: Collection[int]) -> Step:
    from skimage.segmentation import clear_border  # Slow to import, as are the next three.

    return _reshaped(step, numbers, lambda own, _: own | clear_border(~own))


def smoothed(step: Step, numbers: Collection[int]) -> Step:
    from skimage.filters import gaussian

    return _reshaped(step, numbers, lambda own, reach: gaussian(own, 3 * reach) > 0.5)


def grown(step: Step, numbers: Collection[int]) -> Step:
    from skimage.morphology import isotropic_dilation

    return _reshaped(step, numbers, isotropic_dilation)


def shrunk(step: Step, numbers: Collection[int]) -> Step:
    from skimage.morphology import isotropic_erosion

    return _reshaped(step, numbers, isotropic_erosion)


def _reshaped(
    step: Step, numbers: Collection[int], change: Callable[[np.ndarray, int], np.ndarray]
) -> Step:
    """Other objects keep their pixels."""
    step.require_editable(numbers)
    objects = step.objects.array()
    reach = max(round(max(objects.shape) / PIXELS_PER_STEP), 1)
    for number in numbers:
        box, margin = Box.around(objects == number), 12 * reach
        window = Box(box.top - margin, box.left - margin, box.bottom + margin, box.right + margin)
        part = objects[window.clipped(objects.shape).slices]
        own = part == number
        if not (wanted := change(own, reach)).any():
            raise LabelError("Nothing of this object would be left. Delete it, if you mean that.")
        part[own > wanted], part[wanted & (part == 0)] = 0, number
    return step.redrawn(objects)


def _toggled(now: frozenset[int], numbers: Collection[int]) -> frozenset[int]:
    return now.difference(numbers) if now.issuperset(numbers) else now.union(numbers)
