"""A window on the project's classes, to add, rename, merge and remove them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from qtpy.QtWidgets import QListWidget, QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.dialogs.questions import ask_values
from napari_c2fnet._qt.widgets import button, label, row
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.workspace import Workspace


class ClassesDialog(ProjectDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(workspace, parent, "Classes")
        self.list, classes = QListWidget(), self.project.classes
        self.list.setToolTip(
            "A new object gets the first class, unless the model suggests another."
        )
        self.buttons = {
            text: button(text, tooltip, action)
            for text, tooltip, action in [
                ("Add…", "Name another kind of object.", self._add),
                ("Rename…", "Rename it in every label.", self._rename),
                ("Merge…", "Give its objects another class, and remove it.", self._merge),
                ("Remove", 'Its objects stay, with the class "object".',
                 lambda: self._change(partial(classes.remove, self._selected()))),
                ("Undo", "Take back the last renaming, merging or removal.",
                 lambda: self._change(classes.undo)),
            ]
        }  # fmt: skip
        layout = QVBoxLayout(self)
        layout.addWidget(label("A change here applies to all labels of the project.", wrap=True))
        layout.addWidget(self.list)
        layout.addWidget(row(*self.buttons.values()))
        self._show()

    def _show(self) -> None:
        if self.workspace.project is self.project:
            self.list.clear()
            self.list.addItems(self.project.classes.names())
            self.list.setCurrentRow(0)

    def _selected(self) -> str:
        return self.list.currentItem().text()

    def _add(self) -> None:
        if values := ask_values(self, "Add a class", name={"value": ""}):
            self._change(partial(self.project.classes.add, values["name"].strip()))

    def _rename(self) -> None:
        if values := ask_values(self, "Rename", name={"value": (old := self._selected())}):
            self._change(partial(self.project.classes.rename, old, values["name"].strip()))

    def _merge(self) -> None:
        names = self.project.classes.names()
        into = {"value": names[0], "options": {"choices": names}}
        if values := ask_values(self, f"Merge {self._selected()}", into=into):
            self._change(partial(self.project.classes.merge, self._selected(), values["into"]))

    def _change(self, change: Callable[[], object]) -> None:
        if (controller := self.workspace.controller) and isinstance(controller.session, Session):
            controller.save()
            controller.run(partial(controller.session.change_classes, change), self._changed)

    def _changed(self) -> None:
        with suppress(RuntimeError):  # The window may have been closed meanwhile.
            self._show()
