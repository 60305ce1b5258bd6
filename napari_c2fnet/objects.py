"""Telling the objects in a mask apart."""

import math

import cv2
import numpy as np

from napari_c2fnet.marks import Box

GAP = 0.1
"""Two pieces are one object if their gap is less than this share of the larger one's size."""


def separate(mask: np.ndarray) -> np.ndarray:
    """Ids for the objects in a bool mask, from 1 for the one with the largest piece."""
    box = Box.around(mask)
    if not box.area:
        return np.zeros(mask.shape, np.uint8)
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(mask[box.slices].view(np.uint8))
    if count == 2:
        return mask.astype(np.uint8)
    owners = np.zeros(count, int)
    for piece in np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable") + 1:
        owners[piece] = owners[piece] or owners.max() + 1
        left, top, width, height, area = stats[piece].tolist()
        reach = math.ceil(gap := GAP * math.sqrt(area))
        window = Box(top - reach, left - reach, top + height + reach, left + width + reach)
        around = pieces[window.clipped(pieces.shape).slices]
        near = np.unique(around[distance_to(around == piece) < gap])
        owners[near[(near > 0) & (owners[near] == 0)]] = owners[piece]
    owners = np.minimum(owners, np.iinfo(np.uint16).max)
    ids = np.zeros(mask.shape, np.min_scalar_type(owners.max()))
    ids[box.slices] = owners.astype(ids.dtype)[pieces]
    return ids


def distance_to(mask: np.ndarray) -> np.ndarray:
    """Of each pixel to the nearest one of a bool mask."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
