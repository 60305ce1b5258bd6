"""Making a project's next model: by training on its labels, by averaging, or from nothing.

These run in the worker process that `jobs` starts.
"""

import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

from napari_c2fnet.errors import LabelError, ModelError
from napari_c2fnet.finetuning.attempt import Attempt, FinetuneData, LabelledImage
from napari_c2fnet.finetuning.gate import GOOD_ENOUGH
from napari_c2fnet.finetuning.holdout import split
from napari_c2fnet.finetuning.jobs import MIN_LABELS
from napari_c2fnet.inference.devices import choose_device
from napari_c2fnet.inference.segmenter import GRIDS
from napari_c2fnet.network.model import Network
from napari_c2fnet.notices import notify
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.models import Version
from napari_c2fnet.project.project import Project
from napari_c2fnet.training.augmentation import UNCHANGED, Augmentation, Example
from napari_c2fnet.training.batches import TrainingData
from napari_c2fnet.training.hardware import free_memory, is_out_of_memory, move_to
from napari_c2fnet.training.loop import train
from napari_c2fnet.training.recipes import Recipe
from napari_c2fnet.weights.header import SHIPPED, Architecture, Header

CPU_SECONDS, GPU_SECONDS, LONGER = 60, 15, 5
VALIDATION_SECONDS = {"cpu": 9, "gpu": 2}
"""Kept free at the end, for compiling and judging the new model."""
RECIPE = Recipe(
    batch=2,
    shapes=((20, 0), (20, 0), (20, 0), (20, 2)),
    encoder_rate=5e-4,
    proposer_rate=0,
    corrector_rate=2e-4,
    presence_rate=5e-4,
    corrector_weight=1,
    warm_up=0.1,
    fixed_norms=True,
    economical=True,
    augmentation=Augmentation(
        around_object=0.1, close_up=0, stray=0, warp=0.4, quarter_turns=0, colour=0.3
    ),
)
"""The proposer is left alone: on so few labels it overfits, and gets worse on other frames."""
GPU_SHAPES, GPU_BATCH = ((24, 0), (32, 0), (28, 2)), 16
IMAGE_BYTES = 600_000_000
"""Of a GPU's memory, for each image in a step: 420 MB in float32, and room to spare."""
WITHOUT_ADAPTERS: dict[str, Any] = {"encoder_rate": 3e-4, "proposer_rate": 2e-4}
NEW_TARGET: dict[str, Any] = {
    "encoder_rate": 6e-4,
    "proposer_rate": 8e-3,
    "corrector_rate": 1e-3,
    "fixed_norms": False,
    "augmentation": Augmentation(0, 0, 0, warp=0.2, quarter_turns=1, colour=0),
}
"""For a model that fails on most labels. It has nothing to keep, and colour may be the clue."""
NEW_TARGET_GRID = GRIDS["fast"]
"""A proposer that is trained afresh must see images as large as those that it will be run on."""
STEP = 0.85
"""A model that was good already moves only this far towards what training made of it. That
keeps the gain, and does less harm on other videos (Wortsman et al., 2022, "WiSE-FT")."""


def finetune(
    path: str,
    seconds: float | None,
    longer: bool,
    device: str | None,
    progress: Progress,
    afresh: bool = False,
) -> Version:
    began = psutil.Process().create_time()

    def report(task: str, *_: float) -> None:
        progress(task, time.time() - began, seconds or 0)

    with Attempt.begin(path, choose_device(device), report) as attempt:
        on_cpu = attempt.device == "cpu"
        seconds = seconds or (CPU_SECONDS if on_cpu else GPU_SECONDS) * (LONGER if longer else 1)
        data = attempt.read_labels(max(round(seconds * (0.7 if on_cpu else 10)), MIN_LABELS))
        if len(labels := data.labels) < MIN_LABELS:  # The rest are unreadable, or likely mistakes.
            raise LabelError(f"Fine-tuning needs {MIN_LABELS} labels; {len(labels)} can be used.")
        attempts = attempt.project.models.versions()
        judged = {key for version in attempts if version.passed for key in version.held_out}
        parts = split([label.info for label in labels], attempt.by_group(), judged)
        if not parts.held_out:
            raise LabelError("The model has learned from every label. Label a few more first.")
        training, held_out = (
            [labels[i] for i in part] for part in (parts.training, parts.held_out)
        )
        validation_set = attempt.validation_set(data, held_out, parts.basis)
        left = began + seconds - time.time() - VALIDATION_SECONDS["cpu" if on_cpu else "gpu"]
        recipe = RECIPE if on_cpu else gpu_recipe(free_memory(torch.device(attempt.device)))
        recipe = replace(recipe, seconds=max(left, seconds / 4), seed=len(attempts))
        start = SHIPPED if afresh else attempt.current.model
        network = _trained(start, training, data, recipe, attempt.device, report)
        return attempt.end(network, validation_set, training, afresh)


