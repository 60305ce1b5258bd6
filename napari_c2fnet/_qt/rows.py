"""A row of buttons whose work is on files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import Dialog, create_widget
from qtpy.QtWidgets import QFileDialog, QHBoxLayout, QWidget

from napari_c2fnet._qt.workspace import Workspace
from napari_c2fnet.progress import Progress


class Row(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.controls = QHBoxLayout(self)
        self.controls.setContentsMargins(0, 0, 0, 0)
        self.controls.setSpacing(4)

    def ask_folder(self, title: str, then: Callable[[Path], object]) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, title):
            then(Path(chosen))

    def ask_file(self, title: str, then: Callable[[Path], object]) -> None:
        if chosen := QFileDialog.getOpenFileName(self, title)[0]:
            then(Path(chosen))

    def ask_values(self, title: str, **fields: dict[str, Any]) -> dict[str, Any] | None:
        """A form with a magicgui widget for each field. None if it is cancelled."""
        widgets = [create_widget(name=name, **field) for name, field in fields.items()]
        form = Dialog(widgets=widgets, parent=self)
        form.native.setWindowTitle(title)
        widgets[0].native.setFocus()
        return form.asdict() if form.exec() else None

    def work_on_project(
        self, title: str, work: Callable[..., Any], then: Callable[[Any], object] | None = None
    ) -> None:
        """`work(project, progress=...)` returns something with a `summary` and `problems`."""
        workspace = self.workspace
        if not (project := workspace.project):
            workspace.complain("Open a folder of images first.")
            return

        def finish(result: Any) -> None:
            workspace.report(result.summary, result.problems)
            if then:
                then(result)

        saved = workspace.desk and workspace.desk.save()

        def start(progress: Progress) -> Any:
            if saved:
                saved.result()
            return work(project, progress=progress)

        workspace.tasks.start(title, start, finish, regardless=workspace.refresh)
