"""A window with the surest proposals as thumbnails, to accept a page at a time."""

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QGridLayout, QToolButton, QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.widgets import as_html, button, label, pixmap, row
from napari_c2fnet.progress import Progress
from napari_c2fnet.session.review import PAGE, THUMBNAIL, ReviewItem, accept_items, review_page
from napari_c2fnet.session.workspace import Workspace

COLUMNS = 4


class ReviewDialog(ProjectDialog):
    """The whole page fits on the screen, so nothing is accepted from below the fold."""

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(workspace, parent, "Review the surest proposals")
        self.items: list[ReviewItem] = []
        self._shown: set[str] = set()
        self.setStyleSheet(
            "QToolButton { border: 3px solid transparent }"
            "QToolButton:checked { border-color: #1d9360 }"
        )
        self.hint = label()
        self.tiles = [QToolButton(checkable=True) for _ in range(PAGE)]
        grid = QGridLayout()
        for place, tile in enumerate(self.tiles):
            tile.setIconSize(QSize(*THUMBNAIL[::-1]))
            tile.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            tile.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            tile.toggled.connect(self._count)
            grid.addWidget(tile, *divmod(place, COLUMNS))
        self.take = button(
            "", "Accept the masks with a green border, and show the next page.", self._accept
        )
        layout = QVBoxLayout(self)
        layout.addLayout(grid)
        layout.addWidget(row(self.hint, self.take, stretch=(1, 0)))
        self._turn([])

    def _chosen(self) -> list[ReviewItem]:
        return [
            item for item, tile in zip(self.items, self.tiles, strict=False) if tile.isChecked()
        ]

    def _count(self) -> None:
        self.take.setText(f"Accept {len(self._chosen())} and go on")

    def _accept(self) -> None:
        self._turn(self._chosen())

    def _turn(self, accepted: list[ReviewItem]) -> None:
        project, controller, model = (
            self.workspace.project,
            self.workspace.controller,
            self.workspace.model,
        )
        self._show([])
        if not (project and controller and model):
            return
        self.hint.setText("Preparing the page…")
        controller.run(lambda: accept_items(project, accepted))
        self.workspace.refresh()
        without = self._shown | {controller.editor.name if controller.editor else ""}

        def prepare(progress: Progress) -> list[ReviewItem]:
            return review_page(project, model, without, progress)

        self.read(prepare, self._show)

    def _show(self, items: list[ReviewItem]) -> None:
        self.items = items
        self._shown |= {item.name for item in items}
        for place, tile in enumerate(self.tiles):
            item = items[place] if place < len(items) else None
            tile.setIcon(QIcon(pixmap(item.thumbnail)) if item else QIcon())
            tile.setToolTip(as_html(item.name) if item else "")
            tile.setText(item.caption if item else "")
            tile.setChecked(bool(item and item.sure))
            tile.setEnabled(item is not None)
        self.take.setEnabled(bool(items))
        self._count()
        self.hint.setText(
            "Those with a green border will be accepted. Click one to change that."
            if items
            else "No more unseen images have been ranked."
        )
