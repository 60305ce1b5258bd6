"""A window on the project's attributes, to add and remove them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from qtpy.QtWidgets import QListWidget, QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.dialogs.questions import ask_values
from napari_c2fnet._qt.widgets import button, label, row
from napari_c2fnet.project.attributes import KINDS, kind_of
from napari_c2fnet.session.workspace import Workspace

ABOUT = "What annotators note of each object or image. To change choices, add the name again."


class AttributesDialog(ProjectDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(workspace, parent, "Attributes")
        self.list = QListWidget()
        self.add = button("Add…", "Define another attribute.", self._add)
        self.remove = button("Remove", "Stop asking for it. Labels keep its values.", self._remove)
        layout = QVBoxLayout(self)
        for part in (label(ABOUT, wrap=True), self.list, row(self.add, self.remove)):
            layout.addWidget(part)
        self._show()

    def _show(self) -> None:
        with suppress(RuntimeError):  # The window may have been closed meanwhile.
            self.list.clear()
            self._listed = self.project.attributes.all()
            self.list.addItems([each.description for each in self._listed])

    def _add(self) -> None:
        if values := ask_values(
            self,
            "Add an attribute",
            name={"value": ""},
            of={"value": "object", "label": "of each", "options": {"choices": ("object", "image")}},
            kind={"value": KINDS[0], "options": {"choices": KINDS}},
            choices={"value": "", "label": "choices, as a, b, c"},
        ):
            kind = (
                kind_of(values["choices"] + ",") if values["kind"] == "choice" else values["kind"]
            )
            self._change(partial(self.project.attributes.add, values["name"], kind, values["of"]))

    def _remove(self) -> None:
        if (at := self.list.currentRow()) >= 0:
            self._change(partial(self.project.attributes.remove, self._listed[at].name))

    def _change(self, change: Callable[[], object]) -> None:
        if controller := self.workspace.controller:
            controller.messages.clear()
            controller.run(change, self._show)
            self.workspace.refresh()
