"""A sheet of labels, to look through, or to approve a page at a time."""

import math
from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.dialogs.sheet import Sheet, Tile
from napari_c2fnet._qt.widgets import button
from napari_c2fnet.session.thumbnails import PAGE, THUMBNAIL, LabelThumbnail, label_thumbnails
from napari_c2fnet.session.workspace import Workspace


class LabelSheet(Sheet):
    verb = "Approve"

    def __init__(self, workspace: Workspace, parent: QWidget, names: Sequence[str]) -> None:
        self.back = button("Back", "The page before.", lambda: self._turn(-1))
        self.forward = button("Forward", "The next page.", lambda: self._turn(1))
        super().__init__(workspace, parent, "Labels", self.back, self.forward)
        self.items: list[LabelThumbnail] = []
        self._names, self._page, self._reviewing = names, 0, workspace.reviewing
        self.take.setVisible(self._reviewing)
        for place, tile in enumerate(self.tiles):
            tile.setCheckable(self._reviewing)
            tile.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
            opening = tile.customContextMenuRequested if self._reviewing else tile.clicked
            opening.connect(lambda _, place=place: self._open(place))
        self._turn(0)

    def take_chosen(self) -> None:
        labels = [item.label for item in self.chosen(self.items) if item.label]
        if controller := self.workspace.controller:
            controller.run(lambda: list(map(self.project.reviews.approve, labels)))
            self.workspace.refresh()
        self._turn(1)

    def _turn(self, pages: int) -> None:
        self._page += pages
        self._show([])
        start = self._page * PAGE
        self.back.setEnabled(start > 0)
        self.forward.setEnabled(start + PAGE < len(self._names))
        if names := self._names[start : start + PAGE]:
            self.read(partial(label_thumbnails, self.project, names, THUMBNAIL), self._show)
        else:
            self.hint.setText("That was the last page.")

    def _show(self, items: list[LabelThumbnail]) -> None:
        self.items = items
        self.show_tiles([_tile(item) for item in items])
        pages = f"Page {self._page + 1:,} of {math.ceil(len(self._names) / PAGE):,}."
        use = "A click changes the green border. A right click" if self._reviewing else "A click"
        self.hint.setText(f"{pages} {use} opens the image.")

    def _open(self, place: int) -> None:
        if controller := self.workspace.controller:
            name = self.items[place].name
            controller.move(lambda session: session.go(name))
            self.close()


def _tile(item: LabelThumbnail) -> Tile:
    """A blank is not chosen at first: a small picture hides a missed object too well."""
    counts = {name: item.classes.count(name) for name in item.classes}
    objects = ", ".join(f"{n} × {name}" if n > 1 else name for name, n in counts.items())
    about = [objects or "empty", item.label.details.author] if item.label else ["no label"]
    about += [item.review.verdict] if item.review else []
    chosen = bool(item.label and counts) and not item.review
    return Tile(item.name, item.pixels, " · ".join(about), chosen)
