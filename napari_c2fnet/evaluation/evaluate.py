"""Scoring one or more sets of predictions on a data set, an image at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from napari_c2fnet.errors import DamageError, ImageError, LabelError
from napari_c2fnet.evaluation.attributes import Traits, measure, shrink
from napari_c2fnet.evaluation.dataset import Dataset, Sample
from napari_c2fnet.evaluation.metrics import Measures, score
from napari_c2fnet.evaluation.predictions import (
    EvaluationSettings,
    ModelPredictions,
    Predictions,
    open_predictions,
)
from napari_c2fnet.parallel import THREADS, in_threads
from napari_c2fnet.progress import Progress, no_progress

WORST_CASES = 12
OVERLAY_SIDE = 360
TRUE_COLOUR, FOUND_COLOUR = (0, 255, 170), (255, 64, 200)


@dataclass(frozen=True)
class Case:
    name: str
    dice: float
    overlay: np.ndarray
    """Small, RGB: the image, the true outline and the prediction."""


@dataclass
class ModelScores:
    """What one set of predictions has scored so far."""

    predictions: Predictions
    values: dict[str, list[float]] = field(default_factory=dict)
    """By measure, one for each scored image."""
    curve_sums: np.ndarray = field(default_factory=lambda: np.zeros((4, 256)))
    worst: list[Case] = field(default_factory=list)

    @property
    def curves(self) -> np.ndarray:
        return self.curve_sums / len(self.values["dice"])

    def add(self, scores: Measures) -> None:
        for name, value in scores.values.items():
            self.values.setdefault(name, []).append(value)
        self.curve_sums += scores.curves

    def is_among_worst(self, dice: float) -> bool:
        return dice < (self.worst[-1].dice if len(self.worst) == WORST_CASES else 1)

    def keep(self, case: Case) -> None:
        self.worst = sorted([*self.worst, case], key=lambda c: c.dice)[:WORST_CASES]


@dataclass(frozen=True)
class Evaluation:
    dataset: Dataset
    settings: EvaluationSettings
    runs: dict[str, ModelScores]
    samples: list[Sample]
    """Those that every run could score, so that runs compare on the same images."""
    traits: list[Traits]
    problems: list[str]


def evaluate(
    sources: Sequence[str | Path],
    dataset: Dataset,
    settings: EvaluationSettings | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Scores each source on a data set. Give the result to `summarise`.

    A source is a folder of predictions, a weights file, a project, or the word "shipped".
    """
    settings = settings or EvaluationSettings()
    names = [Path(source).resolve().name.removesuffix(".safetensors") for source in sources]
    if len(set(names)) < len(names):
        names = list(map(str, sources))
    opened = [open_predictions(source, dataset, settings, progress) for source in sources]
    return compare(dict(zip(names, opened, strict=True)), dataset, settings, progress)


def compare(
    predictions: Mapping[str, Predictions],
    dataset: Dataset,
    settings: EvaluationSettings,
    progress: Progress,
) -> Evaluation:
    runs = {name: ModelScores(each) for name, each in predictions.items()}
    result = Evaluation(dataset, settings, runs, [], [], [])
    models = any(isinstance(each, ModelPredictions) for each in predictions.values())
    work = partial(_score, predictions=list(predictions.values()), stretch=settings.stretch)
    # A model uses every core itself, and its speed is being measured.
    scoring = in_threads(work, dataset.samples, 1 if models else THREADS)
    for done, (sample, future) in enumerate(scoring):
        progress("Scoring", done, len(dataset.samples))
        try:
            scored = future.result()
        except (ImageError, LabelError, DamageError) as error:
            result.problems.append(str(error))
            continue
        for run, levels, measures in zip(runs.values(), scored.maps, scored.measures, strict=True):
            run.add(measures)
            if run.is_among_worst(dice := measures.values["dice"]):
                if settings.stretch and np.ptp(levels):
                    levels = (levels - levels.min()) / np.ptp(levels) * 255
                overlay = _overlay(scored.image, scored.truth, levels >= 127.5)
                run.keep(Case(sample.name, dice, overlay))
        result.samples.append(sample)
        result.traits.append(scored.traits)
        result.problems.extend(scored.problems)
    if not result.samples:
        raise LabelError(f"no image could be scored: {result.problems[0]}")
    return result


@dataclass(frozen=True)
class _ScoredImage:
    image: np.ndarray | None
    truth: np.ndarray
    maps: list[np.ndarray]
    measures: list[Measures]
    traits: Traits
    problems: list[str]


def _score(sample: Sample, predictions: Sequence[Predictions], stretch: bool) -> _ScoredImage:
    ids, image, problems = sample.mask(), None, []
    try:
        image = sample.picture(ids.shape)
    except (ImageError, LabelError) as error:
        if any(isinstance(each, ModelPredictions) for each in predictions):
            raise
        problems.append(f"{error}; its prediction was scored without it")
    truth = ids > 0
    maps = [each.levels(sample, ids.shape, image) for each in predictions]
    measures = [score(levels, truth, stretch=stretch) for levels in maps]
    return _ScoredImage(image, truth, maps, measures, measure(ids, image), problems)


def _overlay(image: np.ndarray | None, truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    canvas = shrink(
        np.full((*truth.shape, 3), 40, np.uint8) if image is None else image, OVERLAY_SIDE
    )
    for mask, colour, tint in (found, FOUND_COLOUR, 0.25), (truth, TRUE_COLOUR, 0):
        small = shrink(mask * np.uint8(255), OVERLAY_SIDE) > 0
        canvas[small] = canvas[small] * (1 - tint) + np.multiply(colour, tint)
        outlines, _ = cv2.findContours(small.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(canvas, outlines, -1, colour, 2, cv2.LINE_AA)
    return canvas
