"""The labelled images of folders and projects, read from disk whenever training asks."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError, LabelError
from napari_c2fnet.evaluation.dataset import Dataset, Sample
from napari_c2fnet.exchange.train_test_split import Member, divide
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.resizing import squash
from napari_c2fnet.training.augmentation import Example


@dataclass(frozen=True)
class CorpusItem:
    source: int
    """The position of its data set among those given."""
    sample: Sample
    digest: str
    """Of its pixels and its mask."""
    empty: bool

    @property
    def name(self) -> str:
        return f"{self.source}/{self.sample.name}"


class Examples(Sequence[Example]):
    """Holds no pixels, so a data set may be larger than memory."""

    def __init__(self, items: list[CorpusItem]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return Example.of(*_read(self.items[index].sample))

    def odds(self, shares: Sequence[float]) -> list[float]:
        """Under these, each data set has its share of the draws, whatever its size."""
        sizes = Counter(item.source for item in self.items)
        return [shares[item.source] / sizes[item.source] for item in self.items]

    def empty(self) -> "Examples":
        return Examples([item for item in self.items if item.empty])

    def fingerprint(self) -> str:
        return hashlib.sha256("".join(item.digest for item in self.items).encode()).hexdigest()


@dataclass(frozen=True)
class Corpus:
    training: Examples
    validation: Examples
    problems: list[str]
    """One line for each image that was left out."""


def read_corpus(
    datasets: Sequence[Dataset], hold_out: float | Sequence[str], progress: Progress = no_progress
) -> Corpus:
    """Reads everything once, and holds some out.

    `hold_out` is a share, taken so that no video or near copy is on both sides, or else patterns
    such as `clip3_*` or `site-b/*` for the end of a data set's path and an image's name.
    """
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
            items.append(item := CorpusItem(source, sample, pixels + label, not mask.any()))
            thumbnails[item.name] = squash(image, 32)
            members.append(Member(item.name, sample.group, pixels))
    if not items:
        raise LabelError(f"no image can be trained on; the first fault: {problems[0]}")
    if isinstance(hold_out, Sequence):
        held = {name for pattern in hold_out for name in _matching(items, datasets, pattern)}
        if len(held) == len(items):
            raise LabelError("--hold-out leaves no image to train on")
    else:
        where = ", ".join(str(d.path) for d in datasets)
        shares, read = {"train": 1 - hold_out, "val": hold_out}, thumbnails.__getitem__
        try:
            parts = divide(members, shares, read, where, progress) if hold_out else {}
        except LabelError as error:
            raise LabelError(f"{error}; --validation 0 trains on them all") from error
        held = {name for name, part in parts.items() if part == "val"}
    training, validation = ([i for i in items if (i.name in held) == x] for x in (False, True))
    return Corpus(Examples(training), Examples(validation), problems)


def _matching(items: list[CorpusItem], datasets: Sequence[Dataset], pattern: str) -> list[str]:
    names = [i.name for i in items if (datasets[i.source].path / i.sample.name).match(pattern)]
    if not names:
        raise LabelError(f"--hold-out {pattern}: matches no image")
    return names


def _read(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    mask = sample.mask()
    image = sample.picture(mask.shape)
    assert image is not None
    return image, mask
