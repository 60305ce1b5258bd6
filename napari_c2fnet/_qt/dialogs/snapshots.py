"""A window on the project's snapshots, to take one and to see what has changed."""

from functools import partial

from qtpy.QtWidgets import QListWidget, QPlainTextEdit, QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.widgets import button, label, line_edit, row
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.snapshots import (
    Changes,
    SnapshotInfo,
    compare_snapshots,
    list_snapshots,
    take_snapshot,
)
from napari_c2fnet.session.workspace import Workspace

ABOUT = "Select one to see what has changed since. Select two, with Ctrl, to compare them."
LINES = 1000


class SnapshotsDialog(ProjectDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(workspace, parent, "Snapshots")
        self.name = line_edit("A name, such as paper-2027", "It cannot be changed later.")
        self.take = button("Take snapshot", "Name the labels as they are now.", self._take)
        self.list, self.text = QListWidget(), QPlainTextEdit(readOnly=True)
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.itemSelectionChanged.connect(self._compare)
        self._listed: list[SnapshotInfo] = []
        layout = QVBoxLayout(self)
        for part in (row(self.name, self.take), self.list, label(ABOUT, wrap=True), self.text):
            layout.addWidget(part)
        self.resize(520, 440)
        self.read(
            lambda _: list_snapshots(self.project), self._show, on_error=self.text.setPlainText
        )

    def _take(self) -> None:
        assert self.workspace.controller
        saved, name = self.workspace.controller.save(), self.name.text()

        def take(progress: Progress) -> list[SnapshotInfo]:
            saved.result()
            take_snapshot(self.project, name)
            return list_snapshots(self.project)

        self.read(take, self._show, on_error=self.text.setPlainText, shown=True)

    def _show(self, snapshots: list[SnapshotInfo]) -> None:
        self.list.clear()
        self.text.clear()
        self._listed = snapshots
        self.list.addItems([info.description for info in snapshots])
        self.workspace.events.snapshots_changed.emit()

    def _compare(self) -> None:
        if rows := sorted(index.row() for index in self.list.selectedIndexes()):
            old, new = self._listed[rows[0]].name, self._listed[rows[-1]].name if rows[1:] else None
            work = partial(compare_snapshots, self.project, old, new)
            self.read(work, self._show_changes, on_error=self.text.setPlainText)

    def _show_changes(self, changes: Changes) -> None:
        lines = [f"{name}: {', '.join(what)}" for name, what in changes.images.items()]
        more = [f"…and {len(lines) - LINES:,} more"] * (len(lines) > LINES)
        self.text.setPlainText("\n".join([changes.summary, *lines[:LINES], *more]))
