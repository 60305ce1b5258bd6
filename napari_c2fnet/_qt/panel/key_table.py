"""The keys of the present mode, which a click on one changes."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QStandardItem, QStandardItemModel
from qtpy.QtWidgets import QDialog, QKeySequenceEdit, QLabel, QMenu, QVBoxLayout, QWidget

from napari_c2fnet._qt.canvas.bindings import change_key
from napari_c2fnet._qt.canvas.keys import CLASS_KEYS, key_names, keys_for
from napari_c2fnet._qt.widgets import button, label, listen, stack, table_view
from napari_c2fnet.session.workspace import Workspace

MOUSE = (
    "<b>Left click</b> adds · <b>right click</b> removes<br>"
    "<b>Drag</b> scribbles · <b>Shift+drag</b> boxes<br>"
    "<b>Wheel</b> zooms · <b>Space+drag</b> moves<br>"
    "<b>2</b> brush · <b>1</b> eraser · <b>Ctrl+Z</b> undoes"
)


class KeyTable(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.rows = workspace, QStandardItemModel(0, 2)
        self._listed: list[tuple[str, str, str, str]] = []
        self.table = table_view(self.rows, "Click a row to change its key.")
        self.table.clicked.connect(lambda index: self._ask(*self._listed[index.row()][:2]))
        stack(self, QLabel(MOUSE), label("Click a row to change its key."), self.table)
        events = workspace.events
        listen(self, self._show, events.image_shown, events.mode_changed, events.keys_changed)

    def change(self, default: str, name: str) -> None:
        actions = (x for menu in self.window().findChildren(QMenu) for x in menu.actions())
        menus = {key.toString() for x in actions for key in x.shortcuts()}
        self.workspace.messages.clear()
        self.workspace.messages.trying(change_key, default, name, menus)
        self.workspace.events.keys_changed.emit()

    def showEvent(self, event: object) -> None:
        self._show()

    def _show(self) -> None:
        if not self.isVisible():
            return
        controller, names = self.workspace.controller, key_names()
        classes = controller.status.classes if controller and controller.status else []
        titles = {
            key: f"Class: {kind.name}" for key, kind in zip(CLASS_KEYS, classes, strict=False)
        }
        listed = [
            (default, titles.get(default, key.title), names[default], key.tooltip)
            for default, key in keys_for(self.workspace.reviewing).items()
            if default in titles or default not in CLASS_KEYS
        ]
        if listed != self._listed:
            self._listed = listed
            self.rows.setRowCount(0)
            for _, title, name, tooltip in listed:
                self.rows.appendRow(cells := [QStandardItem(title), QStandardItem(name)])
                cells[0].setToolTip(tooltip)

    def _ask(self, default: str, title: str) -> None:
        dialog = QDialog(self, windowTitle="Change a key")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        def choose(name: str) -> None:
            dialog.close()
            self.change(default, name)

        edit = QKeySequenceEdit()
        edit.keySequenceChanged.connect(lambda keys: choose(keys.toString()))
        usual = button(f"Use the default, {default}", "Undo any change.", lambda: choose(""))
        layout = QVBoxLayout(dialog)
        for part in (label(f"Press the new key for {title}.", wrap=True), edit, usual):
            layout.addWidget(part)
        dialog.open()
        edit.setFocus()
