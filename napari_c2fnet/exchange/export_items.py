"""What every exporter is given: one labelled image at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from napari_c2fnet.marks import Box
from napari_c2fnet.project.attributes import Attribute
from napari_c2fnet.project.records import MODEL, PLAYBACK, Entry, Revision

MADE_BY = {MODEL: "model", PLAYBACK: "person in playback"}


@dataclass(frozen=True)
class MaskObject:
    id: int
    kind: int
    """Its class's place among the project's, from 0."""
    box: Box
    pixels: np.ndarray
    """Bools of the box's shape."""

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def xywh(self) -> list[int]:
        return [self.box.left, self.box.top, *self.box.shape[::-1]]


@dataclass(frozen=True)
class Place:
    """Of a frame in its clip."""

    clip: str
    """A file name for the clip, without a suffix. No other clip has it."""
    name: str
    """The clip's, in the project."""
    frame: int
    count: int
    rate: float


@dataclass(frozen=True)
class ExportItem:
    entry: Entry
    revision: Revision
    stem: str
    part: str
    """One of "train", "val" and "test"; empty without a split."""
    mask: np.ndarray
    kinds: dict[int, int]
    """`MaskObject.kind` by id."""
    picture: bytes | np.ndarray | None
    """What the format's `load` made of the image."""
    defined: Sequence[Attribute] = ()
    place: Place | None = None

    @property
    def made_by(self) -> str:
        return MADE_BY.get(self.revision.details.origin, "person")

    def attributes(self, number: int) -> dict[str, str | float]:
        """Those of an object, or of the `IMAGE`, that the project defines and that have a value."""
        values = self.revision.details.attributes.get(number, {})
        return {each.name: values[each.name] for each in self.defined if each.name in values}

    def objects(self) -> Iterator[MaskObject]:
        from scipy.ndimage import find_objects  # Slow to import, and most formats do without.

        for number, found in enumerate(find_objects(self.mask), 1):
            if found:
                box = Box(found[0].start, found[1].start, found[0].stop, found[1].stop)
                yield MaskObject(number, self.kinds.get(number, 0), box, self.mask[found] == number)

    def class_map(self) -> np.ndarray:
        """0 for background, and each class's place from 1."""
        values = np.ones(max([int(self.mask.max()), *self.kinds]) + 1, np.uint16)
        values[list(self.kinds)] = [kind + 1 for kind in self.kinds.values()]
        values[0] = 0
        return values[self.mask]

    def file(self, folder: Path, suffix: str) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        return folder / (self.stem + suffix)

    def save_image(self, folder: Path, *, jpeg: bool = False) -> Path:
        """A JPEG stays one; the rest become PNG, or with `jpeg` JPEG."""
        path = self.file(folder, ".jpg" if jpeg or isinstance(self.picture, bytes) else ".png")
        if isinstance(self.picture, bytes):
            path.write_bytes(self.picture)
        else:
            options = {"quality": 98, "subsampling": 0} if jpeg else {"compress_level": 1}
            Image.fromarray(np.asarray(self.picture)).save(path, None, **options)
        return path
