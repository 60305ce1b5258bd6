"""The project's progress, and its images with their states."""

from functools import partial
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, QTimer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QLineEdit, QTableView, QWidget

from napari_c2fnet._qt.widgets import as_html, choice, label, listen, progress_bar, row, stack
from napari_c2fnet.queue.ranking import Queue
from napari_c2fnet.session.image_list import FILTERS, ImageList
from napari_c2fnet.session.workspace import Workspace

ORDERS = {"Shuffled": "shuffled", "Doubtful first": "doubtful", "File order": "files"}
DOTS = {"accepted": "#2fa56f", "empty": "#4d9de0", "skipped": "#a070d0", "unseen": "#60808080"}
UNFINISHED = "#e09f3e"


class Rows(QAbstractTableModel):
    def __init__(self, images: ImageList) -> None:
        super().__init__()
        self.images = images
        images.reset.connect(self._reset)
        images.row_changed.connect(self._update)

    def rowCount(self, parent: object = None) -> int:
        return len(self.images.names)

    def columnCount(self, parent: object = None) -> int:
        return 2

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        name = self.images.names[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return (name, self.images.states[name])[index.column()]
        if role == Qt.ItemDataRole.DecorationRole and index.column():
            return QColor(DOTS.get(self.images.states[name], UNFINISHED))
        return as_html(name) if role == Qt.ItemDataRole.ToolTipRole else None

    def _reset(self) -> None:
        self.beginResetModel()
        self.endResetModel()

    def _update(self, row: int) -> None:
        if row >= 0:
            self.dataChanged.emit(self.index(row, 0), self.index(row, 1))


class ImageTable(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.images = workspace, ImageList(workspace)
        self.rows, self.count, self.bar = Rows(self.images), label(), progress_bar()
        self.bar.setToolTip("The share of images that are accepted or empty.")
        self.order = choice(
            ORDERS,
            "Which image comes next. Shuffled takes the fewest clicks in all. Doubtful first "
            "shows where the model is weak. File order goes through a clip frame by frame.",
            self._set_order,
        )
        self.filter = choice(
            FILTERS,
            "Which images are listed, and gone through. Possible mistakes are labels that the "
            "model disagrees with.",
            self._narrow,
        )
        self.search = QLineEdit(placeholderText="Find by name")
        self.search.setToolTip("List only names that hold this text. Enter gives the keys back.")
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.search.textChanged.connect(self._narrow)
        self.search.returnPressed.connect(self.search.clearFocus)
        self.table = self._table()
        head = row(self.count, self.order, stretch=(3, 2))
        stack(self, head, self.bar, row(self.search, self.filter, stretch=(1, 1)), self.table)
        # Moving the selection waits until the image is drawn.
        self._later = QTimer(self, singleShot=True, interval=20, timeout=self._follow)
        self._name = ""
        listen(self, self._opened, workspace.events.opened)
        listen(self, self._moved, workspace.events.image_shown)
        listen(self, self._follow, self.images.reset)
        listen(self, lambda: self._later.start(), self.images.row_changed)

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
        project = self.workspace.project
        self.setEnabled(project is not None)
        if project:
            self.order.setCurrentIndex(list(ORDERS.values()).index(Queue(project).order))
        self.filter.setCurrentIndex(0)
        self.search.clear()
        self.images.open()

    def _narrow(self, _: str) -> None:
        self.images.filter, self.images.search = self.filter.currentText(), self.search.text()
        self.images.reload()

    def _moved(self) -> None:
        editor = self.workspace.controller and self.workspace.controller.editor
        if editor and editor.name != self._name:
            self._name = editor.name
            self._later.start()

    def _follow(self) -> None:
        labelled, total = self.images.labelled, len(self.images.states)
        self.count.setText(f"{labelled:,} of {total:,} labelled" if total else "")
        self.bar.setRange(0, total or 1)
        self.bar.setValue(labelled)
        if self._name in self.images.rows:
            self.table.selectRow(self.images.rows[self._name])
        else:
            self.table.clearSelection()

    def _go(self, index: QModelIndex) -> None:
        name = self.images.names[index.row()]
        if controller := self.workspace.controller:
            controller.move(lambda session: session.go(name))
            controller.run(lambda: None, self._follow)  # It may have been impossible to open.

    def _set_order(self, title: str) -> None:
        if (controller := self.workspace.controller) and (project := self.workspace.project):
            controller.replan(partial(Queue(project).set_order, ORDERS[title]))
