"""The panel's last row: exports, reports, and work in a team."""

import pkgutil
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.dialogs.disagreements import DisagreementsDialog
from napari_c2fnet._qt.dialogs.history import HistoryDialog
from napari_c2fnet._qt.dialogs.questions import ask_folder, ask_values
from napari_c2fnet._qt.dialogs.snapshots import SnapshotsDialog
from napari_c2fnet._qt.dialogs.team import TeamDialog
from napari_c2fnet._qt.dock import show_dock
from napari_c2fnet._qt.widgets import button, listen, menu_button, row, stack
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.team.merge import merge_projects
from napari_c2fnet.project.team.split import split_project
from napari_c2fnet.session.workspace import Workspace


class ExportBar(QWidget):
    def __init__(self, workspace: Workspace, viewer: Any) -> None:
        super().__init__()
        self.workspace = workspace
        show_form = partial(show_dock, viewer, "Export labels")
        self.export = button("Export…", "Write the labels out with their images.", show_form)
        self.reports = menu_button("Reports", "Figures on the labels, the model and the team.", [
            ("Data set statistics", "Sizes, counts and places of objects; time and clicks.",
             lambda: self.report("statistics", "write_project_statistics")),
            ("Model scores", "How well the model in use matches this project's labels.",
             lambda: self.report("scores", "write_project_evaluation")),
            ("Team report", "Each person's labels, time, share sent back, and agreement.",
             lambda: TeamDialog(workspace, self).show()),
        ])  # fmt: skip
        self.team = menu_button("Team", "An image's history, and working with colleagues.", [
            ("History of this image…", "See and restore any saved mask.",
             lambda: HistoryDialog(workspace, self).show()),
            ("Disagreements…", "Choose between the labels that a merge has left.",
             lambda: DisagreementsDialog(workspace, self).show()),
            ("Snapshots…", "Name the present labels to export them later, or see what changed.",
             lambda: SnapshotsDialog(workspace, self).show()),
            None,
            ("Split…", "Divide the project into parts for colleagues.",
             lambda: ask_folder(self, "A folder for the parts", self.split)),
            ("Merge…", "Bring in a project, or a folder of them.",
             lambda: ask_folder(self, "Merge", self.merge)),
        ])  # fmt: skip
        stack(self, row(self.export, self.reports, self.team, stretch=(1, 1, 1)))
        listen(self, self._enable, workspace.events.opened)

    def split(self, target: Path) -> None:
        if values := ask_values(
            self,
            "Split",
            parts={"value": 2, "label": "Parts", "options": {"min": 2}},
            overlap={"value": 0, "label": "Images that everyone gets", "options": {"min": 0}},
        ):
            work = partial(split_project, target=target, **values)
            self.workspace.run_on_project("Splitting", work)

    def merge(self, source: Path) -> None:
        self.workspace.run_on_project("Merging", partial(merge_projects, sources=source))

    def report(self, name: str, function: str) -> None:
        project = self.workspace.project
        assert project
        target = project.path / "reports" / f"{name}.html"

        def work(progress: Progress) -> None:
            target.parent.mkdir(exist_ok=True)
            write = pkgutil.resolve_name(f"napari_c2fnet.evaluation.reports.html:{function}")
            write(project, target, progress)

        def show(_: object) -> None:
            self.workspace.messages.report(f"Wrote {target}")
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(target)))

        self.workspace.tasks.start("Writing the report", work, show)

    def _enable(self) -> None:
        for control in (self.reports, self.team):
            control.setEnabled(self.workspace.project is not None)
