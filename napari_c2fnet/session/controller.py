"""Carries the annotator's actions to the session's thread, in order, and the results back."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any, Protocol

import numpy as np

from napari_c2fnet.errors import C2FNetError, explain
from napari_c2fnet.marks import Box, Mark
from napari_c2fnet.project.attributes import Attribute
from napari_c2fnet.project.records import ObjectClass
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.events import Events, ImageStatus, Loop
from napari_c2fnet.session.layer_session import LayerSession
from napari_c2fnet.session.messages import Messages
from napari_c2fnet.session.render_state import RenderState
from napari_c2fnet.session.session import Session, SessionReport
from napari_c2fnet.session.tasks import Tasks

AUTOSAVE_SECONDS = 0.25
AFTER_DRAWING_SECONDS = 0.01
"""Follow-up work waits until the answer is drawn, because the two would share the cores."""


class Canvas(Protocol):
    """Where the mask is shown, and painted on."""

    @property
    def dragging(self) -> bool: ...
    def attach(self, controller: Controller) -> None: ...
    def detach(self) -> None: ...
    def show(self, render: RenderState, classes: list[ObjectClass]) -> None: ...

    def brushwork(self, touched: np.ndarray | None = None) -> tuple[Any, np.ndarray]:
        """Where the mask has been painted, or `touched`, since the last call, and its ids there."""

    def preview(self, pixels: np.ndarray | None) -> None:
        """Puts a picture on the screen, at once, in place of the editor's; None takes it away."""

    def restore_deleted(self) -> bool:
        """Puts back layers that the user has deleted. Returns whether there were any."""


class _Action(Enum):
    MARK = auto()
    REFINE = auto()
    EDIT = auto()
    PAINT = auto()
    MOVE = auto()
    ACCEPT = auto()
    SAVE = auto()
    OTHER = auto()


@dataclass(frozen=True)
class _Done:
    job: _Action
    render: RenderState | None
    report: SessionReport
    then: Callable[[], object]


