"""Small pictures of images with their outlines."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.images.overlay import with_outlines
from napari_c2fnet.parallel import in_threads
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.classes import DEFAULT
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Review, Revision

THUMBNAIL = (160, 230)
PAGE = 12
"""So many fit on a small screen."""


@dataclass(frozen=True)
class LabelThumbnail:
    name: str
    pixels: np.ndarray
    label: Revision | None
    """The one that is drawn. Without one, a draft is drawn."""
    classes: list[str]
    """Of each of its objects."""
    review: Review | None


def thumbnail(
    image: np.ndarray,
    mask: np.ndarray,
    size: tuple[int, int] = THUMBNAIL,
    colours: Mapping[int, str] | None = None,
) -> np.ndarray:
    """With `colours`, as `#rrggbb` by id, each object has an outline of its own."""
    scale = min(np.divide(size, mask.shape))
    columns_rows = tuple(max(round(side * scale), 1) for side in mask.shape[::-1])
    small = cv2.resize(image, columns_rows, interpolation=cv2.INTER_AREA)
    return with_outlines(small, mask, colours or {0: DEFAULT.colour})


def label_thumbnails(
    project: Project, names: Sequence[str], size: tuple[int, int], progress: Progress
) -> list[LabelThumbnail]:
    """An image that cannot be read is left out. It is reported when someone opens it."""
    colours = {kind.name: kind.colour for kind in project.classes.all()}

    def make(name: str) -> LabelThumbnail:
        image, label = project.image(name), project.label(name)
        drawn = label or project.newest(name)
        mask = project.read(drawn) if drawn else np.zeros(image.shape[:2], np.uint8)
        classes = drawn.classes_of(object_ids(mask)) if drawn else {}
        own = {i: colours.get(kind, DEFAULT.colour) for i, kind in classes.items()}
        pixels = thumbnail(image, mask, size, own)
        return LabelThumbnail(name, pixels, label, [*classes.values()], project.reviews.of(name))

    made = []
    for done, (_, future) in enumerate(in_threads(make, names)):
        progress("Drawing", done, len(names))
        with suppress(ImageError, DamageError):
            made.append(future.result())
    return made