def gpu_recipe(free_bytes: int) -> Recipe:
    batch = min(max(free_bytes // IMAGE_BYTES, 1), GPU_BATCH)
    return replace(RECIPE, shapes=GPU_SHAPES, batch=batch)


def combine(path: str, files: list[str], device: str | None, progress: Progress) -> Version:
    """Averages the model in use with others that were fine-tuned from the same start."""
    with Attempt.begin(path, choose_device(device), progress) as attempt:
        network = Network.load(attempt.current.model)
        for count, file in enumerate(files, 2):
            other = Network.load(Path(file))
            if other.header != network.header:
                raise ModelError(f"{file}: began from other weights than this project's model")
            _move(network, other.learned(), 1 / count)
        data = attempt.read_labels(40)
        if not (held_out := [label for label in data.labels if not label.info.learned]):
            raise LabelError("The test needs labels that the model has not learned from.")
        return attempt.end(network, attempt.validation_set(data, held_out, "all"), [])


def start_untrained(path: str, progress: Progress) -> None:
    progress("Making an untrained model", 0, 0)
    torch.manual_seed(0)  # Projects that start alike can combine their models.
    network = Network(Header(Architecture()))
    with Project.open(path) as project, tempfile.TemporaryDirectory() as scratch:
        network.save(weights := Path(scratch, "untrained.safetensors"))
        summary = "Untrained: it owes nothing to the shipped weights."
        version = Version(parent=project.models.current(), summary=summary)
        project.models.use(project.models.add(weights, version).number)


def _trained(
    weights: Path,
    labels: Sequence[LabelledImage],
    data: FinetuneData,
    recipe: Recipe,
    device: str,
    progress: Progress,
) -> Network:
    network = Network.load(weights)
    start = {key: x.clone() for key, x in network.learned().items()}
    newcomer = not data.trusted and np.median([x.info.agreement for x in labels]) < 0.5
    if newcomer:
        shapes = tuple((max(grid, NEW_TARGET_GRID), marks) for grid, marks in recipe.shapes)
        recipe = replace(recipe, **NEW_TARGET, shapes=shapes)
    elif network.header.architecture.trains_backbone:
        recipe = replace(recipe, **WITHOUT_ADAPTERS)
    examples, odds = _weighted_examples(labels, data.pseudo_labels)
    if grid := network.header.architecture.grid:  # It was trained on plain images of one size.
        shapes = tuple((grid, marks) for _, marks in recipe.shapes)
        recipe = replace(recipe, shapes=shapes, augmentation=UNCHANGED)
    began = time.monotonic()
    try:
        move_to(network, torch.device(device))
        for done, loss in train(network, TrainingData(examples, odds), recipe):
            if not math.isfinite(loss):
                raise ModelError("its loss is not a number")
            progress("Learning", done, 1)
    except (RuntimeError, MemoryError, ModelError) as error:
        retry_smaller = is_out_of_memory(error) and recipe.batch > 1
        if device == "cpu" and not retry_smaller:
            raise
        cause = str(error).partition("\n")[0]
    else:
        _move(network.cpu(), start, 0 if newcomer else 1 - STEP)
        return network
    del network
    seconds = max(recipe.seconds - (time.monotonic() - began), recipe.seconds / 2)
    if retry_smaller:
        recipe = replace(recipe, batch=recipe.batch // 2, seconds=seconds)
    else:
        notify(f"Fine-tuning failed on the GPU, and goes on on the CPU ({cause}).")
        seconds = max(seconds, CPU_SECONDS - VALIDATION_SECONDS["cpu"])
        device, recipe = "cpu", replace(RECIPE, seconds=seconds, seed=recipe.seed)
    return _trained(weights, labels, data, recipe, device, progress)


def _weighted_examples(
    labels: Sequence[LabelledImage], pseudo_labels: list[Example]
) -> tuple[list[Example], list[float]]:
    """What to train on, and the odds of each.

    What the model gets wrong comes up to four times as often, and what it has learned half as
    often. Reminders take up to half of the time, and none comes oftener than the average label.
    """
    errors = [1 - min(label.info.agreement, GOOD_ENOUGH) for label in labels]
    odds = [error**0.5 / (1 + x.info.learned) for error, x in zip(errors, labels, strict=True)]
    odds += [sum(odds) / max(len(pseudo_labels), len(labels))] * len(pseudo_labels)
    return [label.example for label in labels] + pseudo_labels, odds


def _move(network: Network, towards: dict[str, torch.Tensor], share: float) -> None:
    for key, x in network.learned().items():
        if x.is_floating_point():
            x.lerp_(towards[key], share)
