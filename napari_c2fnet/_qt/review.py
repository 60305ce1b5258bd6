"""A window with the surest proposals as thumbnails, to accept a page at a time."""

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QDialog, QGridLayout, QToolButton, QVBoxLayout, QWidget

from napari_c2fnet._qt.widgets import as_html, button, label, pixmap, row
from napari_c2fnet._qt.workspace import Workspace
from napari_c2fnet.progress import Progress
from napari_c2fnet.session.review import PAGE, THUMBNAIL, Card, accept_cards, review_page

COLUMNS = 4
PREPARING = "Preparing the page"


class Review(QDialog):
    """The whole page fits on the screen, so nothing is accepted from below the fold."""

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self.workspace = workspace
        self.cards: list[Card] = []
        self._shown: set[str] = set()
        self.setWindowTitle("Review the surest proposals")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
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
        workspace.opened.connect(self.close)
        self._turn([])

    def done(self, result: int) -> None:
        self.workspace.tasks.stop(PREPARING)
        super().done(result)

    def _chosen(self) -> list[Card]:
        return [
            card for card, tile in zip(self.cards, self.tiles, strict=False) if tile.isChecked()
        ]

    def _count(self) -> None:
        self.take.setText(f"Accept {len(self._chosen())} and go on")

    def _accept(self) -> None:
        self._turn(self._chosen())

    def _turn(self, accepted: list[Card]) -> None:
        project, desk, model = self.workspace.project, self.workspace.desk, self.workspace.model
        self._show([])
        if not (project and desk and model):
            return
        self.hint.setText(f"{PREPARING}…")
        desk.run(lambda: accept_cards(project, accepted))
        self.workspace.refresh()
        without = self._shown | {desk.sheet.name if desk.sheet else ""}

        def prepare(progress: Progress) -> list[Card]:
            return review_page(project, model, without, progress)

        self.workspace.tasks.start(PREPARING, prepare, self._show)

    def _show(self, cards: list[Card]) -> None:
        self.cards = cards
        self._shown |= {card.name for card in cards}
        for place, tile in enumerate(self.tiles):
            card = cards[place] if place < len(cards) else None
            tile.setIcon(QIcon(pixmap(card.thumbnail)) if card else QIcon())
            tile.setToolTip(as_html(card.name) if card else "")
            tile.setText(card.caption if card else "")
            tile.setChecked(bool(card and card.sure))
            tile.setEnabled(card is not None)
        self.take.setEnabled(bool(cards))
        self._count()
        self.hint.setText(
            "Those with a green border will be accepted. Click one to change that."
            if cards
            else "No more unseen images have been ranked."
        )
