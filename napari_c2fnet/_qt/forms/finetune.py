"""Plugins ▸ Fine-tune."""

from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, PushButton

from napari_c2fnet._qt.canvas.user_layers import labelled_layers
from napari_c2fnet._qt.dialogs.versions import VersionsDialog
from napari_c2fnet._qt.forms.form import Form
from napari_c2fnet._qt.panel.finetune_bar import ABOUT, AUTO
from napari_c2fnet._qt.widgets import listen
from napari_c2fnet.session.finetuner import FINETUNING
from napari_c2fnet.session.layer_data import finetune_layers


class FinetuneForm(Form):
    about = ABOUT
    action = "Fine-tune"
    each_layer = False

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.longer = CheckBox(
            text="Learn five times as long", tooltip="Five minutes in place of one, without a GPU."
        )
        self.versions = PushButton(text="Versions…", tooltip="Go back to a model, or load one.")
        self.versions.clicked.connect(lambda: VersionsDialog(self.workspace, self).show())
        self.auto = CheckBox(text="Auto", tooltip=AUTO)
        self.auto.native.clicked.connect(self.workspace.set_auto)
        self.lay_out(self.longer, self.auto, self.checked, self.start, self.versions)
        listen(
            self,
            self.update_fields,
            self.workspace.tasks.changed,
            self.workspace.events.auto_changed,
        )

    def update_fields(self) -> None:
        super().update_fields()
        self.versions.visible = self.auto.visible = self.on_project
        self.auto.value = self.workspace.finetuner.auto
        self.start.enabled = FINETUNING not in self.workspace.tasks.running

    def run(self) -> None:
        if self.on_project:
            self.workspace.finetuner.start(self.longer.value)
        else:
            layers = labelled_layers(self.viewer)
            work = partial(finetune_layers, layers, self.checked.value, self.longer.value)
            self.workspace.tasks.start(FINETUNING, work, self._use)

    def _use(self, result: tuple[str, Path | None]) -> None:
        workspace = self.workspace
        workspace.messages.finetune, weights = result
        workspace.layer_weights = weights or workspace.layer_weights
        if weights and not workspace.project:
            workspace.load_model()
