"""Several files that describe one image, such as a class map and an id map."""

import numpy as np

from napari_c2fnet.exchange.import_source import ImportedLabel
from napari_c2fnet.images.masks import object_ids

AGREEMENT = 0.99
"""The IoU of two files that are the same drawing, such as a soft-edged mask and its id map."""


def agree(first: ImportedLabel, second: ImportedLabel) -> bool:
    one, other = first.mask > 0, second.mask > 0
    alike = np.count_nonzero(one & other) >= AGREEMENT * np.count_nonzero(one | other)
    return bool(alike) and first.boxes == second.boxes


def combined(first: ImportedLabel, second: ImportedLabel) -> ImportedLabel:
    """The objects of the one that tells more apart, with classes from whichever has them."""
    coarse, fine = sorted((first, second), key=lambda x: (not x.by_class, len(object_ids(x.mask))))
    if fine.classes or not coarse.classes:
        return fine
    both = (fine.mask > 0) & (coarse.mask > 0)
    overlaps = fine.mask[both].astype(np.uint32) << 16 | coarse.mask[both]
    pairs, sizes = np.unique(overlaps, return_counts=True)
    largest = {pair >> 16: pair & 0xFFFF for pair in pairs[np.argsort(sizes)].tolist()}
    if len(set(largest.values())) < len(coarse.classes):  # `fine` is only a binary mask.
        return coarse
    return ImportedLabel(
        fine.mask, {i: coarse.classes[j] for i, j in largest.items() if j in coarse.classes}
    )
