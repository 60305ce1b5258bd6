"""A window on the groups that a split keeps together, to see and to set them."""

from pathlib import Path

from magicgui.widgets import CheckBox, ComboBox, Container, FileEdit, LineEdit, SpinBox
from qtpy.QtWidgets import QPlainTextEdit, QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.widgets import button, label
from napari_c2fnet.evaluation.metadata_csv import read_groups
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.add_plan import group_lines
from napari_c2fnet.session.messages import for_the_panel
from napari_c2fnet.session.workspace import Workspace

ABOUT = "A group is one patient or one video. A split never puts a group on two sides."
WAYS = {"The default rule": "", "Folders": "depth", "A pattern": "pattern", "A CSV table": "table"}
MOST_LINES = 1000


class GroupsDialog(ProjectDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(workspace, parent, "Groups")
        self.text, self.failure = QPlainTextEdit(readOnly=True), label(wrap=True)
        self.text.setTabStopDistance(150)
        rule = self.project.groups.rule
        way = next(iter(rule.keys() & WAYS.values()), "")
        self.way = ComboBox(choices=list(WAYS.items()), value=way, label="Group by")
        self.depth = SpinBox(value=rule.get("depth", 1), min=0, label="How many folders")
        self.pattern = LineEdit(
            value=rule.get("pattern", r"patient\d+"), label="Regular expression"
        )
        self.table, self.column = FileEdit(label="Table"), LineEdit(label="Column of groups")
        self.moves = CheckBox(text="Let images change sides")
        fields = self.way, self.depth, self.pattern, self.table, self.column, self.moves
        self.form = Container(widgets=fields)
        self.apply = button("Set the groups", "No label is changed.", self._apply)
        layout = QVBoxLayout(self)
        for part in (
            label(ABOUT, wrap=True),
            self.text,
            self.form.native,
            self.failure,
            self.apply,
        ):
            layout.addWidget(part)
        self.way.changed.connect(self._show_fields)
        self._show_fields()
        self.read(lambda _: group_lines(self.project), self._show)
        self.resize(560, 460)

    def _show_fields(self) -> None:
        way = self.way.value
        self.depth.visible, self.pattern.visible = way == "depth", way == "pattern"
        self.table.visible = self.column.visible = way == "table"

    def _show(self, lines: list[str]) -> None:
        more = [f"…and {len(lines) - MOST_LINES:,} more"] * (len(lines) > MOST_LINES)
        self.text.setPlainText("\n".join(lines[:MOST_LINES] + more))
        self.failure.setText("")

    def _apply(self) -> None:
        way, moves, column = self.way.value, self.moves.value, self.column.value.strip() or None
        depth, pattern, table = self.depth.value, self.pattern.value, Path(self.table.value)

        def work(progress: Progress) -> list[str]:
            self.project.groups.set(
                depth=depth if way == "depth" else None,
                pattern=pattern if way == "pattern" else None,
                table=read_groups(table, list(self.project.states()), column)
                if way == "table"
                else None,
                allow_moves=moves,
            )
            return group_lines(self.project)

        self.read(work, self._show, on_error=lambda text: self.failure.setText(for_the_panel(text)))
