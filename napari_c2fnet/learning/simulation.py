"""The real loop, worked by a simulated annotator on a folder whose true masks are known."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_c2fnet.errors import LabelError
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.exchange.masks import read_mask
from napari_c2fnet.exchange.pairing import labelled_images
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.learning import jobs
from napari_c2fnet.learning.annotator import finish
from napari_c2fnet.learning.queue import Queue
from napari_c2fnet.learning.scoring import score_project
from napari_c2fnet.progress import Progress, quietly
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Details

ARMS = {"off": "no fine-tuning", "random": "random order", "queue": "the queue"}
TEST_SHARE = 0.25
"""These images are labelled last, so that Dice is measured on images that no model has seen."""


@dataclass(frozen=True)
class Settings:
    goal: float = 0.85
    """The IoU at which the annotator accepts a mask."""
    labels: int | None = None
    """Stop after this many; by default when all are labelled."""
    seconds: float | None = None
    """For each fine-tune; by default the product's own budget."""
    device: str | None = None


@dataclass(frozen=True)
class Run:
    arm: str
    seed: int
    test_from: int
    """The count of labels at which the test images' turn comes."""
    clicks: list[int] = field(default_factory=list)
    """For each image, in the order of labelling."""
    dice: list[tuple[int, float]] = field(default_factory=list)
    """Each count of labels at which the model changed, and its Dice on the test images."""
    attempts: list[tuple[int, str]] = field(default_factory=list)
    """Each count of labels at which a fine-tune ran, and what it said."""

    def dice_at(self, labels: int) -> float:
        return [dice for count, dice in self.dice if count <= labels][-1]


def simulate(
    folder: Path,
    seeds: Sequence[int],
    arms: Sequence[str] = tuple(ARMS),
    settings: Settings | None = None,
    progress: Progress = quietly,
) -> Iterator[Run]:
    """One run for each seed and arm; the arms of a seed share their test images.

    As in real use, the model learns from the masks that were accepted, and never sees the true
    ones. Unlike a person, the annotator waits for each fine-tune.
    """
    if unknown := set(arms) - set(ARMS):
        raise LabelError(f"unknown arm {min(unknown)!r}: use {', '.join(ARMS)}")
    pairs = {image.resolve(): mask for image, mask in labelled_images(folder)}
    if len(pairs) < 1 / TEST_SHARE:
        raise LabelError(f"{folder}: has too few labelled images")
    for seed in seeds:
        for arm in arms:
            with (
                tempfile.TemporaryDirectory() as scratch,
                Project.open(Path(scratch, "simulated.c2fnet"), create=True) as project,
            ):
                project.add(folder)
                run = Run(arm, seed, round((1 - TEST_SHARE) * len(pairs)))
                yield _Loop(project, pairs, run, settings or Settings(), progress).work()


class _Loop:
    def __init__(
        self,
        project: Project,
        pairs: dict[Path, Path],
        run: Run,
        settings: Settings,
        progress: Progress,
    ) -> None:
        self.project, self.run, self.settings, self.progress = project, run, settings, progress
        files = {entry.name: project.file(entry.name).resolve() for entry in project.entries()}
        self.truths = {name: pairs[file] for name, file in files.items() if file in pairs}
        self.order = np.random.default_rng(run.seed).permutation(list(self.truths)).tolist()
        self.test = self.order[run.test_from :]
        self.aside = {*self.test, *(files.keys() - self.truths.keys())}
        self.total = min(settings.labels or len(self.order), len(self.order))

    def work(self) -> Run:
        project, run, segmenter = self.project, self.run, self._load()
        for count in range(self.total):
            name = self.order[count]
            if run.arm == "queue" and name not in self.test:
                name = Queue(project).picks(1, without=self.aside)[0].name
            self._label(segmenter, name)
            if run.arm != "off" and count + 1 < len(self.order) and jobs.due(project):
                seconds, device = self.settings.seconds, self.settings.device
                version = jobs.finetune(
                    project.path, seconds=seconds, device=device, progress=self._report
                )
                run.attempts.append((count + 1, version.summary))
                segmenter = self._load() if version.passed else segmenter
        return run

    def _report(self, *_: object) -> None:
        task = f"{ARMS[self.run.arm]}, seed {self.run.seed}"
        self.progress(task, len(self.run.clicks), self.total)

    def _truth(self, name: str) -> np.ndarray:
        return read_mask(self.truths[name]) > 0

    def _load(self) -> Segmenter:
        project, count = self.project, len(self.run.clicks)
        segmenter = Segmenter(project.models.file(), self.settings.device, "fast")
        if count <= self.run.test_from:
            masks = (
                (segmenter.look(project.image(n)).propose(), self._truth(n)) for n in self.test
            )
            self.run.dice.append((count, float(np.mean([dice(*pair) for pair in masks]))))
            if self.run.arm == "queue":
                score_project(project.path, device=self.settings.device, progress=self._report)
        return segmenter

    def _label(self, segmenter: Segmenter, name: str) -> None:
        self._report()
        view = segmenter.look(self.project.image(name))
        clicks, mask = finish(view.correct, view.propose(), self._truth(name), self.settings.goal)
        model = self.project.models.current()
        details = Details(origin="simulated", model=model, unchanged=not clicks, clicks=clicks)
        self.project.accept(name, mask, details)
        self.run.clicks.append(clicks)
