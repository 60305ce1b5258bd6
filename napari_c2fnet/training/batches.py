"""What each step trains on.

A batch follows from the seed and the step's number alone, so a resumed run sees what an
unbroken one would, and several processes together see what one would.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import Any, NamedTuple

import cv2
import numpy as np
from torch.utils.data import DataLoader, Dataset, default_collate

from napari_c2fnet.marks import Box, draw_prompts
from napari_c2fnet.training.augmentation import Example, augment
from napari_c2fnet.training.distributed import rank_and_size
from napari_c2fnet.training.limbs import with_limbs
from napari_c2fnet.training.mistakes import Mistake, mistake
from napari_c2fnet.training.mixing import Mixer
from napari_c2fnet.training.recipes import Recipe


class Batch(NamedTuple):
    """Tensors, each with the images along its first axis."""

    image: Any
    """(16g, 16g, 3) uint8."""
    truth: Any
    """(1, 8g, 8g) uint8, or 16g for a full-size loss."""
    clicks_only: Any
    target: Any
    """(1, 8g, 8g) bool. This and the next three are a `Mistake`."""
    prompts: Any
    """(5, 8g, 8g) bool."""
    from_proposal: Any
    marked: Any
    liking: Any
    """(1, 24, 24): where the simulated annotator tends to click, as nobody hits the middle."""


@dataclass(frozen=True)
class TrainingData:
    examples: Sequence[Example]
    odds: Sequence[float] | None = None
    """How often to draw each example, relative to the others."""
    mixer: Mixer = field(default_factory=Mixer)
    workers: int = 0
    """Processes that prepare batches ahead. With none, the training process does it."""


def batches(data: TrainingData, recipe: Recipe, first: int = 0) -> Iterator[tuple[Batch, int]]:
    """This process's part of each step from `first` on, and its number of marks."""
    odds = np.ones(len(data.examples)) if data.odds is None else np.asarray(data.odds)
    draws = islice(_draws(odds, np.random.default_rng(recipe.seed)), first * recipe.batch, None)
    rank, processes = rank_and_size()
    orders = (
        (step, list(enumerate(islice(draws, recipe.batch)))[rank::processes])
        for step in count(first)
    )
    loader = DataLoader(
        _Steps(data, recipe),
        batch_size=None,
        sampler=orders,
        num_workers=data.workers,
        pin_memory=bool(data.workers),
        worker_init_fn=_use_one_thread,
    )
    return iter(loader)


def _use_one_thread(worker: int) -> None:
    cv2.setNumThreads(0)  # The workers fill the cores.


@dataclass
class _Steps(Dataset[tuple[Batch, int]]):
    data: TrainingData
    recipe: Recipe

    def __getitem__(self, order: tuple[int, list[tuple[int, int]]]) -> tuple[Batch, int]:
        """`order` is a step's number, and each slot of it with the index of its example."""
        (step, slots), shapes = order, self.recipe.shapes
        grid, rounds = shapes[self._random(step).integers(len(shapes))]
        samples = [self._sample(i, grid, rounds, self._random(step, slot)) for slot, i in slots]
        return default_collate(samples), rounds

    def _random(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.recipe.seed, spawn_key=key))

    def _sample(self, index: int, grid: int, rounds: int, rng: np.random.Generator) -> Batch:
        recipe, side = self.recipe, 8 * grid
        how = recipe.augmentation if rounds else replace(recipe.augmentation, close_up=0, limbs=0)
        example = self.data.mixer.mixed(self.data.examples[index], how, rng)
        if rng.random() < how.limbs:
            example = with_limbs(example, rng)
        sample, nothing = augment(example, grid, how, rng), np.zeros((side, side), bool)
        wrong = mistake(sample, recipe.other_objects, rng) if rounds else Mistake(nothing, None, [])
        mask = nothing if wrong.mask is None else wrong.mask
        return Batch(
            sample.image,
            (sample.full_truth if recipe.full_size_loss else sample.truth)[None],
            sample.clicks_only,
            wrong.target[None],
            draw_prompts(mask, wrong.marks, Box(0, 0, side, side), side) > 0,
            wrong.mask is None,
            wrong.marked,
            rng.lognormal(0, 0.35 * rng.random() ** 2, (1, 24, 24)).astype(np.float32),
        )


def _draws(odds: np.ndarray, rng: np.random.Generator) -> Iterator[int]:
    """Shuffled rounds with each index in proportion: a short run sees everything, evenly."""
    edges = np.cumsum(odds) / odds.sum() * len(odds)
    while True:
        indices = np.searchsorted(edges, np.arange(len(odds)) + rng.random())
        yield from rng.permutation(indices).tolist()
