"""An object's pixels as polygons, for formats that hold nothing else."""

from collections import defaultdict
from collections.abc import Iterator

import cv2
import numpy as np

from napari_c2fnet.exchange.export_items import MaskObject


def rings(thing: MaskObject) -> Iterator[np.ndarray]:
    """One (n, 2) polygon of x and y for each part, with its holes joined to it."""
    contours, tree = cv2.findContours(
        np.ascontiguousarray(thing.pixels).view(np.uint8),
        cv2.RETR_CCOMP,
        cv2.CHAIN_APPROX_NONE,
        offset=(thing.box.left, thing.box.top),
    )
    inside = defaultdict(list)
    for number, parent in enumerate(tree[0, :, 3].tolist()):
        inside[parent].append(number)
    for outer in inside[-1]:
        ring = _bridged(contours[outer][:, 0], [contours[hole][:, 0] for hole in inside[outer]])
        turns = (np.roll(ring, -1, 0) - ring != ring - np.roll(ring, 1, 0)).any(1)
        ring = ring[turns] if turns.any() else ring
        yield np.resize(ring, (max(len(ring), 3), 2))  # Two points would read as a box.


def _bridged(outer: np.ndarray, holes: list[np.ndarray]) -> np.ndarray:
    """Goes from the outline to each hole by the shortest way, round it, and back."""
    if not holes:
        return outer
    from scipy.spatial import KDTree  # Slow to import, and seldom needed.

    tree, detours = KDTree(outer), []
    for hole in holes:
        distances, nearest = tree.query(hole)
        start = int(distances.argmin())
        at = int(nearest[start])
        detours.append((at, np.concatenate([outer[at : at + 1], hole[start:], hole[: start + 1]])))
    places = np.concatenate([np.full(len(detour), at) for at, detour in detours])
    return np.insert(outer, places, np.concatenate([detour for _, detour in detours]), axis=0)
