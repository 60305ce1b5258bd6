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

from napari_c2fnet.errors import ModelError
from napari_c2fnet.evaluation.dataset import open_dataset
from napari_c2fnet.files import fingerprint
from napari_c2fnet.network.model import Network
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.training.batches import TrainingData
from napari_c2fnet.training.checkpoints import load_checkpoint, save_checkpoint
from napari_c2fnet.training.corpus import Corpus, read_corpus
from napari_c2fnet.training.curves import HistoryRow, validate, write_curves
from napari_c2fnet.training.distributed import all_gather, process_group, rank_and_size
from napari_c2fnet.training.hardware import is_out_of_memory, move_to, spare_cores
from napari_c2fnet.training.loop import TrainingState, train
from napari_c2fnet.training.recipes import PRESETS, Recipe
from napari_c2fnet.weights.backbones import backbone_file
from napari_c2fnet.weights.header import ENCODERS, Architecture, Header

MODEL, BEST, CHECKPOINT = "model.safetensors", "best.safetensors", "checkpoint.safetensors"
FREE = ("seconds", "steps", "epochs", "mixed_precision", "compiled")
"""What a resumed run may change in its recipe."""


@dataclass(frozen=True)
class Plan:
    header: Header
    recipe: Recipe
    validation: float | Sequence[str] = 0.1
    """The share of the images that is held out, or patterns for their names."""
    shares: Sequence[float] | None = None
    """How often to draw from each data set, relative to the others; by default by its size."""
    every: int | None = None
    """Steps from one validation and checkpoint to the next; by default an epoch."""
    start: Path | None = None
    """The weights to go on from."""
    clicks_only: Sequence[int] = ()
    """The positions of the data sets that only the corrector learns from."""


@dataclass(frozen=True)
class Outcome:
    history: list[HistoryRow]
    problems: list[str]


def from_preset(
    name: str,
    encoder: str | None = None,
    ablation: int = 7,
    rate: float | None = None,
    start: Architecture | None = None,
    **changes: Any,
) -> tuple[Architecture, Recipe]:
    """`changes` are fields of `Recipe`; None leaves one as it is.

    `rate` is the proposer's, and the encoder's keeps its proportion to it. Where the proposer is
    left alone, it is the corrector's. `start` is the architecture of the weights to go on from.
    """
    preset = PRESETS[name]
    changes = {key: value for key, value in changes.items() if value is not None}
    if changes.keys() & {"seconds", "steps"}:
        changes.setdefault("epochs", math.inf)
    if rate is not None and not preset.recipe.proposer_rate:
        changes["corrector_rate"] = rate
    elif rate is not None:
        ratio = preset.recipe.encoder_rate / preset.recipe.proposer_rate
        changes |= {"proposer_rate": rate, "encoder_rate": rate * ratio}
    if start:
        architecture = replace(start, presence=start.presence or preset.presence)
    elif preset.encoder:
        architecture = Architecture(ENCODERS[encoder or preset.encoder], ablation, preset.grid)
    else:
        raise ModelError(f"--preset {name} goes on from existing weights; name them with --from")
    return architecture, replace(preset.recipe, **changes)


def run(
    sources: Sequence[Path],
    folder: Path,
    plan: Plan,
    *,
    resume: bool = False,
    device: str | None = None,
    progress: Progress = no_progress,
) -> Outcome | None:
    """Under `torchrun` only the first process writes and reports; the others return None."""
    if resume and not (folder / CHECKPOINT).is_file():
        raise ModelError(f"{folder}: holds no checkpoint to resume from")
    if not resume and any((folder / name).exists() for name in (MODEL, BEST, CHECKPOINT)):
        raise ModelError(f"{folder}: holds a run already; add --resume, or choose another folder")
    with process_group(device) as where, ExitStack() as stack:
        rank, processes = rank_and_size()
        if plan.recipe.batch < processes:
            raise ModelError(f"a batch of {plan.recipe.batch} is too few for {processes} processes")
        progress = no_progress if rank else progress
        datasets = [stack.enter_context(open_dataset(source)) for source in sources]
        folder.mkdir(parents=True, exist_ok=True)
        if plan.start:
            plan.header.architecture.fetch(progress)
        elif not resume:
            backbone_file(plan.header.architecture.backbone, progress)
        scratch = folder / f"examples-{rank}.tmp"
        stack.callback(scratch.unlink, missing_ok=True)
        corpus = read_corpus(datasets, scratch, plan.validation, plan.clicks_only, progress)
        if len(set(all_gather(int(corpus.training.fingerprint()[:12], 16), where))) > 1:
            raise ModelError("the processes do not all see the same images and masks")
        try:
            history = _Run(folder, plan, corpus, where, resume, progress).finish(sources)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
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
        self.writes = rank_and_size()[0] == 0
        self.workers = spare_cores(device)
        torch.manual_seed(plan.recipe.seed)
        torch.backends.cudnn.benchmark = True
        self.network = Network(plan.header, pretrained=not (resume or plan.start))
        if plan.start:  # A presence head that they lack stays at its random start.
            self.network.load_state_dict(Network.load(plan.start).learned(), strict=False)
        move_to(self.network, device)
        self.state = TrainingState.start(self.network, plan.recipe)
        self.settings = {
            **asdict(plan.header.architecture),
            **{key: value for key, value in asdict(plan.recipe).items() if key not in FREE},
            "terms": plan.header.terms,
            "shares": plan.shares,
            "clicks only": plan.clicks_only,
            "starting weights": plan.start and fingerprint(plan.start),
            "training images": corpus.training.fingerprint(),
            "validation images": corpus.validation.fingerprint(),
        }
        self.history: list[HistoryRow] = []
        if resume:
            saved = load_checkpoint(folder / CHECKPOINT, self.network, self.state, self.settings)
            self.history = [HistoryRow(*point) for point in saved]

    def finish(self, sources: Sequence[Path]) -> list[HistoryRow]:
        plan, examples, losses = self.plan, self.corpus.training, []
        if self.writes:
            self._describe(sources)
        every = plan.every or max(math.ceil(len(examples) / plan.recipe.batch), 20)
        odds = examples.odds(plan.shares) if plan.shares else None
        data = TrainingData(examples, odds, examples.mixer(), self.workers)
        for done, loss in train(self.network, data, plan.recipe, self.state):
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
        held = [f"{sources[i.source]}: {i.name}" for i in self.corpus.validation.items]
        facts = {"sources": list(map(str, sources)), "settings": self.settings}
        facts |= {"held out": held, "left out": self.corpus.problems}
        (self.folder / "run.json").write_text(json.dumps(facts, indent=1), "utf-8")

    def _record(self, losses: list[float]) -> None:
        if not self.writes:
            return
        held, state = self.corpus.validation, self.state
        scores = validate(self.network, held, self.progress)
        if scores.dice is not None and all(
            scores.dice >= (point.dice or 0) for point in self.history
        ):
            self.network.save(self.folder / BEST)
        images = state.step * self.plan.recipe.batch
        self.history.append(HistoryRow(state.step, images, state.seconds, fmean(losses), *scores))
        self.network.save(self.folder / MODEL)
        write_curves(self.history, self.folder)
        # Last, so that a run killed in between makes the other files again when it resumes.
        save_checkpoint(self.folder / CHECKPOINT, self.network, state, self.settings, self.history)
