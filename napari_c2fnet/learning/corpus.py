"""The labelled images of folders and projects, read from disk whenever training asks."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError, LabelError
from napari_c2fnet.evaluation.dataset import Dataset, Sample
from napari_c2fnet.exchange.splits import Member, divide
from napari_c2fnet.learning.examples import Example
from napari_c2fnet.progress import Progress, quietly
from napari_c2fnet.resizing import squash


@dataclass(frozen=True)
class Item:
    source: int
    """The position of its data set among those given."""
    sample: Sample
    digest: str
    """Of its pixels and its mask."""

    @property
    def name(self) -> str:
        return f"{self.source}/{self.sample.name}"


class Examples(Sequence[Example]):
    """Holds no pixels, so a data set may be larger than memory."""

    def __init__(self, items: list[Item]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return Example.of(*_read(self.items[index].sample))

    def balanced(self) -> list[float]:
        """Odds under which each data set is drawn as often as any other."""
        sizes = Counter(item.source for item in self.items)
        return [1 / sizes[item.source] for item in self.items]

    def fingerprint(self) -> str:
        return hashlib.sha256("".join(item.digest for item in self.items).encode()).hexdigest()


@dataclass(frozen=True)
class Corpus:
    training: Examples
    validation: Examples
    problems: list[str]
    """One line for each image that was left out."""


def gather(datasets: Sequence[Dataset], share: float, progress: Progress = quietly) -> Corpus:
    """Reads everything once, and holds out a `share` with no video or near copy on both sides."""
    items, members, problems, thumbnails = [], [], [], {}
    for source, dataset in enumerate(datasets):
        for done, sample in enumerate(dataset.samples):
            progress(f"Reading {dataset.name}", done, len(dataset.samples))
            if sample.image is None:
                raise LabelError(f"{dataset.path}: holds masks but no images")
            try:
                image, mask = _read(sample)
            except (DamageError, ImageError, LabelError) as error:
                problems.append(str(error))
                continue
            pixels, label = (hashlib.sha256(x.tobytes()).hexdigest() for x in (image, mask))
            items.append(item := Item(source, sample, pixels + label))
            thumbnails[item.name] = squash(image, 32)
            members.append(Member(item.name, sample.group, pixels))
    if not items:
        raise LabelError(f"no image can be trained on; the first fault: {problems[0]}")
    where, shares = ", ".join(str(d.path) for d in datasets), {"train": 1 - share, "val": share}
    try:
        parts = divide(members, shares, thumbnails.__getitem__, where, progress) if share else {}
    except LabelError as error:
        raise LabelError(f"{error}; --validation 0 trains on them all") from error
    held = {name for name, part in parts.items() if part == "val"}
    training, validation = ([i for i in items if (i.name in held) == x] for x in (False, True))
    return Corpus(Examples(training), Examples(validation), problems)


def _read(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    mask = sample.mask()
    image = sample.picture(mask.shape)
    assert image is not None
    return image, mask
