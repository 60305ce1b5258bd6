"""The project's progress, and its images with their states."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, QTimer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QLineEdit, QProgressBar, QTableView, QVBoxLayout, QWidget

from napari_c2fnet._qt.desk import AFTER_DRAWING_MS, Answer
from napari_c2fnet._qt.widgets import as_html, choice, label, row
from napari_c2fnet._qt.workspace import Workspace
from napari_c2fnet.learning.queue import Queue
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, TO_DO, Entry, State

FILTERS = {
    "All": lambda entry: True,
    "To do": lambda entry: entry.state in TO_DO,
    "Drafts": lambda entry: entry.state is State.DRAFT or entry.edited,
    "Accepted": lambda entry: entry.state is State.ACCEPTED,
    "Empty": lambda entry: entry.state is State.EMPTY,
    "Skipped": lambda entry: entry.state is State.SKIPPED,
}
MISTAKES = "Possible mistakes"
ORDERS = {"Shuffled": "shuffled", "Doubtful first": "doubtful", "File order": "files"}
DOTS = {"accepted": "#2fa56f", "empty": "#4d9de0", "draft": "#e09f3e", "skipped": "#a070d0"}


class Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.entries: dict[str, Entry] = {}
        self.names: list[str] = []
        self.places: dict[str, int] = {}

    def show(self, names: list[str]) -> None:
        self.beginResetModel()
        self.names, self.places = names, {name: place for place, name in enumerate(names)}
        self.endResetModel()

    def update(self, entry: Entry) -> None:
        self.entries[entry.name] = entry
        if (place := self.places.get(entry.name)) is not None:
            self.dataChanged.emit(self.index(place, 0), self.index(place, 1))

    def rowCount(self, parent: object = None) -> int:
        return len(self.names)

    def columnCount(self, parent: object = None) -> int:
        return 2

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        entry = self.entries[self.names[index.row()]]
        state = "edited" if entry.edited else entry.state.value
        if role == Qt.ItemDataRole.DisplayRole:
            return (entry.name, state)[index.column()]
        if role == Qt.ItemDataRole.DecorationRole and index.column():
            return QColor(DOTS.get("draft" if entry.edited else state, "#60808080"))
        return as_html(entry.name) if role == Qt.ItemDataRole.ToolTipRole else None


class ImageList(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.rows = workspace, Rows()
        self._labelled, self._suspects, self._narrowed = 0, list[str](), False
        self.count, self.bar = label(), QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(6)
        self.bar.setToolTip("The share of images that are accepted or empty.")
        self.order = choice(
            ORDERS,
            "Which image comes next. Shuffled takes the fewest clicks in all. Doubtful first "
            "shows where the model is weak. File order goes through a clip frame by frame.",
            self._set_order,
        )
        self.filter = choice(
            [*FILTERS, MISTAKES],
            "Which images are listed, and gone through. Possible mistakes are labels that the "
            "model disputes.",
            lambda _: self.reload(),
        )
        self.search = QLineEdit(placeholderText="Find by name")
        self.search.setToolTip("List only names that hold this text. Enter gives the keys back.")
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self.search.clearFocus)
        self.table = self._table()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(row(self.count, self.order, stretch=(3, 2)))
        layout.addWidget(self.bar)
        layout.addWidget(row(self.search, self.filter, stretch=(1, 1)))
        layout.addWidget(self.table, 1)
        workspace.opened.connect(self._opened)
        workspace.listed.connect(self.reload)
        workspace.answered.connect(self._update)
        self._opened()

    def reload(self) -> None:
        if project := self.workspace.project:
            suspects = self.filter.currentText() == MISTAKES

            def read(progress: Progress) -> tuple[list[Entry], list[str]]:
                return project.entries(), Queue(project).suspects() if suspects else []

            self.workspace.tasks.stop("Listing")
            self.workspace.tasks.start("Listing", read, lambda got: self._fill(*got), shown=False)

    def _table(self) -> QTableView:
        table = QTableView()
        table.setModel(self.rows)
        table.setToolTip("Click an image to open it.")
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setShowGrid(False)
        table.setWordWrap(False)
        table.setMinimumHeight(60)
        table.horizontalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(20)
        table.clicked.connect(self._go)
        return table

    def _opened(self) -> None:
        project: Project | None = self.workspace.project
        self.setEnabled(project is not None)
        self.filter.setCurrentIndex(0)
        self.search.clear()
        self._fill([], [])
        if project:
            self.order.setCurrentIndex(list(ORDERS.values()).index(Queue(project).order))
        self.reload()

    def _fill(self, entries: list[Entry], suspects: list[str]) -> None:
        self.rows.show([])
        self.rows.entries, self._suspects = {entry.name: entry for entry in entries}, suspects
        self._labelled = sum(entry.state in LABELLED for entry in entries)
        self._filter()

    def _filter(self) -> None:
        entries, text = self.rows.entries, self.search.text().casefold()
        wanted = FILTERS.get(self.filter.currentText())
        names = [n for n, entry in entries.items() if wanted(entry)] if wanted else self._suspects
        self.rows.show([name for name in names if text in name.casefold()])
        self._follow()
        self._steer()

    def _steer(self) -> None:
        """While the list is narrowed, the keys go through it and not through the queue."""
        narrowed = bool(self.search.text()) or self.filter.currentText() not in ("All", "To do")
        desk, tour = self.workspace.desk, self.rows.names
        if desk and (session := desk.session) and (narrowed or self._narrowed):
            desk.run(lambda: session.follow(tour if narrowed else None), "replan")
        self._narrowed = narrowed

    def _update(self, answer: Answer) -> None:
        for entry in answer.entries:
            if (old := self.rows.entries.get(entry.name)) and old != entry:
                self._labelled += (entry.state in LABELLED) - (old.state in LABELLED)
                self.rows.update(entry)
        if answer.kind in ("move", "accept", "chore", "replan"):
            QTimer.singleShot(2 * AFTER_DRAWING_MS, self._follow)

    def _follow(self) -> None:
        total, desk = len(self.rows.entries), self.workspace.desk
        self.count.setText(f"{self._labelled:,} of {total:,} labelled" if total else "")
        self.bar.setRange(0, total or 1)
        self.bar.setValue(self._labelled)
        place = self.rows.places.get(desk.sheet.name) if desk and desk.sheet else None
        if place is None:
            self.table.clearSelection()
        else:
            self.table.selectRow(place)

    def _go(self, index: QModelIndex) -> None:
        name = self.rows.names[index.row()]
        if desk := self.workspace.desk:
            desk.move(lambda session: session.go(name))

    def _set_order(self, title: str) -> None:
        if (desk := self.workspace.desk) and (session := desk.session):
            desk.run(lambda: session.queue.set_order(ORDERS[title]), "replan")
