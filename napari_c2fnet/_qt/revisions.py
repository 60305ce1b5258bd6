"""A window on every saved mask of the open image, to see and restore any of them."""

from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.comparison import Comparison, Row
from napari_c2fnet._qt.workspace import Workspace
from napari_c2fnet.project.records import Revision
from napari_c2fnet.project.revisions import history, restore


class Revisions(Comparison):
    title = "History"
    headings = ("Now · ", "Selected · ")
    verbs = ("", "Restore this one")
    nothing = "No mask of this image has been saved yet."
    keeps_place = False

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        sheet = workspace.desk.sheet if workspace.desk else None
        self.name = sheet.name if sheet else None
        super().__init__(workspace, parent)
        if self.name:
            self.setWindowTitle(f"History of {self.name}")

    def rows(self) -> list[Row]:
        if self.name is None or not (revisions := self.project.revisions(self.name)):
            return []
        label = self.project.label(self.name)
        return [
            Row(revision.story + " · its label" * (revision == label), (revisions[-1], revision))
            for revision in history(self.project, self.name)
        ]

    def take(self, row: Row, revision: Revision) -> Revision:
        return restore(self.project, revision)
