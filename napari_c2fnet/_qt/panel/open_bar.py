"""The panel's first row: bringing images and labels in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.canvas.user_layers import correct_layer
from napari_c2fnet._qt.dialogs.doctor import check_computer
from napari_c2fnet._qt.dialogs.groups import GroupsDialog
from napari_c2fnet._qt.dialogs.plan import AddDialog, ImportDialog
from napari_c2fnet._qt.dialogs.questions import ask_file, ask_folder, ask_values
from napari_c2fnet._qt.widgets import (
    as_html,
    button,
    label,
    listen,
    menu_button,
    row,
    stack,
)
from napari_c2fnet.images.scan import FrameChoice, is_video
from napari_c2fnet.inference.devices import about_gpus, choose_device, device_name
from napari_c2fnet.session.samples import SAMPLES, samples_project
from napari_c2fnet.session.workspace import Workspace


class OpenBar(QWidget):
    def __init__(self, workspace: Workspace, viewer: Any) -> None:
        super().__init__()
        self.workspace = workspace
        folder, file = partial(ask_folder, self), partial(ask_file, self)
        self.open = button(
            "Open folder…",
            "Open a folder of images, with its sub-folders, or a project (.c2fnet).",
            lambda: folder("Open a folder of images, or a project", workspace.open),
        )
        self.more_images = menu_button("Add", "Other ways to begin, and to add to a project.", [
            ("Use the selected layer", "Propose and click on an Image layer, with no project.",
             lambda: workspace.messages.trying(
                 correct_layer, workspace, viewer, viewer.layers.selection.active)),
            ("Open the samples", "A dozen synthetic images to try things on.",
             lambda: workspace.open(SAMPLES, samples_project())),
            None,
            ("A folder…", "Add more images to this project.",
             lambda: folder("Add a folder", self.add)),
            ("A video or a file…", "Add a video's frames, or one image, to this project.",
             lambda: file("Add a video or a file", self.add)),
            ("Import a folder of labels…", "For example masks. The format is recognised.",
             lambda: folder("Import labels", self.import_labels)),
            ("Import a file of labels…", "For example COCO, or a file of boxes.",
             lambda: file("Import labels", self.import_labels)),
        ])  # fmt: skip
        self.more = menu_button("More", "Setting a project up, and repairing it.", [
            ("Groups…", "Which images belong to one patient, and stay together in a split.",
             lambda: self._show(GroupsDialog)),
            None,
            ("Check and repair", "Read every mask and model, and repair what is damaged.",
             workspace.check),
            ("Find moved images…", "Say where this project's images are now.",
             lambda: folder("Where are the images now?", workspace.check)),
            None,
            ("Check this computer…", "Versions, the device and the speed, for a bug report.",
             lambda: check_computer(workspace.tasks, self)),
        ])  # fmt: skip
        self.device, self._device = label(), ""
        stack(self, row(self.open, self.more_images, self.more, self.device, stretch=(0, 0, 0, 1)))
        listen(self, self._show_model, workspace.events.model_loaded, workspace.messages.events.all)
        workspace.tasks.restart(
            "Device", lambda _: (device_name(choose_device()), about_gpus()), self._found,
            lasting=True,
        )  # fmt: skip

    def add(self, source: Path) -> None:
        if source.is_dir() and self.workspace.project:
            self._show(AddDialog, source)
        elif not is_video(source):
            self.workspace.add(source)
        elif values := ask_values(
            self,
            f"Add {source.name}",
            stride={"value": 1, "label": "Take one frame in", "options": {"min": 1}},
            duplicates={"value": False, "label": "Keep frames that hardly differ"},
        ):
            self.workspace.add(source, FrameChoice(**values))

    def import_labels(self, source: Path) -> None:
        self._show(ImportDialog, source)

    def _show(self, dialog: Callable[..., QWidget], *arguments: object) -> None:
        if self.workspace.project:
            dialog(self.workspace, self, *arguments).show()
        else:
            self.workspace.messages.fail("Open a folder of images first.")

    def _found(self, found: tuple[str, str]) -> None:
        self._device, about = found
        self.device.setToolTip(as_html(f"Where the model runs. {about}"))
        self._show_model()

    def _show_model(self) -> None:
        model = self.workspace.model
        version = f" · model {model.version}" if model and model.version else ""
        device = "CPU" if model and model.segmenter.device == "cpu" else self._device
        self.device.setText(f" {device}{version}")
