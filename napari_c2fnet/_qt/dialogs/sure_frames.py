"""The frames of a stretch that would become empty, although the model is sure of an object."""

from functools import partial

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.dialogs.sheet import Sheet, Tile
from napari_c2fnet.session.confirming import Watched
from napari_c2fnet.session.thumbnails import PAGE
from napari_c2fnet.session.timeline import Timeline
from napari_c2fnet.session.workspace import Workspace


class SureFramesDialog(Sheet):
    """Nothing of the stretch is saved before its last page."""

    verb = "Mark as empty"

    def __init__(
        self,
        workspace: Workspace,
        parent: QWidget,
        timeline: Timeline,
        watched: Watched,
        frames: list[int],
    ) -> None:
        super().__init__(workspace, parent, "The model sees an object in these frames")
        self._timeline, self._watched, self._left = timeline, watched, frames
        self._page: list[int] = []
        self._without: set[int] = set()
        self.take.setDefault(True)
        self.take_chosen()

    def take_chosen(self) -> None:
        self._without |= {*self._page} - {*self.chosen(self._page)}
        self._page, self._left = self._left[:PAGE], self._left[PAGE:]
        self.show_tiles([])
        if self._page:
            self.hint.setText("Preparing the page…")
            self.read(partial(self._watched.thumbnails, self._page), self._show)
        else:
            self._timeline.save(self._watched, self._without)
            self.accept()

    def reject(self) -> None:
        self.workspace.messages.news = "The stretch was not saved."
        super().reject()

    def _show(self, pictures: list[np.ndarray]) -> None:
        name_of, pairs = self._watched.follower.clip.name_of, zip(self._page, pictures, strict=True)
        self.show_tiles([Tile(name_of(at), picture, f"Frame {at}", True) for at, picture in pairs])
        more = f" {len(self._left):,} more follow." * bool(self._left)
        self.hint.setText(
            f"Click a frame that does hold an object: it stays without a label.{more}"
        )
