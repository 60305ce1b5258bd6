"""A field for each attribute of the selected object, and of the image."""

from functools import partial
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFormLayout, QFrame, QLineEdit, QScrollArea, QWidget

from napari_c2fnet._qt.widgets import Choice, as_html, choice, label, line_edit
from napari_c2fnet.errors import LabelError
from napari_c2fnet.project.attributes import Attribute
from napari_c2fnet.project.records import IMAGE
from napari_c2fnet.session.events import ImageStatus
from napari_c2fnet.session.workspace import Workspace

ROW_PIXELS = 26


class AttributeFields(QScrollArea):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(widgetResizable=True, frameShape=QFrame.Shape.NoFrame, visible=False)
        self.workspace = workspace
        self.fields: dict[Attribute, Choice | QLineEdit] = {}
        self._status: ImageStatus | None = None

    def show_status(self, status: ImageStatus | None) -> None:
        if _subject(status) != _subject(self._status):
            for attribute, field in self.fields.items():
                self._typed(attribute)  # What is half typed belongs to the one that is left.
                field.setProperty("modified", False)
            if controller := self.workspace.controller:
                controller.mistyped.clear()
        self._status, attributes = status, status.attributes if status else []
        if attributes != list(self.fields):
            self._lay_out(attributes)
        for attribute, field in self.fields.items():
            assert status
            values = status.render.step.attributes.get(_owners(attribute, status)[-1], {})
            text = str(values.get(attribute.name, ""))
            if isinstance(field, Choice):
                field.offer(["", *attribute.choices, text])  # Even a choice that was removed.
                field.setCurrentIndex(field.findText(text))
            elif not field.isModified():
                field.setText(text)

    def focusNextPrevChild(self, forward: bool) -> bool:
        if fields := list(self.fields.values()):
            at = next((i for i, field in enumerate(fields) if field.hasFocus()), 0)
            following = fields[(at + (1 if forward else -1)) % len(fields)]
            following.setFocus(Qt.FocusReason.TabFocusReason)
            self.ensureWidgetVisible(following)
        return True

    def keyPressEvent(self, event: Any) -> None:
        """No key goes on to the canvas while a field has them. Enter gives them back."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape):
            for field in self.fields.values():
                field.clearFocus()

    def _lay_out(self, attributes: list[Attribute]) -> None:
        self.fields, form = {}, QFormLayout(holder := QWidget())
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(2)
        for attribute in attributes:
            tooltip, enter = as_html(attribute.description), partial(self._enter, attribute)
            if attribute.choices:
                field = choice([], tooltip, enter)
            else:
                field = line_edit(attribute.kind, tooltip)
                field.editingFinished.connect(partial(self._typed, attribute))
            title = label(attribute.name + " (image)" * (attribute.of == "image"))
            title.setFixedWidth(110)
            form.addRow(title, field)
            self.fields[attribute] = field
        self.setWidget(holder)
        self.setMinimumHeight(min(len(attributes), 2) * ROW_PIXELS)
        self.setMaximumHeight(len(attributes) * ROW_PIXELS)
        self.setVisible(bool(attributes))

    def _typed(self, attribute: Attribute) -> None:
        if isinstance(field := self.fields.get(attribute), QLineEdit) and field.isModified():
            field.setModified(not self._enter(attribute, field.text()))

    def _enter(self, attribute: Attribute, text: str) -> bool:
        """A wrong value stays in its field, and the image cannot be accepted meanwhile."""
        if not ((controller := self.workspace.controller) and (status := self._status)):
            return True
        try:
            if text.strip():
                attribute.parse(text)
        except LabelError as error:
            controller.mistyped[attribute] = str(error)
            controller.messages.fail(str(error))
            return False
        controller.mistyped.pop(attribute, None)
        controller.set_attribute(status.render.editor, attribute, _owners(attribute, status), text)
        return True


def _subject(status: ImageStatus | None) -> object:
    return status and (status.render.editor, status.render.selection)


def _owners(attribute: Attribute, status: ImageStatus) -> tuple[int, ...]:
    return (IMAGE,) if attribute.of == "image" else status.render.selection
