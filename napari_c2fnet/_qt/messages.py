"""The latest news, and the latest failure, which news never displaces."""

from typing import Any

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_c2fnet._qt.desk import Answer
from napari_c2fnet._qt.widgets import as_html, label
from napari_c2fnet._qt.workspace import Workspace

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
        self.failure.setStyleSheet("border-left: 3px solid #e5484d; padding: 2px")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.news)
        layout.addWidget(self.failure)
        self._unsaved = False
        self.clear()
        self.say("Open a folder of images to begin.", False)
        workspace.said.connect(self.say)
        workspace.opened.connect(self.clear)
        workspace.answered.connect(self._answered)

    def text(self) -> str:
        return f"{self.news.text()}\n{self.failure.text()}".strip()

    def say(self, text: str, failed: bool) -> None:
        for command, menu in ADVICE.items():
            text = text.replace(command, menu)
        _fill(self.failure if failed else self.news, text)

    def clear(self) -> None:
        _fill(self.news, "")
        _fill(self.failure, "")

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
    lines = text.splitlines()
    control.setToolTip(as_html("\n".join(lines[:40])))
    if len(lines) > LINES + 1:
        lines[LINES:] = [f"…and {len(lines) - LINES:,} more (point here)"]
    control.setText("\n".join(lines))
    control.setVisible(bool(text))
