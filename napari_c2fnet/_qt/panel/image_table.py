"""The project's images, with small pictures and their states."""

from functools import partial
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, QTimer
from qtpy.QtGui import QColor, QPainter, QPixmap
from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.dialogs.label_sheet import LabelSheet
from napari_c2fnet._qt.widgets import (
    as_html,
    button,
    choice,
    label,
    line_edit,
    listen,
    pixmap,
    row,
    stack,
    table_view,
)
from napari_c2fnet.queue.ranking import Queue
from napari_c2fnet.session.image_list import FILTERS, ImageList
from napari_c2fnet.session.thumbnails import LabelThumbnail, label_thumbnails
from napari_c2fnet.session.workspace import Workspace

ORDERS = {"Shuffled": "shuffled", "Doubtful first": "doubtful", "File order": "files"}
DOTS = {
    "accepted": "#2fa56f", "empty": "#4d9de0", "skipped": "#a070d0", "unseen": "#60808080",
    "approved": "#0b6b43", "sent back": "#e5484d",
}  # fmt: skip
UNFINISHED = "#e09f3e"
SIZE = (40, 54)
KEPT = 300
SEARCH = "A part of a name, or conditions such as author=ann; size>5. Enter gives the keys back."


class Rows(QAbstractTableModel):
    """A picture is drawn, off the main thread, when its row first comes on screen."""

    def __init__(self, workspace: Workspace, images: ImageList) -> None:
        super().__init__()
        self.workspace, self.images = workspace, images
        self.pictures: dict[str, QPixmap] = {}
        self._wanted: dict[str, None] = {}
        self._later = QTimer(self, singleShot=True, interval=60, timeout=self._draw)
        images.reset.connect(self._reset)
        images.row_changed.connect(self._update)

    def rowCount(self, parent: object = None) -> int:
        return len(self.images.listing.names)

    def columnCount(self, parent: object = None) -> int:
        return 2

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        name = self.images.listing.names[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return (name, str(self.images.listing.status(name)))[index.column()]
        if role == Qt.ItemDataRole.DecorationRole and index.column():
            return QColor(DOTS.get(self.images.listing.status(name), UNFINISHED))
        if role == Qt.ItemDataRole.DecorationRole:
            if name not in self.pictures:
                self._wanted[name] = None
                self._later.start()
            return self.pictures.get(name) or _framed(None)
        return as_html(name) if role == Qt.ItemDataRole.ToolTipRole else None

    def _draw(self) -> None:
        names, self._wanted = list(self._wanted)[-24:], {}
        if project := self.workspace.project:
            work = partial(label_thumbnails, project, names, (2 * SIZE[0], 2 * SIZE[1]))
            self.workspace.tasks.restart("Thumbnails", work, partial(self._drawn, names))

    def _drawn(self, names: list[str], made: list[LabelThumbnail]) -> None:
        new = {name: _framed(None) for name in names} | {x.name: _framed(x) for x in made}
        self.pictures = dict([*(self.pictures | new).items()][-KEPT:])
        self.layoutChanged.emit()

    def _reset(self) -> None:
        self.beginResetModel()
        self.pictures = {}
        self.endResetModel()

    def _update(self, row: int) -> None:
        if row >= 0:
            self.pictures.pop(self.images.listing.names[row], None)
            self.dataChanged.emit(self.index(row, 0), self.index(row, 1))


def _framed(thumbnail: LabelThumbnail | None) -> QPixmap:
    """All have one size, with enough pixels for a screen of high density."""
    frame = QPixmap(2 * SIZE[1], 2 * SIZE[0])
    frame.fill(QColor(128, 128, 128, 40))
    if thumbnail:
        picture = pixmap(thumbnail.pixels)
        with QPainter(frame) as painter:
            painter.drawPixmap(frame.rect().center() - picture.rect().center(), picture)
    frame.setDevicePixelRatio(2)
    return frame


class ImageTable(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.images = workspace, ImageList(workspace)
        self.rows, self.problem = Rows(workspace, self.images), label(wrap=True)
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
        self.search = line_edit("Find", as_html(SEARCH))
        self.search.textChanged.connect(self._narrow)
        self.sheet = button(
            "Sheet…",
            "See the listed images a page at a time. A reviewer can approve a whole page.",
            lambda: LabelSheet(
                workspace, self, self.images.listing.still_listed(self.images.filter)
            ).show(),
        )
        self.table = table_view(self.rows, "Click an image to open it.")
        self.table.verticalHeader().setDefaultSectionSize(SIZE[0] + 2)
        self.table.clicked.connect(self._go)
        top, bottom = row(self.search, self.filter, stretch=(1, 1)), row(self.order, self.sheet)
        stack(self, top, self.problem, self.table, bottom)
        # Moving the selection waits until the image is drawn.
        self._later = QTimer(self, singleShot=True, interval=20, timeout=self._follow)
        self._name = ""
        listen(self, self._opened, workspace.events.opened)
        listen(self, self._moved, workspace.events.image_shown)
        listen(self, self._listed, self.images.reset)

    def _opened(self) -> None:
        project = self.workspace.project
        self.setEnabled(project is not None)
        if project:
            self.order.setCurrentIndex(list(ORDERS.values()).index(Queue(project).order))
        self.images.open()

    def _listed(self) -> None:
        images = self.images
        self.filter.offer([*FILTERS, *images.listing.conditions, images.filter])
        self.filter.setCurrentText(images.filter)
        if self.search.text() != images.search:
            self.search.setText(images.search)
        self.problem.setText(images.listing.problem)
        self.problem.setVisible(bool(images.listing.problem))
        self._follow()

    def _narrow(self, _: str) -> None:
        self.images.filter, self.images.search = self.filter.currentText(), self.search.text()
        self.images.reload()

    def _moved(self) -> None:
        editor = self.workspace.controller and self.workspace.controller.editor
        if editor and editor.name != self._name:
            self._name = editor.name
            self._later.start()

    def _follow(self) -> None:
        if self._name in (rows := self.images.listing.rows):
            self.table.selectRow(rows[self._name])
        else:
            self.table.clearSelection()

    def _go(self, index: QModelIndex) -> None:
        name = self.images.listing.names[index.row()]
        if controller := self.workspace.controller:
            controller.move(lambda session: session.go(name))
            controller.run(lambda: None, self._follow)  # It may have been impossible to open.

    def _set_order(self, title: str) -> None:
        if (controller := self.workspace.controller) and (project := self.workspace.project):
            controller.replan(partial(Queue(project).set_order, ORDERS[title]))
