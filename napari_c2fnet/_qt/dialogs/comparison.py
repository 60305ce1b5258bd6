"""Two stored masks of one image side by side, with how well they agree."""

from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QGridLayout, QLabel, QListWidget, QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.widgets import button, label, pixmap
from napari_c2fnet.errors import ImageError
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Revision
from napari_c2fnet.session.thumbnails import thumbnail
from napari_c2fnet.session.workspace import Workspace

SIZE = (330, 440)


@dataclass(frozen=True)
class ComparisonRow:
    text: str
    revisions: tuple[Revision, Revision]


@dataclass(frozen=True)
class Pair:
    row: ComparisonRow
    pictures: list[np.ndarray]
    objects: list[str]
    """What each holds, in words: two masks may differ in their classes alone."""
    note: str


def compare(project: Project, row: ComparisonRow) -> Pair:
    left, right = row.revisions
    masks = project.read(left), project.read(right)
    note = f"Dice {dice(masks[0] > 0, masks[1] > 0):.2f}"
    try:
        image = project.image(left.name)
    except ImageError as error:
        image, note = np.zeros((*masks[0].shape, 3), np.uint8), f"{note}. {error}"
    objects = [
        ", ".join(revision.class_of(i) for i in np.unique(mask[mask > 0]))
        for revision, mask in zip((left, right), masks, strict=True)
    ]
    return Pair(row, [thumbnail(image, mask, SIZE) for mask in masks], objects, note)


class ComparisonDialog(ProjectDialog):
    """A list, and two masks for its selected row. The buttons work only on what is on screen."""

    title: str
    headings: tuple[str, str]
    verbs: tuple[str, str]
    nothing: str
    """Said when there is no row."""
    keeps_place: bool
    """Whether the selection stays where it was once a mask is taken, or goes to the top."""

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(workspace, parent, self.title)
        self.pair: Pair | None = None
        self.list, self.note = QListWidget(), label("Reading…")
        self.list.setToolTip("Select a row to see its masks.")
        self.list.setMinimumHeight(110)
        self.pictures, self.captions = [QLabel(), QLabel()], [label(), label()]
        self.contents = [label(wrap=True), label(wrap=True)]
        tooltip = "Go on with this mask. The other stays in the image's history."
        self.buttons = [
            button(text, tooltip, lambda side=side: self._take(side))  # type: ignore[misc]
            for side, text in enumerate(self.verbs)
        ]
        grid = QGridLayout()
        for side, picture in enumerate(self.pictures):
            picture.setFixedSize(*SIZE[::-1])
            parts = (self.captions[side], picture, self.contents[side], self.buttons[side])
            for place, part in enumerate(parts):
                grid.addWidget(part, place, side)
        layout = QVBoxLayout(self)
        layout.addWidget(self.list, 1)
        layout.addWidget(self.note)
        layout.addLayout(grid)
        for control in (self.note, *self.captions, *self.pictures, *self.contents):
            control.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for control in self.buttons:
            control.setVisible(bool(control.text()))
            # A double click's second half would decide the next pair, unseen.
            control.mouseDoubleClickEvent = lambda event: None
        self.list.currentRowChanged.connect(self._select)
        assert workspace.controller
        self._rows: list[ComparisonRow] = []
        self._read(workspace.controller.save())

    def rows(self) -> list[ComparisonRow]:
        """Called off the GUI thread."""
        raise NotImplementedError

    def take(self, row: ComparisonRow, revision: Revision) -> object:
        """Called on the session's thread."""
        raise NotImplementedError

    def _read(self, after: Future[None]) -> None:
        self._show(None)
        self.list.setEnabled(False)
        self.read(lambda _: after.result() or self.rows(), self._list, on_error=self._list)

    def _list(self, rows: list[ComparisonRow] | str) -> None:
        place = self.list.currentRow() if self.keeps_place else 0
        self._rows = []
        self.list.clear()
        self.list.setEnabled(True)
        if isinstance(rows, str) or not rows:
            return self.note.setText(str(rows or self.nothing))
        self._rows = rows
        self.list.addItems([row.text for row in rows])
        return self.list.setCurrentRow(min(max(place, 0), len(rows) - 1))

    def _select(self, place: int) -> None:
        self._show(None)
        if 0 <= place < len(self._rows):
            row = self._rows[place]
            self.read(lambda _: compare(self.project, row), self._show, on_error=self._show)

    def _show(self, pair: Pair | str | None) -> None:
        self.pair = shown = pair if isinstance(pair, Pair) else None
        self.note.setText(shown.note if shown else str(pair or "Reading…"))
        for side, control in enumerate(self.buttons):
            revision = shown and shown.row.revisions[side]
            self.pictures[side].setPixmap(pixmap(shown.pictures[side]) if shown else QPixmap())
            self.captions[side].setText(
                self.headings[side] + revision.description if revision else ""
            )
            objects = f"Objects: {shown.objects[side] or 'none'}" if shown else ""
            self.contents[side].setText(
                f"{objects}\n{revision.answers}".strip() if revision else ""
            )
            control.setEnabled(shown is not None and len({r.key for r in shown.row.revisions}) > 1)

    def _take(self, side: int) -> None:
        if not ((pair := self.pair) and (controller := self.workspace.controller)):
            return
        controller.save()  # Edits that are on screen go into the history first.
        taken = controller.run(lambda: self.take(pair.row, pair.row.revisions[side]))
        self.workspace.refresh()
        self._read(taken)
