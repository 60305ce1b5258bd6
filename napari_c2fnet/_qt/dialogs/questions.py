"""Small dialogs that ask for a folder, a file or a few values."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import Dialog, create_widget
from qtpy.QtWidgets import QFileDialog, QWidget


def ask_folder(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    if chosen := QFileDialog.getExistingDirectory(parent, title):
        then(Path(chosen))


def ask_file(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    if chosen := QFileDialog.getOpenFileName(parent, title)[0]:
        then(Path(chosen))


def ask_values(parent: QWidget, title: str, **fields: dict[str, Any]) -> dict[str, Any] | None:
    """A form with a magicgui widget for each field. None if it is cancelled."""
    widgets = [create_widget(name=name, **field) for name, field in fields.items()]
    form = Dialog(widgets=widgets, parent=parent)
    form.native.setWindowTitle(title)
    widgets[0].native.setFocus()
    return form.asdict() if form.exec() else None
