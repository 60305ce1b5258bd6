"""The part of the panel about learning: fine-tuning, and ranking images in the background."""

from functools import partial

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from napari_c2fnet._qt.review import Review
from napari_c2fnet._qt.versions import Versions
from napari_c2fnet._qt.widgets import button, label, menu_button, row
from napari_c2fnet._qt.workspace import Workspace
from napari_c2fnet.learning import jobs
from napari_c2fnet.project.models import Version

TUNING, RANKING = "Fine-tuning", "Ranking"
RANKING_DELAY_MS = 1500
"""Lets the first proposals and the look-ahead go first."""


class Coach(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.tune = button(
            "Fine-tune",
            "Learn from the accepted and empty images, while you work on. The new model is used "
            "only if it does better on labels that it has not learned from.",
            self.finetune,
        )
        self.auto = QCheckBox("Auto")
        self.auto.setToolTip(
            f"Fine-tune by itself after every {jobs.CORRECTIONS} corrected images."
        )
        self.auto.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.auto.clicked.connect(self._set_auto)
        self.more = menu_button("Model", "More about the model.", [
            ("Fine-tune for longer", "Five times as long as usual.",
             lambda: self.finetune(longer=True)),
            ("Versions…", "Scores over time; go back to a model, save one or load one.",
             lambda: Versions(workspace, self).show()),
            ("Review the surest proposals…", "Accept many at once, in a grid.",
             lambda: Review(workspace, self).show()),
        ])  # fmt: skip
        self.outcome = label(wrap=True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.outcome)
        layout.addWidget(row(self.tune, self.auto, self.more, stretch=(1, 0, 0)))
        self._ranking = QTimer(self, singleShot=True, interval=RANKING_DELAY_MS)
        self._ranking.timeout.connect(self._rank)
        self._accepted = 0
        self._about: int | None = None
        """The model in use that the outcome announces."""
        workspace.opened.connect(self._opened)
        workspace.loaded.connect(self._ranking.start)
        workspace.rejected.connect(self._ranking.start)
        workspace.listed.connect(self._ranking.start)
        workspace.loaded.connect(self._loaded)
        workspace.accepted.connect(self._count)
        workspace.tasks.changed.connect(self._enable)
        self._opened()

    def finetune(self, longer: bool = False) -> None:
        if project := self.workspace.project:
            self._accepted = 0
            self.workspace.tasks.stop(RANKING)
            self.workspace.tasks.start(
                TUNING,
                lambda progress: jobs.finetune(
                    project.path, longer=longer, gently=True, progress=progress
                ),
                self._tuned,
            )

    def _opened(self) -> None:
        project = self.workspace.project
        self.setEnabled(project is not None)
        self.auto.setChecked(bool(project and project.index.setting("auto", True)))
        self.outcome.hide()
        self._accepted = jobs.CORRECTIONS  # Corrections from an earlier sitting count too.

    def _loaded(self) -> None:
        if self.workspace.model and self.workspace.model.version != self._about:
            self.outcome.hide()

    def _enable(self) -> None:
        self.tune.setEnabled(TUNING not in self.workspace.tasks.running)

    def _set_auto(self, on: bool) -> None:
        if (desk := self.workspace.desk) and (project := self.workspace.project):
            desk.run(lambda: project.index.set("auto", on))

    def _count(self) -> None:
        """Counting here too keeps a run that was cancelled, or failed, from starting at once."""
        self._accepted += 1
        project, tasks = self.workspace.project, self.workspace.tasks
        if self._accepted % 20 == 0:
            self._ranking.start()
        enough = self._accepted >= jobs.CORRECTIONS
        if project and enough and self.auto.isChecked() and TUNING not in tasks.running:
            tasks.start("Counting", lambda _: jobs.due(project), self._start_if, shown=False)

    def _start_if(self, due: bool) -> None:
        if due:
            self.finetune()

    def _tuned(self, version: Version) -> None:
        self._about = version.number if version.passed else None
        self.outcome.setText(version.summary)
        self.outcome.show()
        if version.passed:
            self.workspace.load_model()
        else:
            self.workspace.rejected.emit()

    def _rank(self) -> None:
        project, tasks = self.workspace.project, self.workspace.tasks
        if project and self.workspace.model and TUNING not in tasks.running:
            tasks.stop(RANKING)
            tasks.start(RANKING, partial(jobs.score, project.path, gently=True), shown=False)
