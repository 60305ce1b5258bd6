"""One sentence on the canvas, where the annotator is looking: an error, or what to do next."""

import textwrap
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QLabel

from napari_c2fnet._qt.canvas.keys import key_names
from napari_c2fnet._qt.widgets import listen
from napari_c2fnet.preferences import prefer, preferences
from napari_c2fnet.project.records import Verdict
from napari_c2fnet.session.workspace import Workspace

ERROR, ADVICE = "#b3261e", "#1f4e79"
MOST_LETTERS = 240
GUIDED = 3
"""A newcomer is told the next step on so many images."""
EDITED = "Click again until the outline is right, and then press {A}. Ctrl+Z undoes."
PROPOSED = "If the outline is right, press {A}. If not, left click adds and right click removes."
BLANK = "If there is an object, click it. If there is none, press {N}."
REVIEWING = "If the label is right, press {A}. If not, mend it first, or press {S} to send it back."


class Banner(QLabel):
    """napari's own text overlay holds the window for half a second to draw new letters."""

    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(canvas := viewer.window._qt_window.centralWidget(), wordWrap=True)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()
        canvas.installEventFilter(self)
        self._workspace = workspace
        self._done: dict[str, int] = preferences().get("guided", {})
        events = workspace.events
        events.accepted.connect(self._count)
        listen(self, self._show, workspace.messages.events.all, events.image_shown, events.opened)

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def _count(self) -> None:
        if (done := self._done.get(self._mode, 0)) < GUIDED:
            self._done[self._mode] = done + 1
            prefer("guided", self._done)
            self._show()

    @property
    def _mode(self) -> str:
        return "reviewing" if self._workspace.reviewing else "labelling"

    def _show(self) -> None:
        messages, controller = self._workspace.messages, self._workspace.controller
        review = controller and controller.status and controller.status.render.review
        if messages.prompt:
            self._say(messages.prompt, ADVICE)
        elif messages.failure and controller:
            self._say(messages.failure.splitlines()[0], ERROR)
        elif review and review.verdict is Verdict.SENT_BACK:
            assert controller
            editing = controller.editor and controller.editor.history.begun_by
            self._say(review.description + f" ({editing} has edited it.)" * bool(editing), ERROR)
        else:
            self._say(self._next_step(), ADVICE)

    def _next_step(self) -> str:
        workspace = self._workspace
        status = workspace.project and workspace.controller and workspace.controller.status
        if not status or self._done.get(self._mode, 0) >= GUIDED:
            return ""
        editor, text = status.render.editor, PROPOSED if status.render.step.ids else BLANK
        if workspace.reviewing:
            text = REVIEWING
        elif editor.prediction is None:
            return "The model is on its way. The brush (2) works already."
        elif not editor.history.untouched:
            text = EDITED
        return text.format_map(key_names())

    def _say(self, text: str, colour: str) -> None:
        text = textwrap.shorten(text, MOST_LETTERS, placeholder="…")
        if text != self.text():
            self.setStyleSheet(f"background: {colour}; color: white; padding: 5px; font-size: 11pt")
            self.setText(text)
            self.setVisible(bool(text))
            self._place()

    def _place(self) -> None:
        room = self.parentWidget().width()
        width = min(self.fontMetrics().horizontalAdvance(self.text()) + 30, room - 30)
        self.setGeometry((room - width) // 2, 8, width, self.heightForWidth(width))
        self.raise_()
