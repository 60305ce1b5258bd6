"""Who is working, whether they label or review, and how far they are."""

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QLabel, QWidget

from napari_c2fnet._qt.widgets import choice, label, line_edit, listen, progress_bar, row, stack
from napari_c2fnet.project.records import current_author
from napari_c2fnet.session.image_list import ImageList
from napari_c2fnet.session.workspace import Workspace

MODES = ("Label", "Review")


class ModeBar(QWidget):
    def __init__(self, workspace: Workspace, images: ImageList) -> None:
        super().__init__()
        self.workspace, self.images = workspace, images
        self.mode = choice(
            MODES,
            "Make labels, or check those that others have made.",
            lambda mode: workspace.set_reviewing(mode == MODES[1]),
        )
        self.author = line_edit("Your name", "It is saved with your labels and your reviews.")
        self.author.editingFinished.connect(self._named)
        self.count, self.bar = label(), progress_bar()
        self.count.setToolTip("The time is at the pace of your last 30 images.")
        stack(
            self, row(self.mode, QLabel("as"), self.author, stretch=(2, 0, 3)), self.count, self.bar
        )
        listen(self, self._show_mode, workspace.events.opened, workspace.events.mode_changed)
        later = QTimer(
            self, singleShot=True, interval=20, timeout=self._show_count
        )  # Drawing first.
        listen(
            self, lambda: later.start(), images.reset, images.row_changed, workspace.events.accepted
        )

    def _named(self) -> None:
        self.author.setText(self.author.text().strip() or current_author())
        self.workspace.set_author(self.author.text())

    def _show_mode(self) -> None:
        self.mode.setEnabled(self.workspace.project is not None)
        self.mode.setCurrentIndex(self.workspace.reviewing)
        self.author.setText(current_author())

    def _show_count(self) -> None:
        done, total, text = self.images.progress
        self.count.setText(text)
        self.bar.setRange(0, total or 1)
        self.bar.setValue(done)
