"""A button that does what a key does."""

from qtpy.QtWidgets import QApplication, QPushButton

from napari_c2fnet._qt.canvas.keys import key_names, keys_for
from napari_c2fnet._qt.widgets import as_html, button, listen
from napari_c2fnet.session.workspace import Workspace


def key_button(workspace: Workspace, default: str, *, shows_key: bool = False) -> QPushButton:
    def press() -> None:
        if typing := QApplication.focusWidget():
            typing.clearFocus()  # What has been typed there is entered first.
        if controller := workspace.controller:
            keys_for(workspace.reviewing)[default].run(controller, controller.canvas)

    def show() -> None:
        key, name = keys_for(workspace.reviewing)[default], key_names()[default]
        control.setText(f"{key.title} ({name})" if shows_key else key.title)
        control.setToolTip(as_html(f"{key.tooltip} Key: {name}"))

    control, events = button("", "", press), workspace.events
    listen(control, show, events.opened, events.mode_changed, events.keys_changed)
    return control
