"""The state that all of a viewer's panels share: what is open, its model, and the running tasks."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_c2fnet.errors import C2FNetError, ImageError, explain
from napari_c2fnet.images.scan import FrameChoice, is_video
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.adding import Added
from napari_c2fnet.project.models import Version
from napari_c2fnet.project.project import Project, is_project, project_for
from napari_c2fnet.project.records import current_author, set_author
from napari_c2fnet.project.repair.check import check_project
from napari_c2fnet.session.controller import Canvas, Controller
from napari_c2fnet.session.events import Events, Loop
from napari_c2fnet.session.finetuner import Finetuner
from napari_c2fnet.session.layer_session import LayerSession
from napari_c2fnet.session.messages import Messages
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.tasks import Tasks
from napari_c2fnet.session.timeline import Timeline

LOADING = "Loading the model"


class Workspace:
    """Call it on the loop's thread."""

    def __init__(self, loop: Loop, new_canvas: Callable[[], Canvas]) -> None:
        self.loop, self._new_canvas = loop, new_canvas
        self.events, self.messages = Events(), Messages()
        self.tasks = Tasks(loop, self.messages.fail)
        self.finetuner = Finetuner(loop, self.tasks, self.events, self.messages)
        self.controller: Controller | None = None
        self.project: Project | None = None
        self.model: Model | None = None
        self.reviewing = False
        self.layer_weights: Path | None = None
        """The model for layers, once they have been fine-tuned on."""
        self._path: Path | None = None
        """Of the project that is open, or that would not open."""
        self.events.finetuned.connect(self._finetuned)

    def open(
        self, path: Path, project_path: Path | None = None, choice: FrameChoice | None = None
    ) -> None:
        """Opens a project, or the project of a folder of images, which is made if need be."""
        source = None if is_project(path) else path
        if not self.leave():
            return
        try:
            if not path.exists():
                raise ImageError(f"{path}: no such file or folder")
            self._path = project_path or (project_for(source) if source else path)
            new = not self._path.exists()
            self.project = Project.open(self._path, create=True)
            self.finetuner.open(self.project, lambda: controller.save())
        except (C2FNetError, OSError) as error:
            self.close()
            self.messages.fail(explain(error))
            return
        session = Session(self.project)
        controller = self._start(session, self._new_canvas())
        controller.timeline = Timeline(self, controller, session)
        self.events.timeline_made.emit()
        controller.run(self.project.catch_up)
        controller.run(session.resume)
        if source:
            self.add(source, choice, new=new)

    def open_layer(self, session: LayerSession, new_canvas: Callable[[], Canvas]) -> None:
        if self.leave():
            self._start(session, new_canvas()).run(session.follow_slider)

    def add(
        self,
        source: Path,
        choice: FrameChoice | None = None,
        folders: dict[str, str] | None = None,
        *,
        new: bool = False,
    ) -> None:
        """A `new` project is removed again if `source` has no images."""
        controller = self.controller
        if not (controller and isinstance(session := controller.session, Session)):
            return self.open(source, choice=choice)
        project = session.project

        def show_first(*_: object) -> None:
            if self.controller is controller and controller.editor is None and not controller.busy:
                controller.run(session.resume)

        def show_all() -> None:
            controller.run(lambda: session.offers.followers.reload())
            controller.replan(session.resume)
            self.events.entries_changed.emit()

        def finish(added: Added) -> None:
            if new and not added.new:
                self.leave()
                shutil.rmtree(project.path, ignore_errors=True)
            elif added.new or added.problems:
                summary = f"Added {plural(added.new, 'image')}. Labels are saved in {project.path}."
                return self.messages.report(f"{summary} {added.note}", added.problems)
            if not added.known:
                self.messages.fail("\n".join(added.problems) or f"{source}: holds no images")
            return None

        def read_poster(progress: Progress) -> np.ndarray:
            from napari_c2fnet.images.video_index import first_frame  # PyAV is slow to import.

            return first_frame(source)

        def show_poster(pixels: np.ndarray) -> None:
            if controller.editor is None:
                controller.preview(pixels)

        if is_video(source) and controller.editor is None:  # Fingerprinting it takes a while.
            self.tasks.restart("Poster", read_poster, show_poster, on_error=lambda _: None)
        work = partial(project.add, source, choice=choice, folders=folders)
        task = self.tasks.start(f"Adding {source.name}", work, finish, always=show_all)
        task.progressed.connect(show_first)
        return None

    def check(self, *folders: Path) -> None:
        """Repairs the project, looking for moved images in `folders` too, and opens it afresh."""
        if (path := self._path) is None:
            self.messages.fail("Open a project first.")
            return
        self.leave()  # Edits that cannot be saved stay on screen: the repair may let them be.
        self._path = path
        self.tasks.start(
            "Checking",
            lambda progress: check_project(path, folders, progress=progress),
            lambda checked: self.messages.report(checked.summary, checked.problems),
            always=lambda: self.open(path),
        )

    def run_on_project(
        self, title: str, work: Callable[..., Any], then: Callable[[Any], object] = lambda _: None
    ) -> None:
        """`work(project, progress=...)` returns something with a `summary` and `problems`."""
        if not ((project := self.project) and self.controller):
            self.messages.fail("Open a folder of images first.")
            return
        saved = self.controller.save()

        def start(progress: Progress) -> Any:
            saved.result()
            return work(project, progress=progress)

        def finish(result: Any) -> None:
            self.messages.report(result.summary, result.problems)
            then(result)

        self.tasks.start(title, start, finish, always=self.refresh)

    def follow_in_layer(self) -> None:
        """Tracks the objects of the stack's frame that is on screen."""
        controller, model = self.controller, self.model
        frame = controller.editor.frame if controller and controller.editor else None
        if frame is None or not (controller and isinstance(controller.session, LayerSession)):
            self.messages.fail("Press Correct on a stack of frames first.")
        elif model is None:
            self.messages.fail("The model is not ready.")
        else:
            self.tasks.start(
                "Following",
                partial(controller.session.data.follow, frame, model.segmenter),
                lambda count: self.messages.report(f"Followed into {plural(count, 'frame')}."),
            )

    def refresh(self) -> None:
        """Shows what has been stored by anything but the session."""
        if self.controller and isinstance(session := self.controller.session, Session):
            self.controller.run(session.refresh, self.events.entries_changed.emit)

    def set_reviewing(self, reviewing: bool) -> None:
        if self.controller and isinstance(session := self.controller.session, Session):
            self.reviewing = reviewing
            self.messages.clear()
            self.controller.run(
                partial(session.set_reviewing, reviewing), self.events.mode_changed.emit
            )

    def set_author(self, name: str) -> None:
        """Edits that are on screen are saved under the old name first."""
        if not (name := name.strip()) or name == current_author():
            return
        if self.controller:
            self.controller.save()
            self.controller.run(partial(set_author, name))
            self.set_reviewing(self.reviewing)
        else:
            set_author(name)

    def set_auto(self, on: bool) -> None:
        if self.controller and self.project:
            self.finetuner.auto = on
            self.events.auto_changed.emit()
            self.controller.run(partial(self.project.set_setting, "auto", on))

    def load_model(self) -> None:
        """Loads the project's model in use, or else the one for layers."""
        source = self.project.models if self.project else self.layer_weights
        self.messages.no_model = ""
        self.tasks.restart(
            LOADING,
            lambda progress: Model.load(source, progress=progress),
            self._use,
            on_error=None if self.model else partial(setattr, self.messages, "no_model"),
            shown=True,
        )

    def leave(self) -> bool:
        """Closes what is open, unless its edits cannot be saved. Returns whether it did."""
        if self.controller and (problem := self.controller.flush()):
            self.messages.fail(f"This image's edits are not saved yet. {problem}")
            return False
        self.close()
        self._path, self.messages.finetune = None, ""
        self.messages.clear()
        self.events.opened.emit()
        return True

    def close(self) -> str:
        """Saves, stops all work and lets go of the project. Returns why saving failed, if so."""
        threads = self.tasks.stop()
        controller, self.controller = self.controller, None
        if controller and controller.timeline:
            controller.timeline.close()
        problem = controller.close() if controller else ""
        for thread in threads:
            thread.join(2)
        project, self.project, self.model = self.project, None, None
        self.reviewing = False
        self.finetuner.open(None)
        if project:
            project.close()
        return problem

    def _start(self, session: Session | LayerSession, canvas: Canvas) -> Controller:
        self.controller = Controller(
            session, canvas, self.loop, self.events, self.messages, self.tasks
        )
        self.events.opened.emit()
        self.load_model()
        return self.controller

    def _finetuned(self, version: Version) -> None:
        if version.passed:
            self.load_model()

    def _use(self, model: Model) -> None:
        self.model = model
        if controller := self.controller:
            controller.replan(partial(controller.session.use, model))
        self.events.model_loaded.emit(model.version)
