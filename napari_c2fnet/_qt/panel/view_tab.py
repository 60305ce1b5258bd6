"""How the picture and the mask are shown. None of it changes an image or a label."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSlider, QWidget

from napari_c2fnet._qt.panel.key_button import key_button
from napari_c2fnet._qt.widgets import button, label, listen, row, stack
from napari_c2fnet.session.workspace import Workspace

REACH = 100


class ViewTab(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.brightness, self.contrast = self._slider(), self._slider()
        reset = button("As recorded", "Show the picture unchanged.", self._reset)
        keys = row(*(key_button(workspace, key, shows_key=True) for key in "HUI"))
        sliders = label("Brightness"), self.brightness, label("Contrast"), self.contrast
        stack(self, keys, *sliders, reset).addStretch()
        listen(self, self._opened, workspace.events.opened)

    def _slider(self) -> QSlider:
        slider = QSlider(Qt.Orientation.Horizontal, minimum=-REACH, maximum=REACH)
        slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        slider.setToolTip("Only the view changes. The model and the exports get the original.")
        slider.valueChanged.connect(self._apply)
        return slider

    def _opened(self) -> None:
        self.setEnabled(self.workspace.controller is not None)
        self._reset()

    def _reset(self) -> None:
        self.brightness.setValue(0)
        self.contrast.setValue(0)

    def _apply(self) -> None:
        if controller := self.workspace.controller:
            canvas: Any = controller.canvas
            canvas.adjust(self.brightness.value() / REACH, self.contrast.value() / REACH)
