"""Carries the annotator's actions to the session's thread, in order, and the results back."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from napari.utils.notifications import show_error
from qtpy.QtCore import QObject, Qt, QTimer, Signal

from napari_c2fnet._qt.layers import Layers
from napari_c2fnet._qt.mouse import Mouse
from napari_c2fnet._qt.tasks import explain
from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.marks import Mark
from napari_c2fnet.project.classes import DEFAULT, ObjectClass
from napari_c2fnet.project.records import Entry
from napari_c2fnet.session.picture import Picture
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.sheet import Sheet

AUTOSAVE_MS = 250
AFTER_DRAWING_MS = 10
"""Follow-up work waits until the answer is drawn, because the two would share the cores."""


@dataclass(frozen=True)
class Answer:
    kind: str
    picture: Picture | None
    classes: list[ObjectClass]
    entries: list[Entry]
    """The images whose states may have changed."""
    reason: str
    problem: str
    touring: bool = False
    """Whether the session keeps to a part of the list."""


class Desk(QObject):
    """Works on a session's images, or on one sheet that has no project.

    An action is meant for the image that is on screen when it is made. If the session has
    moved on by its turn it is dropped, so nothing is ever accepted or marked unseen.
    """

    answered = Signal(object)
    accepted = Signal()
    _finished = Signal(object)

    def __init__(self, layers: Layers, session: Session | None = None) -> None:
        super().__init__()
        self.layers, self.session = layers, session
        self.loose: Sheet | None = None
        self.mouse = Mouse(layers, self.mark, self._end_stroke)
        self._worker = ThreadPoolExecutor(1, "c2fnet-session")
        self._pending: Counter[str] = Counter()
        self._stroke_open = self._gave_way = self._closed = False
        self._finished.connect(self._show, Qt.ConnectionType.QueuedConnection)
        self._autosave = QTimer(self)
        self._autosave.timeout.connect(self._tick)
        self._autosave.start(AUTOSAVE_MS)
        # The sheet's history stands in for napari's, which outlives the image it belongs to.
        layers.mask.undo = lambda: self.edit(Sheet.undo)
        layers.mask.redo = lambda: self.edit(Sheet.redo)
        layers.mask.events.paint.connect(self._painted)
        layers.mask.events.selected_label.connect(self._selected)

    @property
    def sheet(self) -> Sheet | None:
        """The one on screen."""
        return self.layers.picture.sheet if self.layers.picture else None

    @property
    def busy(self) -> bool:
        return bool(+self._pending)

    def mark(self, mark: Mark) -> None:
        visible = self.layers.visible()
        self._act("mark", lambda sheet: sheet.mark(mark, visible))

    def edit(self, action: Callable[[Sheet], object]) -> None:
        if self._ready():
            self._act("edit", action)

    def move(self, action: Callable[[Session], object], kind: str = "move") -> None:
        if (session := self.session) and self._ready():
            self._act(kind, lambda sheet: action(session))

    def accept(self) -> None:
        self.collect()
        # A sharper answer that is on its way has not been seen, and is not what is accepted.
        waiting = any(self._pending[kind] for kind in ("mark", "edit", "paint"))
        seen = None if waiting or not self.layers.picture else self.layers.picture.step
        self.move(lambda session: session.accept(seen), "accept")

    def run(self, work: Callable[[], object], kind: str = "chore") -> Future[None]:
        """Runs `work` in its turn, whichever image is then open."""
        before = self.sheet

        def job() -> None:
            try:
                work()
                problem = ""
            except Exception as error:
                problem = explain(error)
            self._finished.emit(self._answer(kind, before, problem))

        self._pending[kind] += 1
        return self._worker.submit(job)

    def collect(self, touched: np.ndarray | None = None, *, ends: bool = True) -> None:
        """Hands new brushwork to its sheet, even if the session has left that one."""
        if self._closed or (sheet := self.sheet) is None:
            return
        where, ids = self.layers.brushwork(touched)
        if ids.size or (ends and self._stroke_open):
            self._stroke_open = not ends

            def paint() -> None:
                sheet.paint(where, ids, ends=ends)
                if self.session and self.session.sheet is not sheet:
                    self.session.save(sheet)

            self.run(paint, "paint")

    def save(self) -> Future[None]:
        self.collect()
        return self.run(self.session.save if self.session else lambda: None, "save")

    def flush(self) -> str:
        """Waits until every edit is saved. Returns why one could not be, if so."""
        if self._closed or not self.session:
            return ""
        self.collect()
        error = self._worker.submit(self.session.save).exception()
        return str(error or "")

    def close(self) -> None:
        """Saves on this thread, because at the program's end the other takes no more work."""
        self._closed = True
        self._worker.shutdown()
        if sheet := self.sheet:
            sheet.paint(*self.layers.brushwork())
        with suppress(RuntimeError):  # Qt may have gone first, as the program ends.
            self._autosave.stop()
        mask = self.layers.mask
        del mask.undo, mask.redo
        mask.events.paint.disconnect(self._painted)
        mask.events.selected_label.disconnect(self._selected)
        mask.editable = False  # Clears napari's own history, which no longer fits the pixels.
        mask.editable = True
        self.mouse.release()
        if self.session:
            try:
                self.session.save(sheet)
                self.session.close()
            except C2FNetError as error:
                show_error(f"The last edits were not saved. {error}")

    def _current(self) -> Sheet | None:
        return self.session.sheet if self.session else self.loose

    def _ready(self) -> bool:
        """Keys wait for the end of a drag, and the first one after a deletion only undoes that."""
        if self.sheet and not self.layers.present:
            self.layers.restore()
            return False
        return not self.mouse.dragging

    def _act(self, kind: str, action: Callable[[Any], object]) -> None:
        self.collect()
        sheet = self.sheet
        self.run(lambda: action(sheet) if sheet is self._current() else None, kind)

    def _answer(self, kind: str, before: Sheet | None, problem: str) -> Answer:
        sheet, shown = self._current(), self.layers.picture
        picture = shown if shown and shown.is_of(sheet) else Picture.of(sheet) if sheet else None
        if (session := self.session) is None:
            return Answer(kind, picture, [DEFAULT], [], "", problem)
        problems, session.problems = [*session.problems, *filter(None, [problem])], []
        try:
            entries = [session.project.entry(s.name) for s in (before, sheet) if s]
            classes = session.project.classes.all()
        except C2FNetError as error:
            entries, classes, problems = [], [DEFAULT], [*problems, str(error)]
        problem, touring = "\n".join(problems[-3:]), session.tour is not None
        return Answer(kind, picture, classes, entries, session.reason, problem, touring)

    def _show(self, answer: Answer) -> None:
        self._pending[answer.kind] -= 1
        if self._closed:
            return
        self.collect(ends=False)
        picture = answer.picture
        another = picture is not None and picture.sheet is not self.sheet
        if another and self.mouse.dragging:  # The stroke belongs to the image that it began on.
            self._pending[answer.kind] += 1
            QTimer.singleShot(20, lambda: self._show(answer))
            return
        self.layers.classes = answer.classes
        # A picture that lacks the latest brushwork would wipe it; the brushwork's own will follow.
        if (
            picture
            and picture is not self.layers.picture
            and (another or not self._pending["paint"])
        ):
            self.layers.show(picture)
        if answer.kind == "mark" and picture:
            self._soon("sharpen", picture.sheet.sharpen)
        elif self.session and (another or answer.kind == "replan"):
            # After a jump, file order goes on from there.
            self._soon("plan", partial(self.session.plan, afresh=answer.kind != "accept"))
        self.answered.emit(answer)
        if answer.kind == "accept" and not answer.problem:
            self.accepted.emit()

    def _soon(self, kind: str, work: Callable[[], object]) -> None:
        def start() -> None:
            self._pending[kind] -= 1
            if not self._closed:
                self.run(work, kind)

        self._pending[kind] += 1
        QTimer.singleShot(AFTER_DRAWING_MS, start)

    def _tick(self) -> None:
        self.collect(ends=False)
        # Saving would hold up an answer, so it gives way to one, but never twice in a row.
        self._gave_way = not self._gave_way and bool(
            self._pending["mark"] or self._pending["sharpen"]
        )
        if self._gave_way:
            return
        sheet = self.sheet
        unsaved = sheet and (self._pending["paint"] or sheet.step is not sheet.history.saved)
        if self.session and unsaved and not self._pending["save"]:
            self.run(self.session.save, "save")

    def _painted(self, event: object) -> None:
        # napari sends this after a stroke, but before a fill or a polygon changes the array.
        if not self.mouse.dragging:
            self.collect()
        QTimer.singleShot(0, self.collect)

    def _end_stroke(self, touched: np.ndarray) -> None:
        mask = self.layers.mask
        self.collect(touched & (mask.data == (mask.selected_label if mask.mode == "paint" else 0)))

    def _selected(self, event: object) -> None:
        number, picture = self.layers.mask.selected_label, self.layers.picture
        if picture and number not in (0, picture.selected):
            self._act("edit", lambda sheet: setattr(sheet, "selected", number))
