"""A window about the open project."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QWidget

from napari_c2fnet._qt.widgets import listen
from napari_c2fnet.progress import Progress
from napari_c2fnet.session.workspace import Workspace


class ProjectDialog(QDialog):
    """It closes with the project."""

    def __init__(self, workspace: Workspace, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        assert workspace.project
        self.workspace, self.project, self._title = workspace, workspace.project, title
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        listen(
            self, lambda: workspace.project is self.project or self.close(), workspace.events.opened
        )

    def read(
        self, work: Callable[[Progress], Any], then: Callable[[Any], object], **options: Any
    ) -> None:
        """Off the main thread. Only the answer to the latest question is shown."""
        self.workspace.tasks.restart(f"{self._title} {id(self)}", work, then, **options)

    def done(self, result: int) -> None:
        self.workspace.tasks.stop(f"{self._title} {id(self)}")
        super().done(result)
