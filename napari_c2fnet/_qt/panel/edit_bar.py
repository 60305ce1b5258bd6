"""The part of the panel about the image on screen: what it is, and what to do with it."""

from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.panel.key_button import key_button
from napari_c2fnet._qt.widgets import as_html, label, listen, row, stack
from napari_c2fnet.session.workspace import Workspace


class EditBar(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.name, self.about = label(), label()
        self.name.setStyleSheet("font-weight: bold")
        self.buttons = keys = {key: key_button(workspace, key, shows_key=True) for key in "ANQSW"}
        keys["A"].setStyleSheet(
            "QPushButton:enabled { background: #17794f; color: white; font-weight: bold }"
            "QPushButton:enabled:hover { background: #1d9360 }"
        )
        tools = row(*(key_button(workspace, key) for key in "CRTG"))
        self.moves = row(keys["A"], keys["N"]), row(keys["Q"], keys["S"], keys["W"])
        stack(self, self.name, self.about, *self.moves, tools)
        listen(self, self._show, workspace.events.opened, workspace.events.image_shown)

    def _show(self) -> None:
        controller = self.workspace.controller
        status = controller.status if controller else None
        self.setEnabled(status is not None)
        for part in self.moves:
            part.setVisible(self.workspace.project is not None or controller is None)
        self.name.setText(status.render.editor.name if status else "No image is open")
        self.about.setText(about := status.description if status else "")
        self.about.setToolTip(as_html(about))
