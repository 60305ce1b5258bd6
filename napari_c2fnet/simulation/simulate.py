"""The viewer's own session, worked by a simulated annotator who knows the true masks."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_c2fnet.errors import ImageError, LabelError
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.evaluation.simulated_annotator import click_until
from napari_c2fnet.finetuning import jobs
from napari_c2fnet.images.masks import read_mask
from napari_c2fnet.images.pairing import labelled_images
from napari_c2fnet.marks import Mark
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.queue.score_images import score_project
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.session import Session
from napari_c2fnet.simulation.results import ARMS, SimulationRun

TEST_SHARE = 0.25
"""These images are labelled last, so that Dice is measured on images that no model has seen."""


@dataclass(frozen=True)
class SimulationSettings:
    goal: float = 0.85
    """The IoU at which the annotator accepts a mask."""
    labels: int | None = None
    """Stop after this many; by default when all are labelled."""
    seconds: float | None = None
    """For each fine-tune; by default the product's own budget."""
    device: str | None = None
    quality: str | None = None
    """By default the viewer's."""


def simulate(
    folder: Path,
    seeds: Sequence[int],
    arms: Sequence[str] = tuple(ARMS),
    settings: SimulationSettings | None = None,
    progress: Progress = no_progress,
) -> Iterator[SimulationRun]:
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
                closing(Session(project)) as session,
            ):
                project.add(folder)
                files = {e.name: project.file(e.name).resolve() for e in project.entries()}
                truths = {name: pairs[file] for name, file in files.items() if file in pairs}
                run = SimulationRun(arm, seed, round((1 - TEST_SHARE) * len(truths)))
                _Simulation(session, truths, run, settings or SimulationSettings(), progress).work()
            yield run


class _Simulation:
    def __init__(
        self,
        session: Session,
        truths: dict[str, Path],
        run: SimulationRun,
        settings: SimulationSettings,
        progress: Progress,
    ) -> None:
        self.session, self.project, self.truths = session, session.project, truths
        self.run, self.settings, self.progress = run, settings, progress
        order = np.random.default_rng(run.seed).permutation(list(truths)).tolist()
        self.first, self.test = order[: run.test_from], order[run.test_from :]
        self.total = min(settings.labels or len(order), len(order))

    def work(self) -> None:
        session, project, run = self.session, self.project, self.run
        for name in {entry.name for entry in project.entries()} - set(self.first):
            project.skip(name)
        session.queue.set_order("doubtful")
        session.follow(None if run.arm == "queue" else self.first)
        self._load()
        session.resume()
        for count in range(1, self.total + 1):
            if session.problems or session.editor is None:
                raise ImageError(session.problems[0])
            session.plan()
            self._correct(session.editor)
            if count == run.test_from:
                session.follow(self.test)
            session.accept()
            if run.arm != "off" and count < self.total and jobs.is_due(project):
                self._finetune()

    def _report(self, *_: object) -> None:
        task = f"{ARMS[self.run.arm]}, seed {self.run.seed}"
        self.progress(task, len(self.run.clicks), self.total)

    def _truth(self, name: str) -> np.ndarray:
        return read_mask(self.truths[name]) > 0

    def _correct(self, editor: Editor) -> None:
        def on_screen() -> np.ndarray:
            return editor.step.objects.array() > 0

        def click(mask: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
            editor.mark(marks[-1])
            editor.refine()
            return on_screen()

        self._report()
        truth = self._truth(editor.name)
        if truth.shape != editor.image.shape[:2]:
            raise LabelError(f"{self.truths[editor.name]}: is not the size of its image")
        self.run.clicks[editor.name], mask = click_until(
            click, on_screen(), truth, self.settings.goal
        )
        left = np.nonzero(mask != on_screen())  # The brush does what twenty clicks could not.
        editor.paint(left, mask[left].view(np.uint8))

    def _finetune(self) -> None:
        seconds, device = self.settings.seconds, self.settings.device
        version = jobs.finetune(
            self.project.path, seconds=seconds, device=device, progress=self._report
        )
        self.run.attempts.append((len(self.run.clicks), version.summary))
        if version.passed:
            self._load()

    def _load(self) -> None:
        project, settings, count = self.project, self.settings, len(self.run.clicks)
        model = Model.load(project.models, settings.device, settings.quality, self._report)
        if count <= self.run.test_from:
            proposals = (model.segmenter.look(project.image(n)).propose() for n in self.test)
            scores = list(map(dice, proposals, map(self._truth, self.test), strict=True))
            self.run.dice.append((count, float(np.mean(scores))))
            if self.run.arm == "queue":
                score_project(project.path, device=settings.device, progress=self._report)
        self.session.use(model)
        self.session.plan(afresh=True)
