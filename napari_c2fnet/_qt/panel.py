"""The dock widget. Its parts stand in the order of the work: open, correct, learn, export."""

import atexit
from typing import Any

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QFrame, QSizePolicy, QVBoxLayout, QWidget

from napari_c2fnet._qt.coach import Coach
from napari_c2fnet._qt.editing import Editing
from napari_c2fnet._qt.exporting import Exporting
from napari_c2fnet._qt.image_list import ImageList
from napari_c2fnet._qt.messages import Messages
from napari_c2fnet._qt.opening import Opening
from napari_c2fnet._qt.tasks import TaskList
from napari_c2fnet._qt.widgets import confirmed
from napari_c2fnet._qt.workspace import Workspace


class Panel(QWidget):
    def __init__(self, viewer: "napari.viewer.Viewer") -> None:  # type: ignore[name-defined]  # noqa: F821
        super().__init__()
        # napari's proxy wraps each layer anew, and we tell layers apart by identity.
        self.workspace = workspace = Workspace(getattr(viewer, "__wrapped__", viewer))
        self.opening, self.editing = Opening(workspace), Editing(workspace)
        self.images, self.coach = ImageList(workspace), Coach(workspace)
        self.exporting, self.messages = Exporting(workspace), Messages(workspace)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.setSpacing(5)
        for part in (self.opening, _rule(), self.editing, _rule(), self.images, _rule()):
            layout.addWidget(part, int(part is self.images))
        # What comes and goes takes its room from the list, so that no button moves.
        for part in (self.messages, TaskList(workspace.tasks), self.coach, self.exporting):
            layout.addWidget(part)
        self.setMinimumWidth(300)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.destroyed.connect(lambda: workspace.close())
        atexit.register(workspace.close)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self.window().installEventFilter(self)
        elif event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.workspace.close()  # napari has closed the dock, and keeps the widget alive.
        return super().event(event)

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        """Saves before the window closes, and keeps it open if that fails."""
        desk = self.workspace.desk
        problem = event.type() == QEvent.Type.Close and desk and desk.flush()
        if problem and event.spontaneous():
            question = f"This image's edits are not saved. {problem}\n\nClose and lose them?"
            if not confirmed(self, "Not saved", question):
                event.ignore()
                return True
        return False


def _rule() -> QFrame:
    line = QFrame()
    line.setFixedHeight(1)
    line.setStyleSheet("background: rgba(128, 128, 128, 90)")
    return line
