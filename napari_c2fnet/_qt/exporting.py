"""The panel's last row: exports, reports, and work in a team."""

import pkgutil
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog

from napari_c2fnet._qt.contributions import write_mask
from napari_c2fnet._qt.disagreements import Disagreements
from napari_c2fnet._qt.revisions import Revisions
from napari_c2fnet._qt.rows import Row
from napari_c2fnet._qt.widgets import button, menu_button
from napari_c2fnet._qt.workspace import Workspace
from napari_c2fnet.exchange.exporting import FORMATS, export_labels
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.merging import merge_projects
from napari_c2fnet.project.splitting import split_project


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
        self.team = menu_button("Team", "An image's history, and working with colleagues.", [
            ("History of this image…", "See and restore any saved mask.",
             lambda: Revisions(workspace, self).show()),
            ("Disagreements…", "Choose between the labels that a merge has left.",
             lambda: Disagreements(workspace, self).show()),
            None,
            ("Split…", "Divide the project into parts for colleagues.",
             lambda: self.ask_folder("A folder for the parts", self.split)),
            ("Merge…", "Bring in a project, or a folder of them.",
             lambda: self.ask_folder("Merge", self.merge)),
        ])  # fmt: skip
        for control in (self.export, self.reports, self.team):
            self.controls.addWidget(control, 1)
        workspace.opened.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        self.export.setEnabled(self.workspace.desk is not None)
        for control in (self.reports, self.team):
            control.setEnabled(self.workspace.project is not None)

    def ask(self) -> None:
        if self.workspace.project is None:
            self.save_mask()
            return
        path = self.workspace.project.path
        formats = [(title, name) for name, title in FORMATS.items()]
        splits = [("None", ""), ("80 train, 20 val", "80/20"), ("80, 10, 10 test", "80/10/10")]
        if values := self.ask_values(
            "Export",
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

    def save_mask(self) -> None:
        """Without a project there is only the mask on screen."""
        assert self.workspace.desk
        mask = self.workspace.desk.layers.mask.data.copy()
        if name := QFileDialog.getSaveFileName(self, "Save the mask", "mask.png", "*.png")[0]:
            self.workspace.tasks.start(
                "Saving",
                lambda _: write_mask(name, mask, {}),
                lambda _: self.workspace.report(f"Wrote {name}", []),
            )

    def write(self, target: Path, **options: Any) -> None:
        self.work_on_project("Exporting", partial(export_labels, target=target, **options))

    def split(self, target: Path) -> None:
        if values := self.ask_values(
            "Split",
            parts={"value": 2, "label": "Parts", "options": {"min": 2}},
            overlap={"value": 0, "label": "Images that everyone gets", "options": {"min": 0}},
        ):
            self.work_on_project("Splitting", partial(split_project, target=target, **values))

    def merge(self, source: Path) -> None:
        self.work_on_project("Merging", partial(merge_projects, sources=source))

    def report(self, name: str, function: str) -> None:
        project = self.workspace.project
        assert project
        target = project.path / "reports" / f"{name}.html"

        def work(progress: Progress) -> None:
            target.parent.mkdir(exist_ok=True)
            write = pkgutil.resolve_name(f"napari_c2fnet.evaluation.reports:{function}")
            write(project, target, progress)

        def show(_: object) -> None:
            self.workspace.report(f"Wrote {target}", [])
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(target)))

        self.workspace.tasks.start("Writing the report", work, show)
