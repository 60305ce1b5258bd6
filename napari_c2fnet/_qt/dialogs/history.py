"""A window on every saved mask of the open image, to see and restore any of them."""

from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.dialogs.comparison import ComparisonDialog, ComparisonRow
from napari_c2fnet.project.history import history, restore
from napari_c2fnet.project.records import Revision
from napari_c2fnet.session.workspace import Workspace


class HistoryDialog(ComparisonDialog):
    title = "History"
    headings = ("Now · ", "Selected · ")
    verbs = ("", "Restore this one")
    nothing = "No mask of this image has been saved yet."
    keeps_place = False

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        editor = workspace.controller.editor if workspace.controller else None
        self.name = editor.name if editor else None
        super().__init__(workspace, parent)
        if self.name:
            self.setWindowTitle(f"History of {self.name}")

    def rows(self) -> list[ComparisonRow]:
        if self.name is None or not (revisions := self.project.revisions(self.name)):
            return []
        label = self.project.label(self.name)
        return [
            ComparisonRow(
                revision.description + " · its label" * (revision == label),
                (revisions[-1], revision),
            )
            for revision in history(self.project, self.name)
        ]

    def take(self, row: ComparisonRow, revision: Revision) -> Revision:
        return restore(self.project, revision)
