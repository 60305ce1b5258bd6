"""The panel's first row: bringing images and labels in."""

from functools import partial
from pathlib import Path

from napari_c2fnet._qt.contributions import SAMPLES, samples_project
from napari_c2fnet._qt.doctor import check_computer
from napari_c2fnet._qt.rows import Row
from napari_c2fnet._qt.widgets import as_html, button, confirmed, label, menu_button
from napari_c2fnet._qt.workspace import Workspace
from napari_c2fnet.exchange.importing import Imported, import_labels
from napari_c2fnet.inference.devices import about_gpus, choose_device, device_name
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.scan import FrameChoice, is_video


class Opening(Row):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        folder, file = self.ask_folder, self.ask_file
        self.open = button(
            "Open folder…",
            "Open a folder of images, with its sub-folders, or a project (.c2fnet).",
            lambda: folder("Open a folder of images, or a project", workspace.open),
        )
        self.more = menu_button("More", "Other ways to begin, and to add to a project.", [
            ("Use the selected layer", "Propose and click on a 2-D Image layer, with no project.",
             lambda: workspace.open_layer(workspace.viewer.layers.selection.active)),
            ("Open the samples", "A dozen synthetic images to try things on.",
             lambda: workspace.open(SAMPLES, samples_project())),
            None,
            ("Add a folder…", "Add more images to this project.",
             lambda: folder("Add a folder", self.add)),
            ("Add a video or a file…", "Add a video's frames, or one image, to this project.",
             lambda: file("Add a video or a file", self.add)),
            ("Import a folder of labels…", "Masks, YOLO, VOC, LabelMe or OME-Zarr.",
             lambda: folder("Import labels", self.import_labels)),
            ("Import a file of labels…", "COCO, or a file of boxes.",
             lambda: file("Import labels", self.import_labels)),
            None,
            ("Add a class…", "Name a kind of object, such as neoplastic.", self.ask_class),
            None,
            ("Check and repair", "Read every mask and model, and mend what is damaged.",
             workspace.check),
            ("Find moved images…", "Say where this project's images are now.",
             lambda: folder("Where are the images now?", workspace.check)),
            None,
            ("Check this computer…", "Versions, the device and the speed, for a bug report.",
             lambda: check_computer(workspace.tasks, self)),
        ])  # fmt: skip
        self.device = label()
        for control, share in ((self.open, 0), (self.more, 0), (self.device, 1)):
            self.controls.addWidget(control, share)
        workspace.loaded.connect(self._show_model)
        workspace.warned.connect(self._show_model)
        self._device = ""
        workspace.tasks.start("Device", _find_device, self._found, shown=False, lasting=True)

    def add(self, source: Path) -> None:
        choice = None
        if is_video(source):
            values = self.ask_values(
                f"Add {source.name}",
                stride={"value": 1, "label": "Take one frame in", "options": {"min": 1}},
                duplicates={"value": False, "label": "Keep frames that hardly differ"},
            )
            if values is None:
                return
            choice = FrameChoice(**values)
        if self.workspace.project:
            self.workspace.add(source, choice)
        else:
            self.workspace.open(source, choice=choice)

    def import_labels(self, source: Path, replace: bool = False) -> None:
        def offer_replacing(imported: Imported) -> None:
            question = (
                f"{imported.kept} of these labels differ from the project's own, which were kept. "
                "Replace them? The old ones stay in the history."
            )
            if imported.kept and confirmed(self, "Import", question):
                self.import_labels(source, replace=True)

        work = partial(import_labels, source=source, replace=replace)
        self.work_on_project("Importing", work, offer_replacing)

    def ask_class(self) -> None:
        project, desk = self.workspace.project, self.workspace.desk
        if not (project and desk):
            self.workspace.complain("Open a folder of images first.")
        elif values := self.ask_values("Add a class", name={"value": ""}):
            desk.run(lambda: project.classes.add(values["name"].strip()))

    def _found(self, found: tuple[str, str]) -> None:
        self._device, about = found
        self.device.setToolTip(as_html(f"Where the model runs. {about}"))
        self._show_model()

    def _show_model(self) -> None:
        model = self.workspace.model
        version = f" · model {model.version}" if model and model.version else ""
        device = "CPU" if model and model.segmenter.device == "cpu" else self._device
        self.device.setText(f" {device}{version}")


def _find_device(progress: Progress) -> tuple[str, str]:
    return device_name(choose_device()), about_gpus()