class Controller:
    """Call it on the loop's thread.

    An action is meant for the image that is on screen when it is made. If the session has
    moved on by its turn it is dropped, so nothing is ever accepted or marked unseen.
    """

    def __init__(
        self,
        session: Session | LayerSession,
        canvas: Canvas,
        loop: Loop,
        events: Events,
        messages: Messages,
        tasks: Tasks,
    ) -> None:
        self.session, self.canvas, self.messages = session, canvas, messages
        self.status: ImageStatus | None = None
        self.mistyped: dict[Attribute, str] = {}
        """What is wrong with values that stand in the panel's fields."""
        self.timeline: Any = None
        """A project's `Timeline`, which in turn drives this."""
        self.previewing = False
        """Whether the timeline shows another frame. Nothing can be done to the editor's then."""
        self._loop, self._events, self._tasks = loop, events, tasks
        self._worker = ThreadPoolExecutor(1, "c2fnet-session")
        self._pending: Counter[_Action] = Counter()
        self._stroke_open = self._autosave_waited = self._save_failed = self._closed = False
        canvas.attach(self)
        loop.call_later(AUTOSAVE_SECONDS, self._autosave)

    @property
    def editor(self) -> Editor | None:
        """The one on screen."""
        return self.status.render.editor if self.status else None

    @property
    def reviewing(self) -> bool:
        return isinstance(self.session, Session) and self.session.reviewing

    @property
    def busy(self) -> bool:
        return bool(+self._pending)

    def mark(self, mark: Mark, visible: Box | None = None) -> None:
        if self._on_screen():
            self._act(_Action.MARK, lambda editor: editor.mark(mark, visible))

    def preview(self, pixels: np.ndarray | None) -> None:
        if self.previewing or pixels is not None:
            self.collect()
            self.previewing = pixels is not None
            self.canvas.preview(pixels)

    def undo(self) -> None:
        """The image's last edit, or else the last stretch."""
        own = self.editor and self.editor.history.can_undo and not self.previewing
        if own or not (self.timeline and self.timeline.undo()):
            self.edit(Editor.undo)

    def edit(self, action: Callable[[Editor], object]) -> None:
        if self._ready():
            self.messages.failure = ""
            self._act(_Action.EDIT, action)

    def search(self, visible: Box) -> None:
        """Adds what the model finds in `visible`, unless the image has been left by then."""

        def add(found: np.ndarray) -> None:
            if not found.any():
                self.messages.news = "Nothing was found here. A click or a box may still work."
            elif self.editor is editor and not self._closed:
                self._act(_Action.EDIT, lambda editor: editor.add(found))

        if (editor := self.editor) and self._ready():
            self.messages.clear()
            self._tasks.start("Searching", partial(editor.search, visible), add)

    def select(self, *numbers: int) -> None:
        """The last one is the one that marks work on."""
        if self.status and 0 not in numbers and not self.previewing:
            self._act(_Action.EDIT, lambda editor: editor.select(*numbers))

    def next_class(self) -> None:
        if self.status and len(names := [kind.name for kind in self.status.classes]) > 1:
            self.edit(lambda editor: editor.next_class(names))

    def set_class(self, place: int) -> None:
        """Gives the selected objects the class at this place in the list, if there is one."""
        for kind in self.status.classes[place : place + 1] if self.status else ():
            self.edit(partial(Editor.set_class, name=kind.name))

    def set_attribute(
        self, editor: Editor, attribute: Attribute, numbers: Sequence[int], text: str
    ) -> None:
        """As brushwork does, it goes to its own editor, even if the session has left that one."""

        def enter() -> None:
            editor.set_attribute(attribute, numbers, text)
            self.session.save(editor)

        self.messages.clear()
        self._submit(_Action.EDIT, enter)

    def send_back(self, comment: str, place: tuple[int, int] | None) -> None:
        self.move(lambda session: session.send_back(comment, place), _Action.ACCEPT)

    def move(self, action: Callable[[Session], object], job: _Action = _Action.MOVE) -> None:
        if isinstance(session := self.session, Session) and self._ready():
            self._act(job, lambda editor: action(session))

    def accept(self) -> None:
        if self.mistyped:
            self.messages.fail(f"Not accepted yet. {next(iter(self.mistyped.values()))}")
            return
        self.collect()
        # A refined answer that is on its way has not been seen, and is not what is accepted.
        waiting = any(self._pending[job] for job in (_Action.MARK, _Action.EDIT, _Action.PAINT))
        seen = None if waiting or not self.status else self.status.render.step
        self.move(lambda session: session.accept(seen), _Action.ACCEPT)

    def accept_empty(self) -> None:
        self.move(Session.accept_empty, _Action.ACCEPT)

    def run(
        self, work: Callable[[], object], then: Callable[[], object] = lambda: None
    ) -> Future[None]:
        """Runs `work` in its turn, whichever image is then open. `then` runs once it is shown."""
        return self._submit(_Action.OTHER, work, then)

    def replan(self, work: Callable[[], object]) -> None:
        """As `run`, for work that changes which images come next."""
        self.run(work, partial(self._soon, _Action.OTHER, partial(self.session.plan, afresh=True)))

    def collect(self, touched: np.ndarray | None = None, *, ends: bool = True) -> None:
        """Hands new brushwork to its editor, even if the session has left that one."""
        if self._closed or (editor := self.editor) is None:
            return
        where, ids = self.canvas.brushwork(touched)
        if ids.size or (ends and self._stroke_open):
            self._stroke_open = not ends

            def paint() -> None:
                editor.paint(where, ids, ends=ends)
                if self.session.editor is not editor:
                    self.session.save(editor)

            self._submit(_Action.PAINT, paint)

    def save(self) -> Future[None]:
        self.collect()
        return self._submit(_Action.SAVE, self.session.save)

    def flush(self) -> str:
        """Waits until every edit is saved. Returns why one could not be, if so."""
        if self._closed:
            return ""
        self.collect()
        return str(self._worker.submit(self.session.save).exception() or "")

    def close(self) -> str:
        """As `flush`, but on this thread: at the program's end the other takes no more work."""
        self._closed = True
        self._worker.shutdown()
        if editor := self.editor:
            editor.paint(*self.canvas.brushwork())
        try:
            self.session.save(editor)
            self.session.close()
        except C2FNetError as error:
            return str(error)
        finally:
            self.canvas.detach()
        return ""

    def _ready(self) -> bool:
        """Keys wait for the end of a drag, and the first one after a deletion only undoes that."""
        if self.editor and self.canvas.restore_deleted():
            self.messages.fail("The deleted layer is back. Look at it, and press the key again.")
            return False
        return self._on_screen() and not self.canvas.dragging

    def _on_screen(self) -> bool:
        """Whether the editor's image is. If not, the timeline stops at the frame that is."""
        if (previewing := self.previewing) and self.timeline:
            self.timeline.pause()
        return not previewing

    def _act(self, job: _Action, action: Callable[[Any], object]) -> None:
        if job is not _Action.EDIT:  # Now: when it ends, there may be a newer message to read.
            self.messages.clear()
        self.collect()
        editor = self.editor
        self._submit(job, lambda: action(editor) if editor is self.session.editor else None)

    def _submit(
        self, job: _Action, work: Callable[[], object], then: Callable[[], object] = lambda: None
    ) -> Future[None]:
        before = self.editor

        def run() -> None:
            try:
                work()
            except Exception as error:
                self.session.problems.append(explain(error))
            editor, render = self.session.editor, self.status.render if self.status else None
            if not (render and render.is_of(editor)):
                render = RenderState.of(editor) if editor else None
            done = _Done(job, render, self.session.report(before), then)
            self._loop.call_soon_threadsafe(partial(self._show, done))

        self._pending[job] += 1
        return self._worker.submit(run)

    def _show(self, done: _Done) -> None:
        render, report = done.render, done.report
        another = render is not None and render.editor is not self.editor
        if another and self.canvas.dragging and not self._closed:
            self._loop.call_later(0.02, partial(self._show, done))  # The stroke stays on its image.
            return
        self._pending[done.job] -= 1
        if self._closed:
            return
        self.collect(ends=False)
        if render:
            # A mask that lacks the latest brushwork would wipe it. The brushwork's own will follow.
            if self.status and not another and self._pending[_Action.PAINT]:
                render = self.status.render
            if self.status is None:
                self.preview(None)  # A video's first frame may have stood in.
            shown, entry = self.status, report.entries[-1][0] if report.entries else None
            self.status = ImageStatus(
                render, report.classes, report.attributes, entry, report.reason
            )
            if shown is None or shown.render is not render or shown.classes != report.classes:
                self.canvas.show(render, report.classes)
            if done.job is _Action.MARK:
                self._soon(_Action.REFINE, render.editor.refine)
            elif another:  # After a jump, file order goes on from there.
                afresh = done.job is not _Action.ACCEPT
                self._soon(_Action.OTHER, partial(self.session.plan, afresh=afresh))
        self._announce(done.job, report)
        done.then()

    def _announce(self, job: _Action, report: SessionReport) -> None:
        if job is _Action.SAVE:
            if self._save_failed:
                self.messages.clear()
            self._save_failed = bool(report.problem)
        if job not in (_Action.MARK, _Action.REFINE):  # These save nothing.
            for entry, review in report.entries:
                self._events.entry_changed.emit(entry, review)
        if self.status:
            self._events.image_shown.emit(self.status)
        if report.problem:
            self.messages.fail(report.problem)
        elif job is _Action.ACCEPT:
            if len({entry.name for entry, _ in report.entries}) == 1:
                self.messages.news = report.at_the_end
            self._events.accepted.emit()

    def _soon(self, job: _Action, work: Callable[[], object]) -> None:
        def start() -> None:
            self._pending[job] -= 1
            if not self._closed:
                self._submit(job, work)

        self._pending[job] += 1
        self._loop.call_later(AFTER_DRAWING_SECONDS, start)

    def _autosave(self) -> None:
        if self._closed:
            return
        self._loop.call_later(AUTOSAVE_SECONDS, self._autosave)
        self.collect(ends=False)
        # Saving would hold up an answer, so it waits for one, but never twice in a row.
        answering = bool(self._pending[_Action.MARK] or self._pending[_Action.REFINE])
        self._autosave_waited = answering and not self._autosave_waited
        editor, pending = self.editor, self._pending
        unsaved = editor and (pending[_Action.PAINT] or editor.step is not editor.history.saved)
        if unsaved and not self._autosave_waited and not pending[_Action.SAVE]:
            self._submit(_Action.SAVE, self.session.save)
