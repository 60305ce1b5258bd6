"""A window on the project's models: how they scored, and which one to use."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari.settings import get_settings
from napari.utils.theme import get_theme
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QFileDialog, QLabel, QListWidget, QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.widgets import button, listen, row
from napari_c2fnet.finetuning import jobs
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.models import Version
from napari_c2fnet.session.workspace import Workspace

FILES = "Weights (*.safetensors)"


class VersionsDialog(ProjectDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(workspace, parent, "Model versions")
        self.plot, self.list = QLabel(), QListWidget()
        self.plot.setMinimumSize(620, 230)
        self.list.setWordWrap(True)
        self.list.setToolTip("Every version is kept, also those that did not pass.")
        self._versions: list[Version] = []
        self.back = button("Go back", "Use the model that this one was made from.", self._back)
        self.use = button("Use selected", "Use the selected version.", self._use)
        layout = QVBoxLayout(self)
        layout.addWidget(self.plot)
        layout.addWidget(self.list, 1)
        layout.addWidget(row(
            self.back,
            self.use,
            button("Save…", "Save the model in use as one file, for another project.", self._save),
            button("Load…", "Use a model from a file.", self._load),
            button("Combine…", "Average with other sites' models; used if better.", self._combine),
            button(
                "Start untrained",
                "Begin without the shipped weights, for uses that their terms exclude.",
                lambda: self._change(partial(jobs.start_untrained, self.project.path)),
            ),
        ))  # fmt: skip
        listen(self, self._read, workspace.events.model_loaded, workspace.events.finetuned)

    def _read(self) -> None:
        ink = get_theme(get_settings().appearance.theme).text.as_hex()

        def read(progress: Progress) -> tuple[list[Version], int, bytes]:
            from napari_c2fnet.finetuning.version_plot import versions_plot

            models = self.project.models
            return models.versions(), models.current(), versions_plot(self.project, ink)

        self.read(read, lambda found: self._show(*found))

    def _show(self, versions: list[Version], current: int, png: bytes) -> None:
        self._versions = versions[::-1]
        self.list.clear()
        for place, version in enumerate(self._versions):
            in_use = version.number == current
            self.list.addItem(f"{version.number}{' (in use)' * in_use}: {version.summary}")
            if in_use:
                self.list.setCurrentRow(place)
        self.back.setEnabled(current != 0)
        picture = QPixmap()
        picture.loadFromData(png)
        picture.setDevicePixelRatio(2)
        self.plot.setPixmap(picture)

    def _change(self, work: Callable[[Progress], object]) -> None:
        self.workspace.tasks.start(
            "Changing the model", work, lambda _: self.workspace.load_model()
        )

    def _back(self) -> None:
        self._change(lambda _: self.project.models.go_back())

    def _use(self) -> None:
        if self._versions:
            number = self._versions[self.list.currentRow()].number
            self._change(lambda _: self.project.models.use(number))

    def _save(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self, "Save the model", "model.safetensors", FILES)
        if name:
            self.workspace.tasks.start("Saving", lambda _: self.project.models.save_as(Path(name)))

    def _combine(self) -> None:
        if names := QFileDialog.getOpenFileNames(self, "Combine with", "", FILES)[0]:
            self._change(lambda progress: jobs.combine(self.project.path, names, progress=progress))

    def _load(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Load a model", "", FILES)[0]:
            self._change(lambda _: self.project.models.adopt(Path(name)))
