"""The team report in a window."""

from functools import partial

from qtpy.QtGui import QStandardItem, QStandardItemModel
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.widgets import label, table_view
from napari_c2fnet.evaluation.team_report import COLUMNS, PersonReport, team_report
from napari_c2fnet.session.workspace import Workspace

ABOUT = (
    "Sent back and Mended are shares of the person's labels that were reviewed. Overlap counts the "
    "images that someone else has labelled too, and Dice is their agreement there."
)


class TeamDialog(ProjectDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(workspace, parent, "Team report")
        self.rows = QStandardItemModel(0, len(COLUMNS))
        self.rows.setHorizontalHeaderLabels(COLUMNS)
        table = table_view(self.rows, "One row for each person.")
        table.horizontalHeader().setDefaultSectionSize(76)
        table.horizontalHeader().show()
        layout = QVBoxLayout(self)
        layout.addWidget(table)
        layout.addWidget(label(ABOUT, wrap=True))
        self.resize(800, 260)
        self.read(partial(team_report, self.project), self._show, shown=True)

    def _show(self, people: list[PersonReport]) -> None:
        for person in people:
            self.rows.appendRow([QStandardItem(cell) for cell in person.cells])
