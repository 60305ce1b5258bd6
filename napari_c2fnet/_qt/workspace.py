"""What the panel has open, a project or one of the user's layers, and the model that serves it."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari.layers import Image
from qtpy.QtCore import QObject, Signal

from napari_c2fnet._qt.desk import Answer, Desk
from napari_c2fnet._qt.keys import bind_keys
from napari_c2fnet._qt.layers import Layers
from napari_c2fnet._qt.tasks import Tasks, explain
from napari_c2fnet.errors import C2FNetError, ImageError
from napari_c2fnet.pixels import to_rgb
from napari_c2fnet.plurals import counted
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.adding import Added
from napari_c2fnet.project.checking import check_project
from napari_c2fnet.project.project import Project, is_project, project_for
from napari_c2fnet.project.scan import FrameChoice
from napari_c2fnet.session.session import Model, Session
from napari_c2fnet.session.sheet import Sheet

LOADING = "Loading the model"


class Workspace(QObject):
    opened = Signal()
    answered = Signal(object)
    accepted = Signal()
    listed = Signal()
    """Many images have come, or changed their states."""
    loaded = Signal()
    not_loaded = Signal(str)
    """There is no model, and why."""
    rejected = Signal()
    """A new model did not pass, and the old one stays."""
    said = Signal(str, bool)
    """A message, and whether it is about a failure."""
    warned = Signal(str)
    """A notice from any thread, such as that the GPU has handed over to the CPU."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = viewer
        self.tasks = Tasks()
        self.desk: Desk | None = None
        self.project: Project | None = None
        self.model: Model | None = None
        self._path: Path | None = None
        """Of the project that is open, or that would not open."""
        self.tasks.failed.connect(self.complain)
        self.warned.connect(self.complain)

    def complain(self, message: str) -> None:
        self.said.emit(message, True)

    def report(self, summary: str, problems: list[str]) -> None:
        self.said.emit(summary.strip(), False)
        if problems:
            self.complain("\n".join(problems))

    def open(
        self, path: Path, project_path: Path | None = None, choice: FrameChoice | None = None
    ) -> None:
        """Opens a project, or the project of a folder of images, which is made if need be."""
        source = None if is_project(path) else path
        if not self._leave():
            return
        try:
            if not path.exists():
                raise ImageError(f"{path}: no such file or folder")
            self._path = project_path or (project_for(source) if source else path)
            made = not self._path.exists()
            self.project = Project.open(self._path, create=True)
        except (C2FNetError, OSError) as error:
            self.opened.emit()
            self.complain(explain(error))
            return
        session = Session(self.project)
        self._sit(Desk(Layers(self.viewer), session)).run(session.resume)
        if source:
            self.add(source, choice, made=made)

    def check(self, *folders: Path) -> None:
        """Mends the project, looking for moved images in `folders` too, and opens it afresh."""
        if (path := self._path) is None:
            self.complain("Open a project first.")
            return
        if self._leave():  # Edits that cannot be saved stay on screen: the repair may let them be.
            self._path = path
            self.opened.emit()
        self.tasks.start(
            "Checking",
            lambda progress: check_project(path, folders, progress=progress),
            lambda checked: self.report(checked.summary, checked.problems),
            regardless=lambda: self.open(path),
        )

    def open_layer(self, layer: Image) -> None:
        """Proposes on a 2-D layer of the user's. Nothing is stored: the mask is a Labels layer."""
        if not isinstance(layer, Image) or layer.ndim != 2:
            self.complain("Select a 2-D Image layer in the layer list first.")
        elif self._leave():
            desk = self._sit(Desk(Layers(self.viewer, layer)))
            data = layer.data[0] if layer.multiscale else layer.data
            desk.run(lambda: setattr(desk, "loose", Sheet(layer.name, to_rgb(data))))

    def add(self, source: Path, choice: FrameChoice | None = None, *, made: bool = False) -> None:
        """A project that was just `made` for `source` is removed again if that has no images."""
        if not (self.project and (desk := self.desk) and (session := desk.session)):
            return

        def arrived(*_: object) -> None:
            if self.desk is desk and desk.sheet is None and not desk.busy:
                desk.run(session.resume)

        def show() -> None:
            desk.run(session.resume, "replan")
            self.listed.emit()

        def finish(added: Added) -> None:
            if made and not session.project.counts()["images"]:
                self._leave()
                shutil.rmtree(session.project.path, ignore_errors=True)
                self.opened.emit()
                self.complain("\n".join(added.problems) or f"{source}: holds no images")
                return
            count = counted(added.new, "image")
            where = f"Labels are saved in {session.project.path}"
            if added.new or added.problems:
                self.report(f"Added {count}. {where}. {added.note}", added.problems)
            elif not added.known:
                self.complain(f"{source}: holds no images")

        def work(progress: Progress) -> Added:
            return session.project.add(source, progress, choice)

        task = self.tasks.start(f"Adding {source.name}", work, finish, regardless=show)
        task.progressed.connect(arrived)

    def refresh(self) -> None:
        """Shows what has been stored behind the session's back."""
        if (desk := self.desk) and (session := desk.session):
            desk.run(session.refresh, "refresh")

    def load_model(self) -> None:
        """Loads the project's model in use, or the shipped one."""
        models = self.project.models if self.project else None
        self.tasks.stop(LOADING)
        self.tasks.start(
            LOADING,
            lambda progress: Model.load(models, progress=progress),
            self._use,
            otherwise=None if self.model else self.not_loaded.emit,
        )

    def close(self) -> None:
        """Saves, stops all work and lets go of the project. It may be called again."""
        threads = self.tasks.stop()
        desk, self.desk = self.desk, None
        if desk:
            desk.close()
            for layer in desk.layers.own:
                layer.keymap.clear()
            with suppress(RuntimeError):  # The window may have gone first.
                desk.layers.remove()
        for thread in threads:
            thread.join(2)
        project, self.project, self.model = self.project, None, None
        if project:
            project.close()

    def _leave(self) -> bool:
        if self.desk and (problem := self.desk.flush()):
            self.complain(f"This image's edits are not saved yet. {problem}")
            return False
        self.close()
        self._path = None
        return True

    def _sit(self, desk: Desk) -> Desk:
        self.desk = desk
        bind_keys(desk)
        desk.answered.connect(self._answered)
        desk.accepted.connect(self.accepted)
        self.opened.emit()
        self.load_model()
        return desk

    def _answered(self, answer: Answer) -> None:
        self.answered.emit(answer)
        if answer.kind == "refresh":
            self.listed.emit()

    def _use(self, model: Model) -> None:
        self.model = model
        if (desk := self.desk) and (session := desk.session):
            desk.run(lambda: session.use(model), "replan")
        elif desk:
            desk.run(lambda: desk.loose.see(model.see(desk.loose.image)) if desk.loose else None)
        self.loaded.emit()
