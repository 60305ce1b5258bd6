"""The labelled images of folders and projects, squashed once into a scratch file."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError, LabelError
from napari_c2fnet.evaluation.dataset import Dataset, Sample
from napari_c2fnet.exchange.train_test_split import Member, divide
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.resizing import squash
from napari_c2fnet.training.augmentation import SIDE, Example
from napari_c2fnet.training.mixing import Mixer, appearance

RECORD = np.dtype([("image", np.uint8, (SIDE, SIDE, 3)), ("mask", np.uint8, (SIDE, SIDE))])
"""One example in the scratch file: 1 MiB."""
AT_ONCE = 32
"""Images that threads read together."""


@dataclass(frozen=True)
class CorpusItem:
    source: int
    """The position of its data set among those given."""
    name: str
    digest: str
    """Of its pixels and its mask."""
    offset: int
    """In the scratch file."""
    aspect: float
    appearance: np.ndarray
    empty: bool
    clicks_only: bool

    @property
    def key(self) -> str:
        return f"{self.source}/{self.name}"


class Examples(Sequence[Example]):
    """Holds no pixels, so a data set may be larger than memory."""

    def __init__(self, items: list[CorpusItem], scratch: Path) -> None:
        self.items, self.scratch = items, scratch

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        item = self.items[index]
        [record] = np.fromfile(self.scratch, RECORD, 1, offset=item.offset)
        return Example(record["image"], record["mask"], item.aspect, item.clicks_only)

    def odds(self, shares: Sequence[float]) -> list[float]:
        """Under these, each data set has its share of the draws, whatever its size."""
        sizes = Counter(item.source for item in self.items)
        return [shares[item.source] / sizes[item.source] for item in self.items]

    def mixer(self) -> Mixer:
        empty = [item for item in self.items if item.empty]
        objects = [item for item in self.items if not (item.empty or item.clicks_only)]
        appearances = [item.appearance for item in objects]
        return Mixer(Examples(empty, self.scratch), Examples(objects, self.scratch), appearances)

    def fingerprint(self) -> str:
        return hashlib.sha256("".join(item.digest for item in self.items).encode()).hexdigest()


@dataclass(frozen=True)
class Corpus:
    training: Examples
    validation: Examples
    problems: list[str]
    """One line for each image that was left out."""


def read_corpus(
    datasets: Sequence[Dataset],
    scratch: Path,
    hold_out: float | Sequence[str],
    clicks_only: Collection[int] = (),
    progress: Progress = no_progress,
) -> Corpus:
    """Reads everything once into the file `scratch`, and holds some out.

    `hold_out` is a share, taken so that no video or near copy is on both sides, or else patterns
    such as `clip3_*` or `site-b/*` for the end of a data set's path and an image's name.
    `clicks_only` are the positions of the data sets that only the corrector learns from.
    """
    items, members, problems, thumbnails = [], [], [], {}
    with scratch.open("wb") as file, ThreadPoolExecutor() as pool:
        for source, dataset in enumerate(datasets):
            for start in range(0, len(dataset.samples), AT_ONCE):
                progress(f"Reading {dataset.name}", start, len(dataset.samples))
                some = dataset.samples[start : start + AT_ONCE]
                for sample, read in zip(some, pool.map(partial(_read, dataset), some), strict=True):
                    if isinstance(read, str):
                        problems.append(read)
                        continue
                    example, pixels, label, thumbnail, look = read
                    facts = example.aspect, look, example.mask.max() < 128, source in clicks_only
                    item = CorpusItem(source, sample.name, pixels + label, file.tell(), *facts)
                    file.writelines(
                        np.ascontiguousarray(x).data for x in (example.image, example.mask)
                    )
                    items.append(item)
                    thumbnails[item.key] = thumbnail
                    members.append(Member(item.key, sample.group, pixels))
    if not items:
        raise LabelError(f"no image can be trained on; the first fault: {problems[0]}")
    if isinstance(hold_out, Sequence):
        held = {name for pattern in hold_out for name in _matching(items, datasets, pattern)}
        if len(held) == len(items):
            raise LabelError("--hold-out leaves no image to train on")
    else:
        where = ", ".join(str(d.path) for d in datasets)
        shares, small = {"train": 1 - hold_out, "val": hold_out}, thumbnails.__getitem__
        try:
            parts = divide(members, shares, small, where, progress) if hold_out else {}
        except LabelError as error:
            raise LabelError(f"{error}; --validation 0 trains on them all") from error
        held = {name for name, part in parts.items() if part == "val"}
    training, validation = ([i for i in items if (i.key in held) == x] for x in (False, True))
    return Corpus(Examples(training, scratch), Examples(validation, scratch), problems)


def _matching(items: list[CorpusItem], datasets: Sequence[Dataset], pattern: str) -> list[str]:
    names = [i.key for i in items if (datasets[i.source].path / i.name).match(pattern)]
    if not names:
        raise LabelError(f"--hold-out {pattern}: matches no image")
    return names


def _read(
    dataset: Dataset, sample: Sample
) -> tuple[Example, str, str, np.ndarray, np.ndarray] | str:
    """The example, the hashes of image and mask, a thumbnail and its appearance; or a fault."""
    try:
        mask = sample.mask()
        image = sample.picture(mask.shape)
    except (DamageError, ImageError, LabelError) as error:
        return str(error)
    if image is None:
        raise LabelError(f"{dataset.path}: holds masks but no images")
    pixels, label = (hashlib.sha256(x.tobytes()).hexdigest() for x in (image, mask))
    example = Example.of(image, mask)
    return example, pixels, label, squash(example.image, 32), appearance(example.image)
