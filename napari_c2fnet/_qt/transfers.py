"""The panel's first and last rows: bringing images and labels in, and taking them out."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import request_values
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QHBoxLayout, QWidget

from napari_c2fnet._qt.contributions import SAMPLES, samples_project
from napari_c2fnet._qt.widgets import button, label, menu_button
from napari_c2fnet._qt.workspace import Workspace
from napari_c2fnet.exchange.exporting import FORMATS, export_labels
from napari_c2fnet.exchange.importing import import_labels
from napari_c2fnet.inference.devices import choose_device, device_name
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.scan import FrameChoice, is_video


class Row(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.controls = QHBoxLayout(self)
        self.controls.setContentsMargins(0, 0, 0, 0)
        self.controls.setSpacing(4)

    def ask_folder(self, title: str, then: Callable[[Path], object]) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, title):
            then(Path(chosen))

    def ask_file(self, title: str, then: Callable[[Path], object]) -> None:
        if chosen := QFileDialog.getOpenFileName(self, title)[0]:
            then(Path(chosen))

    def work_on_project(self, title: str, work: Callable[[Project, Progress], Any]) -> None:
        """`work` returns something with a `summary` and `problems`."""
        workspace = self.workspace
        if not (project := workspace.project):
            return workspace.complain("Open a folder of images first.")

        def finish(result: Any) -> None:
            workspace.report(result.summary, result.problems)
            workspace.refresh()

        saved = workspace.desk and workspace.desk.save()

        def start(progress: Progress) -> Any:
            if saved:
                saved.result()
            return work(project, progress)

        workspace.tasks.start(title, start, finish)
        return None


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
        ])  # fmt: skip
        self.device = label()
        self.device.setToolTip("Where the model runs. A GPU is used if there is one.")
        for control, share in ((self.open, 0), (self.more, 0), (self.device, 1)):
            self.controls.addWidget(control, share)
        workspace.loaded.connect(self._show_model)
        self._device = ""
        workspace.tasks.start(
            "Device", lambda _: device_name(choose_device()), self._found, shown=False, lasting=True
        )

    def add(self, source: Path) -> None:
        choice = None
        if is_video(source):
            values = request_values(
                title=f"Add {source.name}",
                parent=self,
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

    def import_labels(self, source: Path) -> None:
        self.work_on_project(
            "Importing", lambda project, progress: import_labels(project, source, progress=progress)
        )

    def ask_class(self) -> None:
        project, desk = self.workspace.project, self.workspace.desk
        if not (project and desk):
            self.workspace.complain("Open a folder of images first.")
        elif values := request_values(title="Add a class", parent=self, name={"value": ""}):
            desk.run(lambda: project.classes.add(values["name"].strip()))

    def _found(self, device: str) -> None:
        self._device = device
        self._show_model()

    def _show_model(self) -> None:
        model = self.workspace.model
        version = f" · model {model.version}" if model and model.version else ""
        self.device.setText(f" {self._device}{version}")


class Exporting(Row):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.export = button("Export…", "Write the labels out with their images.", self.ask)
        self.reports = menu_button("Reports", "Open a report in the web browser.", [
            ("Data set statistics", "Sizes, counts and places of objects; time and clicks.",
             lambda: self.report("statistics", "write_project_statistics")),
            ("Model scores", "How well the model in use matches this project's labels.",
             lambda: self.report("scores", "write_project_evaluation")),
        ])  # fmt: skip
        self.controls.addWidget(self.export, 2)
        self.controls.addWidget(self.reports, 1)
        workspace.opened.connect(lambda: self.setEnabled(workspace.project is not None))
        self.setEnabled(False)

    def ask(self) -> None:
        assert self.workspace.project
        path = self.workspace.project.path
        formats = [(title, name) for name, title in FORMATS.items()]
        splits = [("None", ""), ("80 train, 20 val", "80/20"), ("80, 10, 10 test", "80/10/10")]
        if values := request_values(
            title="Export",
            parent=self,
            target={
                "value": path.with_name(f"{path.stem}-export"),
                "label": "New folder",
                "options": {"mode": "d"},
            },
            format={"value": "png", "label": "Format", "options": {"choices": formats}},
            split={"value": "", "label": "Split, by group", "options": {"choices": splits}},
            overwrite={"value": False, "label": "Overwrite an earlier export there"},
        ):
            self.write(**values)

    def write(self, target: Path, **options: Any) -> None:
        def work(project: Project, progress: Progress) -> Any:
            return export_labels(project, target, progress=progress, **options)

        self.work_on_project("Exporting", work)

    def report(self, name: str, function: str) -> None:
        assert (project := self.workspace.project)
        target = project.path / "reports" / f"{name}.html"

        def work(progress: Progress) -> None:
            target.parent.mkdir(exist_ok=True)
            write = pkgutil.resolve_name(f"napari_c2fnet.evaluation.reports:{function}")
            write(project, target, progress)

        def show(_: object) -> None:
            self.workspace.report(f"Wrote {target}", [])
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(target)))

        self.workspace.tasks.start("Writing the report", work, show)
