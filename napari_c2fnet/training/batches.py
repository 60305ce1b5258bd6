"""What each step trains on.

A batch follows from the seed and the step's number alone, so a resumed run sees what an
unbroken one would, and several processes together see what one would.
"""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from napari_c2fnet.training.augmentation import Augmented, Example, augment
from napari_c2fnet.training.distributed import rank_and_size
from napari_c2fnet.training.layouts import cropped_out, pasted_into
from napari_c2fnet.training.recipes import Recipe
from napari_c2fnet.training.unlabelled_regions import other_region

Prepared = tuple[Augmented, np.ndarray | None]


@dataclass(frozen=True)
class Batch:
    samples: list[Augmented]
    others: list[np.ndarray | None]
    """For each sample, the unlabelled region that its clicks are about, if any."""
    rounds: int
    rng: np.random.Generator


def batches(
    examples: Sequence[Example],
    recipe: Recipe,
    odds: Sequence[float] | None,
    first: int = 0,
    layouts: Sequence[Example] = (),
) -> Generator[Batch, None, None]:
    """This process's part of each step from `first` on. Threads prepare them a step ahead.

    `layouts` are the frames that other pictures are pasted into.
    """
    rank, processes = rank_and_size()
    weights = np.ones(len(examples)) if odds is None else np.asarray(odds)
    draws = islice(_draws(weights, np.random.default_rng(recipe.seed)), first * recipe.batch, None)

    def random(*key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(recipe.seed, spawn_key=key))

    def prepare(index: int, grid: int, rounds: int, rng: np.random.Generator) -> Prepared:
        example, how = examples[index], recipe.augmentation
        if layouts and how.layout and rng.random() < how.layout:
            if rng.random() < 0.5:
                example = cropped_out(example)
            else:
                example = pasted_into(layouts[int(rng.integers(len(layouts)))], example)
        # Only the corrector learns from close-ups.
        sample = augment(example, grid, how if rounds else replace(how, close_up=0), rng)
        wanted = rounds and rng.random() < recipe.other_objects
        return sample, other_region(sample, rng) if wanted else None

    def order(step: int) -> tuple[list[Future[Prepared]], int]:
        grid, rounds = recipe.shapes[random(step).integers(len(recipe.shapes))]
        mine = list(enumerate(islice(draws, recipe.batch)))[rank::processes]
        jobs = [pool.submit(prepare, i, grid, rounds, random(step, 0, slot)) for slot, i in mine]
        return jobs, rounds

    with ThreadPoolExecutor() as pool:
        coming = order(first)
        for step in count(first):
            (jobs, rounds), coming = coming, order(step + 1)
            samples, others = zip(*(job.result() for job in jobs), strict=True)
            yield Batch(list(samples), list(others), rounds, random(step, 1, rank))


def _draws(odds: np.ndarray, rng: np.random.Generator) -> Iterator[int]:
    """Shuffled rounds with each index in proportion: a short run sees everything, evenly."""
    edges = np.cumsum(odds) / odds.sum() * len(odds)
    while True:
        yield from rng.permutation(np.searchsorted(edges, np.arange(len(odds)) + rng.random()))
