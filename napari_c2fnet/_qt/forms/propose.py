"""Plugins ▸ Propose masks."""

from pathlib import Path
from typing import Any

from magicgui.widgets import PushButton

from napari_c2fnet._qt.canvas.user_layers import correct_layer, layer_data, new_mask
from napari_c2fnet._qt.dialogs.questions import ask_folder
from napari_c2fnet._qt.forms.form import Form
from napari_c2fnet.batch.predict import predict
from napari_c2fnet.progress import Progress
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.model import Model


class ProposeForm(Form):
    about = (
        "The model draws the masks. In a folder, each image gets its proposal as you come to it. "
        "A layer or a stack gets a new Labels layer."
    )
    action = "Propose"
    each_layer = True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.write = PushButton(
            text="Save proposals for all images…",
            tooltip="Write a PNG file for every image of the project. These are not labels.",
        )
        self.write.clicked.connect(lambda: ask_folder(self, "A folder for them", self.write_all))
        self.lay_out(self.start, self.write)

    def update_fields(self) -> None:
        self.write.visible = self.on_project

    def run(self) -> None:
        workspace, image = self.workspace, self.source.value
        if self.on_project and workspace.controller:
            workspace.controller.edit(Editor.reset)
            workspace.messages.report(
                "This is the model's proposal. Click on the image to correct it."
            )
            return
        data = layer_data(image, mask := new_mask(image))
        loaded = None if workspace.project else workspace.model

        def work(progress: Progress) -> None:
            model = loaded or Model.load(workspace.layer_weights, progress=progress)
            data.propose(model.segmenter, progress)

        def show(_: None) -> None:
            self.viewer.add_layer(mask).refresh()
            workspace.messages.trying(correct_layer, workspace, self.viewer, image, mask)

        workspace.tasks.start("Proposing", work, show)

    def write_all(self, folder: Path) -> None:
        self.workspace.run_on_project(
            "Proposing",
            lambda project, progress: predict(
                project.path, folder, model=project.path, progress=progress
            ),
        )
