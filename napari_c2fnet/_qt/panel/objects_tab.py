"""The image's objects: a list that is linked to the canvas, their classes, and what edits them."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, Qt, QTimer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTableView, QWidget

from napari_c2fnet._qt.dialogs.attributes import AttributesDialog
from napari_c2fnet._qt.dialogs.classes import ClassesDialog
from napari_c2fnet._qt.panel.attribute_fields import AttributeFields
from napari_c2fnet._qt.panel.key_button import key_button
from napari_c2fnet._qt.widgets import button, choice, listen, row, stack, table_view
from napari_c2fnet.session.events import ImageStatus
from napari_c2fnet.session.workspace import Workspace

TOOLS = (("O", "D", "J", "Y"), ("Shift+H", "Shift+L", "I"), ("8", "9", ",", "."))


class ObjectRows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.status: ImageStatus | None = None
        self.ids: list[int] = []

    def show(self, status: ImageStatus | None) -> None:
        self.status = status
        ids = sorted({*status.render.step.ids, status.render.selected}) if status else []
        if ids != self.ids:
            self.beginResetModel()
            self.ids = ids
            self.endResetModel()
        else:
            self.layoutChanged.emit()

    def rowCount(self, parent: object = None) -> int:
        return len(self.ids)

    def columnCount(self, parent: object = None) -> int:
        return 3

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        assert self.status
        number, step = self.ids[index.row()], self.status.render.step
        if role == Qt.ItemDataRole.DecorationRole and not index.column():
            return QColor(self.status.class_of(number).colour)
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        area = f"{step.areas[number]:,} px" if number in step.areas else "the next one"
        state = "hidden" if number in step.hidden else "locked" * (number in step.locked)
        return (f"{number}  {self.status.class_of(number).name}", state, area)[index.column()]


class ObjectsTab(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.rows = workspace, ObjectRows()
        self.table = table_view(self.rows, "Click an object to select it. With Ctrl, select more.")
        self.table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, 56)
        header.resizeSection(2, 92)
        self.table.selectionModel().selectionChanged.connect(self._chosen)
        self.classes = choice([], "The selected object's class.", self._set_class)
        self.edit_classes = button(
            "Classes…",
            "Add, rename, merge or remove kinds of object, such as neoplastic.",
            lambda: ClassesDialog(workspace, self).show(),
        )
        self.edit_attributes = button(
            "Attributes…",
            "Define what to note of each object or image, such as its size, or blur.",
            lambda: AttributesDialog(workspace, self).show(),
        )
        self.class_row = row(
            self.classes, self.edit_classes, self.edit_attributes, stretch=(1, 0, 0)
        )
        self.fields = AttributeFields(workspace)
        self.buttons = {key: key_button(workspace, key) for keys in TOOLS for key in keys}
        tools = (row(*(self.buttons[key] for key in keys)) for keys in TOOLS)
        layout = stack(self, *tools, self.class_row, self.fields, self.table)
        layout.setStretchFactor(self.fields, 2)
        layout.setStretchFactor(self.table, 1)
        self._showing = False
        # The canvas is drawn first.
        self._later = QTimer(self, singleShot=True, interval=20, timeout=self._show)
        events = workspace.events
        listen(self, lambda: self._later.start(), events.opened, events.image_shown)

    def _show(self) -> None:
        controller = self.workspace.controller
        status = controller.status if controller else None
        self.setEnabled(status is not None)
        self.class_row.setVisible(self.workspace.project is not None or controller is None)
        self._showing = True
        self.rows.show(status)
        if status:
            selected = status.render.selected
            if {*self._numbers()} != {*status.render.selection}:
                self._highlight(status.render.selection)
            self.classes.offer(kind.name for kind in status.classes)
            self.classes.setCurrentText(status.class_of(selected).name)
        self._showing = False
        self.fields.show_status(status)

    def _highlight(self, numbers: tuple[int, ...]) -> None:
        self.table.clearSelection()
        flags = QItemSelectionModel.SelectionFlag.Select | QItemSelectionModel.SelectionFlag.Rows
        for number in numbers:
            index = self.rows.index(self.rows.ids.index(number), 0)
            self.table.selectionModel().select(index, flags)
            self.table.scrollTo(index)

    def _numbers(self) -> list[int]:
        return [self.rows.ids[index.row()] for index in self.table.selectionModel().selectedRows()]

    def _chosen(self) -> None:
        if not self._showing and (controller := self.workspace.controller) and self._numbers():
            controller.select(*self._numbers())

    def _set_class(self, name: str) -> None:
        if controller := self.workspace.controller:
            controller.set_class(self.classes.currentIndex())
