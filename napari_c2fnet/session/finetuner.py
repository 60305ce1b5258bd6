"""When an open project is fine-tuned, and when its images are scored for the queue."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from napari_c2fnet.finetuning import jobs
from napari_c2fnet.processes import run_in_process
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.models import Version
from napari_c2fnet.project.project import Project
from napari_c2fnet.session.events import Events, Loop
from napari_c2fnet.session.messages import Messages, for_the_panel
from napari_c2fnet.session.tasks import Tasks

FINETUNING, SCORING = "Fine-tuning", "Scoring"
SCORING_DELAY_SECONDS = 1.5
"""Lets the first proposals and the look-ahead go first."""
SCORE_EVERY = 20


class Finetuner:
    def __init__(self, loop: Loop, tasks: Tasks, events: Events, messages: Messages) -> None:
        self._loop, self._tasks, self._events, self._messages = loop, tasks, events, messages
        self._requests = 0
        self.open(None)
        events.accepted.connect(self._count)
        events.model_loaded.connect(self._model_loaded)
        events.entries_changed.connect(self._score_soon)

    def open(self, project: Project | None, save: Callable[[], Future[None]] | None = None) -> None:
        """`save` is done once every action so far has reached the project."""
        self._project, self._save, self._has_model = project, save, False
        self.auto = bool(project and project.setting("auto", True))
        self._accepted = jobs.CORRECTIONS  # Corrections from an earlier session count too.
        self._announced: int | None = None
        """The model in use that the message is about."""

    def start(self, longer: bool = False, afresh: bool = False) -> None:
        if not (self._project and self._save):
            return
        path, saved = self._project.path, self._save()

        def finetune(progress: Progress) -> Version:
            saved.result()
            return jobs.finetune(
                path, longer=longer, afresh=afresh, low_priority=True, progress=progress
            )

        self._accepted = 0
        self._tasks.stop(SCORING)
        self._tasks.start(FINETUNING, finetune, self._ended)

    def _count(self) -> None:
        """Counting here too keeps a run that was cancelled, or failed, from starting at once."""
        self._accepted += 1
        if self._accepted % SCORE_EVERY == 0:
            self._score_soon()
        ready = self._accepted >= jobs.CORRECTIONS and FINETUNING not in self._tasks.running
        if (project := self._project) and self.auto and ready:
            self._tasks.start(
                "Counting", lambda _: jobs.is_due(project), self._start_if, shown=False
            )

    def _start_if(self, due: bool) -> None:
        if due:
            self.start()

    def _ended(self, version: Version) -> None:
        self._announced = version.number if version.passed else None
        self._messages.finetune = version.summary
        self._events.finetuned.emit(version)
        self._score_soon()

    def _model_loaded(self, version: int) -> None:
        self._has_model = True
        if self._project and version != self._announced:
            models = self._project.models
            self._messages.finetune = ""
            self._tasks.restart("Checking the model", lambda _: models.outdated(), self._offer_if)
        self._score_soon()

    def _offer_if(self, outdated: bool) -> None:
        if outdated:
            self._messages.finetune = for_the_panel(jobs.OUTDATED)

    def _score_soon(self) -> None:
        self._requests += 1
        self._loop.call_later(SCORING_DELAY_SECONDS, partial(self._score, self._requests))

    def _score(self, request: int) -> None:
        idle = request == self._requests and FINETUNING not in self._tasks.running
        if self._project and self._has_model and idle:
            target, path = "napari_c2fnet.queue.score_images:score_project", self._project.path
            self._tasks.restart(
                SCORING, partial(run_in_process, target, low_priority=True, path=path)
            )
