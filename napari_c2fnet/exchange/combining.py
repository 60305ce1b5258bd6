"""Several files that describe one image, such as a class map and an id map."""

import re
from dataclasses import replace

import cv2
import numpy as np

from napari_c2fnet.exchange.import_source import ImportedLabel
from napari_c2fnet.images.masks import as_ids, object_ids
from napari_c2fnet.marks import Box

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
    classes = {i: coarse.classes[j] for i, j in largest.items() if j in coarse.classes}
    return replace(fine, classes=classes, values=coarse.values)


def with_boxes(label: ImportedLabel, boxed: ImportedLabel) -> ImportedLabel:
    """A mask, with the classes of the boxes that another file gives for its objects."""
    if not label.mask.any():
        raise ValueError("is blank, but another file gives the image boxes; import one of them")
    bare = sum(not label.mask[box.slices].any() for box in boxed.boxes.values())
    label = replace(
        label, skipped=label.skipped + (f"{bare} × box with no mask in it",) * bool(bare)
    )
    names = set(boxed.classes.values())
    numbered = all(re.fullmatch(r"class \d+", name) for name in label.classes.values())
    if not (names and numbered):
        return label
    mask = label.mask
    if len(names) > 1 and mask.max() == 1:
        mask = as_ids(cv2.connectedComponents(mask)[1])
    classes = dict(label.classes)
    for number in object_ids(mask):
        own = Box.around(mask == number)
        shared = {
            i: np.count_nonzero(mask[box.slices] == number) / max(box.area, own.area)
            for i, box in boxed.boxes.items()
        }
        if shared[best := max(shared, key=shared.__getitem__)] and best in boxed.classes:
            classes[number] = boxed.classes[best]
    return replace(
        label,
        mask=mask,
        classes=classes,
        by_class=label.by_class or (len(names) == 1 and mask.max() == 1),
    )
