"""The latest news, the latest failure, which news never displaces, and why there is no model."""

from typing import Any

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_c2fnet._qt.desk import Answer
from napari_c2fnet._qt.widgets import as_html, button, label
from napari_c2fnet._qt.workspace import LOADING, Workspace
from napari_c2fnet.notices import Listener, log

LINES = 2
"""The rest of a long list of problems is in the tooltip."""
END = "Nothing is left to do. Export the labels, or open a skipped image."
END_OF_LIST = "That was the last in the list. Show All, with no search, to go on with the rest."
ADVICE = {
    "run `c2fnet check`": "choose More ▸ Check and repair",
    "run `c2fnet check --images FOLDER`": "choose More ▸ Find moved images…",
}


class Messages(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.news, self.failure = label(wrap=True), label(wrap=True)
        self.no_model = label(wrap=True)
        self.retry = button("Try again", "Load the model. A download goes on where it stopped.")
        self.retry.clicked.connect(lambda: workspace.load_model())
        for control in (self.failure, self.no_model):
            control.setStyleSheet("border-left: 3px solid #e5484d; padding: 2px")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in (self.news, self.failure, self.no_model, self.retry):
            layout.addWidget(part)
        self._unsaved = False
        self.clear()
        self.say("Open a folder of images to begin.", False)
        workspace.said.connect(self.say)
        workspace.opened.connect(self.clear)
        workspace.answered.connect(self._answered)
        self._show_no_model("")
        workspace.not_loaded.connect(self._show_no_model)
        workspace.tasks.started.connect(self._started)
        log.addHandler(listener := Listener(workspace.warned.emit))
        self.destroyed.connect(lambda: log.removeHandler(listener))

    def text(self) -> str:
        return "\n".join(x.text() for x in (self.news, self.failure, self.no_model) if x.text())

    def say(self, text: str, failed: bool) -> None:
        _fill(self.failure if failed else self.news, text)

    def clear(self) -> None:
        _fill(self.news, "")
        _fill(self.failure, "")

    def _show_no_model(self, why: str) -> None:
        _fill(self.no_model, why and f"There is no model, but the brush (2) works. {why}")
        self.retry.setVisible(bool(why))

    def _started(self, title: str, task: object) -> None:
        if title == LOADING:
            self._show_no_model("")

    def _answered(self, answer: Answer) -> None:
        saved_at_last = answer.kind == "save" and self._unsaved
        if answer.kind == "save":
            self._unsaved = bool(answer.problem)
        if answer.kind in ("accept", "move", "mark") or saved_at_last:
            self.clear()
        if answer.problem:
            self.say(answer.problem, True)
        elif answer.kind == "accept" and len({entry.name for entry in answer.entries}) == 1:
            self.say(END_OF_LIST if answer.touring else END, False)


def _fill(control: Any, text: str) -> None:
    for command, menu in ADVICE.items():
        text = text.replace(command, menu)
    lines = text.splitlines()
    control.setToolTip(as_html("\n".join(lines[:40])))
    if len(lines) > LINES + 1:
        lines[LINES:] = [f"…and {len(lines) - LINES:,} more (point here)"]
    control.setText("\n".join(lines))
    control.setVisible(bool(text))
