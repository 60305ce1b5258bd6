"""The part of the panel about the image on screen: what it is, and the keys as buttons."""

from functools import partial

from qtpy.QtWidgets import QLabel, QWidget

from napari_c2fnet._qt.canvas.keys import KEYS, Key
from napari_c2fnet._qt.widgets import as_html, button, choice, label, listen, row, stack
from napari_c2fnet.session.workspace import Workspace

MOUSE = (
    "<b>Left click</b> adds · <b>right click</b> removes<br>"
    "<b>Drag</b> scribbles · <b>Shift+drag</b> boxes<br>"
    "<b>2</b> brush · <b>1</b> eraser · <b>Ctrl+Z</b> undoes"
)


class EditBar(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.name, self.about = label(), label()
        self.name.setStyleSheet("font-weight: bold")
        self.buttons = keys = {
            letter: button(f"{key.title} ({letter})", key.tooltip, partial(self._press, key))
            for letter, key in KEYS.items()
        }
        keys["A"].setStyleSheet(
            "QPushButton:enabled { background: #17794f; color: white; font-weight: bold }"
            "QPushButton:enabled:hover { background: #1d9360 }"
        )
        self.classes = choice([], "The selected object's class (K).", self._set_class)
        self.class_row = row(keys["K"], self.classes, stretch=(1, 2))
        mouse = QLabel(MOUSE)
        mouse.setToolTip("The wheel zooms, and Space + drag moves. Ctrl+Shift+Z redoes.")
        tools = (
            row(keys["C"], keys["H"], keys["R"]),
            row(keys["T"], keys["G"]),
            row(keys["U"], keys["O"]),
        )
        self.moves = row(keys["A"], keys["N"]), row(keys["Q"], keys["S"], keys["W"])
        stack(self, self.name, self.about, mouse, *tools, self.class_row, *self.moves)
        listen(self, self._show, workspace.events.opened, workspace.events.image_shown)

    def _press(self, key: Key) -> None:
        if controller := self.workspace.controller:
            key.run(controller, controller.canvas)

    def _set_class(self, name: str) -> None:
        if controller := self.workspace.controller:
            controller.edit(lambda editor: editor.set_class(name))

    def _show(self) -> None:
        controller = self.workspace.controller
        status = controller.status if controller else None
        self.setEnabled(status is not None)
        for part in self.moves:
            part.setVisible(self.workspace.project is not None or controller is None)
        self.name.setText(status.render.editor.name if status else "No image is open")
        self.about.setText(about := status.description if status else "")
        self.about.setToolTip(as_html(about))
        names = [kind.name for kind in status.classes] if status else []
        self.class_row.setVisible(len(names) > 1)
        if names != [self.classes.itemText(i) for i in range(self.classes.count())]:
            self.classes.clear()
            self.classes.addItems(names)
        if status:
            render = status.render
            self.classes.setCurrentText(render.step.classes.get(render.selected, names[0]))
