"""Plugins ▸ Correct masks."""

from typing import Any

from magicgui.widgets import PushButton

from napari_c2fnet._qt.canvas.user_layers import correct_layer
from napari_c2fnet._qt.forms.form import Form
from napari_c2fnet._qt.panel.edit_bar import EditBar
from napari_c2fnet._qt.panel.tabs import Tabs
from napari_c2fnet._qt.widgets import rule


class CorrectForm(Form):
    about = "Click on the image to correct its mask. An image without a mask gets a proposal first."
    action = "Correct"
    each_layer = True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.edit_bar, self.tabs = EditBar(self.workspace), Tabs(self.workspace)
        self.follow = PushButton(
            text="Follow through the stack",
            tooltip="Track this frame's objects both ways, up to the next masks of yours.",
        )
        self.follow.clicked.connect(lambda: self.workspace.follow_in_layer())
        self.lay_out(self.start, self.follow, below=(rule(), self.edit_bar, self.tabs))

    def update_fields(self) -> None:
        self.start.visible = not self.on_project  # A project's image can be clicked at once.
        self.follow.visible = getattr(self.source.value, "ndim", 2) == 3
        self.tabs.setTabVisible(self.tabs.indexOf(self.tabs.images), self.on_project)

    def run(self) -> None:
        correct_layer(self.workspace, self.viewer, self.source.value)
