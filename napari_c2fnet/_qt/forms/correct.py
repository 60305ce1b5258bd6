"""Plugins ▸ Correct masks."""

from typing import Any

from napari_c2fnet._qt.canvas.keys import KEYS
from napari_c2fnet._qt.canvas.user_layers import correct_layer
from napari_c2fnet._qt.forms.form import Form
from napari_c2fnet._qt.panel.edit_bar import EditBar
from napari_c2fnet._qt.widgets import rule


class CorrectForm(Form):
    about = "Click on the image to correct its mask. An image without a mask gets a proposal first."
    action = "Correct"
    each_layer = True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.edit_bar = EditBar(self.workspace)
        self.lay_out(self.start, below=(rule(), self.edit_bar))

    def run(self) -> None:
        if self.on_project and (controller := self.workspace.controller):
            KEYS["C"].run(controller, controller.canvas)
        else:
            correct_layer(self.workspace, self.viewer, self.source.value)
