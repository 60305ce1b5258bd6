"""A field for each attribute of the selected object, and of the image."""

from functools import partial

from qtpy.QtWidgets import QComboBox, QFormLayout, QFrame, QLineEdit, QScrollArea, QWidget

from napari_c2fnet._qt.widgets import as_html, choice, label, line_edit
from napari_c2fnet.project.attributes import Attribute
from napari_c2fnet.project.records import IMAGE
from napari_c2fnet.session.events import ImageStatus
from napari_c2fnet.session.workspace import Workspace

ROWS, ROW_PIXELS = 3, 26
"""More fields than this are scrolled."""


class AttributeFields(QScrollArea):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(widgetResizable=True, frameShape=QFrame.Shape.NoFrame, visible=False)
        self.workspace = workspace
        self.fields: dict[Attribute, QComboBox | QLineEdit] = {}
        self._status: ImageStatus | None = None

    def show_status(self, status: ImageStatus | None) -> None:
        if _subject(status) != _subject(self._status):
            for attribute in self.fields:  # What is half typed belongs to the one that is left.
                self._typed(attribute)
        self._status, attributes = status, status.attributes if status else []
        if attributes != list(self.fields):
            self._lay_out(attributes)
        for attribute, field in self.fields.items():
            assert status
            values = status.render.step.attributes.get(_owner(attribute, status), {})
            text = str(values.get(attribute.name, ""))
            if isinstance(field, QComboBox):
                field.setCurrentIndex(field.findText(text))
            elif not field.isModified():
                field.setText(text)

    def _lay_out(self, attributes: list[Attribute]) -> None:
        self.fields, form = {}, QFormLayout(holder := QWidget())
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(2)
        for attribute in attributes:
            tooltip, enter = as_html(attribute.description), partial(self._enter, attribute)
            if attribute.choices:
                field = choice(["", *attribute.choices], tooltip, enter)
            else:
                field = line_edit(attribute.kind, tooltip)
                field.editingFinished.connect(partial(self._typed, attribute))
            title = label(attribute.name + " (image)" * (attribute.of == "image"))
            title.setFixedWidth(110)
            form.addRow(title, field)
            self.fields[attribute] = field
        self.setWidget(holder)
        self.setFixedHeight(min(len(attributes), ROWS) * ROW_PIXELS)
        self.setVisible(bool(attributes))

    def _typed(self, attribute: Attribute) -> None:
        if isinstance(field := self.fields.get(attribute), QLineEdit) and field.isModified():
            field.setModified(False)
            self._enter(attribute, field.text())

    def _enter(self, attribute: Attribute, text: str) -> None:
        if (controller := self.workspace.controller) and (status := self._status):
            number = _owner(attribute, status)
            controller.set_attribute(status.render.editor, attribute, number, text)


def _subject(status: ImageStatus | None) -> object:
    return status and (status.render.editor, status.render.selected)


def _owner(attribute: Attribute, status: ImageStatus) -> int:
    return IMAGE if attribute.of == "image" else status.render.selected
