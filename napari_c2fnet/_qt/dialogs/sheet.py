"""A window with a page of thumbnails, of which some are chosen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QGridLayout, QToolButton, QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.widgets import as_html, button, label, pixmap, row
from napari_c2fnet.session.thumbnails import PAGE, THUMBNAIL
from napari_c2fnet.session.workspace import Workspace

COLUMNS = 4


class Tile(NamedTuple):
    name: str
    pixels: np.ndarray
    caption: str
    chosen: bool


class Sheet(ProjectDialog):
    """The whole page fits on the screen, so nothing is chosen from below the fold."""

    verb: str
    """What the main button does with the chosen ones."""

    def __init__(self, workspace: Workspace, parent: QWidget, title: str, *more: QWidget) -> None:
        super().__init__(workspace, parent, title)
        self.setStyleSheet(
            "QToolButton { border: 3px solid transparent }"
            "QToolButton:checked { border-color: #1d9360 }"
        )
        self.hint = label()
        self.tiles = [QToolButton(checkable=True) for _ in range(PAGE)]
        grid = QGridLayout()
        for place, tile in enumerate(self.tiles):
            tile.setIconSize(QSize(*THUMBNAIL[::-1]))
            tile.setFixedSize(THUMBNAIL[1] + 16, THUMBNAIL[0] + 36)
            tile.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            tile.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            tile.toggled.connect(self._count)
            grid.addWidget(tile, *divmod(place, COLUMNS))
        tooltip = f"{self.verb} those with a green border, and show the next page."
        self.take = button("", tooltip, self.take_chosen)
        layout = QVBoxLayout(self)
        layout.addLayout(grid)
        layout.addWidget(row(self.hint, *more, self.take, stretch=(1,)))

    def take_chosen(self) -> None:
        raise NotImplementedError

    def chosen[T](self, items: Sequence[T]) -> list[T]:
        return [item for item, tile in zip(items, self.tiles, strict=False) if tile.isChecked()]

    def show_tiles(self, shown: Sequence[Tile]) -> None:
        for place, control in enumerate(self.tiles):
            tile = shown[place] if place < len(shown) else None
            control.setIcon(QIcon(pixmap(tile.pixels)) if tile else QIcon())
            control.setToolTip(as_html(f"{tile.name}\n{tile.caption}") if tile else "")
            control.setText(tile.caption.replace("&", "&&") if tile else "")
            control.setChecked(bool(tile and tile.chosen))
            control.setEnabled(tile is not None)
        self.take.setEnabled(bool(shown))
        self._count()

    def _count(self) -> None:
        self.take.setText(f"{self.verb} {len(self.chosen(self.tiles))} and go on")
