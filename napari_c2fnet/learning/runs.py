"""A full training run: from folders or projects to a folder of weights and curves."""

import json
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from napari_c2fnet.backbones import backbone_file
from napari_c2fnet.errors import ModelError
from napari_c2fnet.evaluation.dataset import open_dataset
from napari_c2fnet.learning.checkpoints import load_checkpoint, save_checkpoint
from napari_c2fnet.learning.corpus import Corpus, gather
from napari_c2fnet.learning.curves import Point, validate, write_curves
from napari_c2fnet.learning.recipes import PRESETS, Recipe
from napari_c2fnet.learning.torchrun import everyones, joined, place
from napari_c2fnet.learning.training import State, train
from napari_c2fnet.network.model import Network
from napari_c2fnet.pretrained import ENCODERS, Architecture, Header
from napari_c2fnet.progress import Progress, quietly

MODEL, BEST, CHECKPOINT = "model.safetensors", "best.safetensors", "checkpoint.safetensors"
FREE = ("seconds", "steps", "epochs", "mixed_precision", "compiled")
"""What a resumed run may change in its recipe."""


@dataclass(frozen=True)
class Plan:
    header: Header
    recipe: Recipe
    validation: float = 0.1
    """The share of the images that is held out."""
    balance: bool = False
    """Draws from each data set equally often, whatever its size."""
    every: int | None = None
    """Steps from one validation and checkpoint to the next; by default an epoch."""


@dataclass(frozen=True)
class Outcome:
    history: list[Point]
    problems: list[str]


def from_preset(
    name: str,
    encoder: str | None = None,
    ablation: int = 7,
    rate: float | None = None,
    **changes: Any,
) -> tuple[Architecture, Recipe]:
    """`changes` are fields of `Recipe`; None leaves one as it is.

    `rate` is the proposer's, and the encoder's keeps its proportion to it.
    """
    preset = PRESETS[name]
    changes = {key: value for key, value in changes.items() if value is not None}
    if changes.keys() & {"seconds", "steps"}:
        changes.setdefault("epochs", math.inf)
    if rate is not None:
        ratio = preset.recipe.encoder_rate / preset.recipe.proposer_rate
        changes |= {"proposer_rate": rate, "encoder_rate": rate * ratio}
    architecture = Architecture(ENCODERS[encoder or preset.encoder], ablation, preset.grid)
    return architecture, replace(preset.recipe, **changes)


def run(
    sources: Sequence[Path],
    folder: Path,
    plan: Plan,
    *,
    resume: bool = False,
    device: str | None = None,
    progress: Progress = quietly,
) -> Outcome | None:
    """Under `torchrun` only the first process writes and reports; the others return None."""
    if resume and not (folder / CHECKPOINT).is_file():
        raise ModelError(f"{folder}: holds no checkpoint to resume from")
    if not resume and any((folder / name).exists() for name in (MODEL, BEST, CHECKPOINT)):
        raise ModelError(f"{folder}: holds a run already; add --resume, or choose another folder")
    with joined(device) as where, ExitStack() as stack:
        rank, processes = place()
        if plan.recipe.batch < processes:
            raise ModelError(f"a batch of {plan.recipe.batch} is too few for {processes} processes")
        progress = quietly if rank else progress
        datasets = [stack.enter_context(open_dataset(source)) for source in sources]
        folder.mkdir(parents=True, exist_ok=True)
        if not resume:
            backbone_file(plan.header.architecture.backbone, progress)
        corpus = gather(datasets, plan.validation, progress)
        if len(set(everyones(int(corpus.training.fingerprint()[:12], 16), where))) > 1:
            raise ModelError("the processes do not all see the same images and masks")
        try:
            history = _Run(folder, plan, corpus, where, resume, progress).finish(sources)
        except torch.OutOfMemoryError as error:
            raise ModelError(f"{where}: out of memory; try a smaller --batch") from error
    return None if rank else Outcome(history, corpus.problems)


class _Run:
    def __init__(
        self,
        folder: Path,
        plan: Plan,
        corpus: Corpus,
        device: torch.device,
        resume: bool,
        progress: Progress,
    ) -> None:
        self.folder, self.plan, self.corpus, self.progress = folder, plan, corpus, progress
        self.writes = place()[0] == 0
        torch.manual_seed(plan.recipe.seed)
        torch.backends.cudnn.benchmark = True
        self.network = Network(plan.header, pretrained=not resume)
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.state = State.start(self.network, plan.recipe)
        self.settings = {
            **asdict(plan.header.architecture),
            **{key: value for key, value in asdict(plan.recipe).items() if key not in FREE},
            "terms": plan.header.terms,
            "balance": plan.balance,
            "training images": corpus.training.fingerprint(),
            "validation images": corpus.validation.fingerprint(),
        }
        self.history: list[Point] = []
        if resume:
            saved = load_checkpoint(folder / CHECKPOINT, self.network, self.state, self.settings)
            self.history = [Point(*point) for point in saved]

    def finish(self, sources: Sequence[Path]) -> list[Point]:
        plan, examples, losses = self.plan, self.corpus.training, []
        if self.writes:
            self._describe(sources)
        every = plan.every or max(math.ceil(len(examples) / plan.recipe.batch), 20)
        odds = examples.balanced() if plan.balance else None
        for done, loss in train(self.network, examples, plan.recipe, odds, self.state):
            if not math.isfinite(loss):
                raise ModelError(f"training diverged at step {self.state.step}; lower --rate")
            self.progress("Training", 100 * done, 100)
            losses.append(loss)
            if self.state.step % every == 0:
                self._record(losses)
                losses = []
        if losses:
            self._record(losses)
        if not self.state.step:
            raise ModelError("the time ran out before the first step; allow more")
        return self.history

    def _describe(self, sources: Sequence[Path]) -> None:
        held = [f"{sources[i.source]}: {i.sample.name}" for i in self.corpus.validation.items]
        facts = {"sources": list(map(str, sources)), "settings": self.settings}
        facts |= {"held out": held, "left out": self.corpus.problems}
        (self.folder / "run.json").write_text(json.dumps(facts, indent=1), "utf-8")

    def _record(self, losses: list[float]) -> None:
        if not self.writes:
            return
        held, state = self.corpus.validation, self.state
        score = validate(self.network, held, self.progress) if held else None
        if score is not None and all(score >= (point.dice or 0) for point in self.history):
            self.network.save(self.folder / BEST)
        images = state.step * self.plan.recipe.batch
        self.history.append(Point(state.step, images, state.seconds, fmean(losses), score))
        self.network.save(self.folder / MODEL)
        write_curves(self.history, self.folder)
        # Last, so that a run killed in between makes the other files again when it resumes.
        save_checkpoint(self.folder / CHECKPOINT, self.network, state, self.settings, self.history)
