"""What the forms have in common: choosing the project or layers to work on, and one main button."""

from typing import Any

from magicgui.widgets import CheckBox, ComboBox, Container, PushButton, Widget
from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.canvas.user_layers import user_layers
from napari_c2fnet._qt.dialogs.questions import ask_folder
from napari_c2fnet._qt.dock import Dock
from napari_c2fnet._qt.panel.status_area import StatusArea
from napari_c2fnet._qt.widgets import label, listen, stack

PROJECT, LAYERS = "project", "layers"


class Form(Dock):
    about: str
    """Shown at the top."""
    action: str
    """The text of the main button."""
    each_layer: bool
    """Whether it works on one Image layer, or on all that have masks."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.source = ComboBox(label="Work on", tooltip="The open project, or layers in napari.")
        self.open = PushButton(
            text="Open folder…", tooltip="Open a folder of images, or a project (.c2fnet)."
        )
        self.open.clicked.connect(lambda: ask_folder(self, "Open a folder", self.workspace.open))
        self.checked = CheckBox(
            text="I have checked every mask",
            tooltip="Without this, blank masks and unchanged proposals are left out.",
        )
        self.start = PushButton(text=self.action, tooltip=self.about)
        self.start.clicked.connect(lambda: self.workspace.messages.trying(self._start))
        self.status = StatusArea(self.workspace)

    def lay_out(self, *fields: Widget, below: tuple[QWidget, ...] = ()) -> None:
        self.form = Container(widgets=[self.source, self.open, *fields])
        self.form.margins = (0, 0, 0, 0)
        for field in self.form:
            if isinstance(field, ComboBox | CheckBox | PushButton):  # They would swallow the keys.
                field.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            if isinstance(field, ComboBox):  # A long name must not widen the dock.
                field.native.setSizeAdjustPolicy(
                    field.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
                )
        about = label(self.about, wrap=True)
        layout = stack(self, about, self.form.native, *below, self.status)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.addStretch()
        self.source.choices = self._choices
        self.source.changed.connect(self.update_fields)
        listen(self, self._opened, self.workspace.events.opened)

    @property
    def on_project(self) -> bool:
        return self.source.value == PROJECT

    def run(self) -> None:
        """What the main button does. A `C2FNetError` is shown as a message."""
        raise NotImplementedError

    def update_fields(self) -> None:
        """Shows the fields that suit the project or the layers."""
        self.checked.visible = not self.on_project and self.checked in self.form

    def reset_choices(self, event: object = None) -> None:
        """napari calls this when layers come and go."""
        self.source.reset_choices()

    def _choices(self, widget: object) -> list[tuple[str, Any]]:
        project, images = self.workspace.project, user_layers(self.viewer, Image)
        choices: list[tuple[str, Any]] = [(project.path.name, PROJECT)] if project else []
        if self.each_layer:
            return choices + [(f"The layer {image.name}", image) for image in images]
        return choices + [("The open layers", LAYERS)] * bool(images)

    def _opened(self) -> None:
        self.reset_choices()
        controller = self.workspace.controller
        layer = getattr(
            controller and controller.canvas, "image", self.viewer.layers.selection.active
        )
        for wanted in (layer, PROJECT):
            if any(wanted is choice for choice in self.source.choices):
                self.source.value = wanted
        self.update_fields()

    def _start(self) -> None:
        self.workspace.messages.clear()
        if self.source.value is None:
            self.workspace.messages.fail("Press Open folder…, or open an image in napari.")
        else:
            self.run()
