"""Where the endoscope's picture lies in a clip's frames: found, shown, and open to change."""

from dataclasses import astuple
from functools import partial

import numpy as np
from qtpy.QtWidgets import QLabel, QSpinBox, QVBoxLayout, QWidget

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.widgets import button, label, pixmap, row
from napari_c2fnet.marks import Box
from napari_c2fnet.session.thumbnails import thumbnail
from napari_c2fnet.session.timeline import Timeline
from napari_c2fnet.session.workspace import Workspace

SIZE = (400, 700)
ABOUT = (
    "The model is shown only the bright part, and exports blank the rest. "
    "Check that no name or date lies inside it."
)


class PictureAreaDialog(ProjectDialog):
    def __init__(self, workspace: Workspace, parent: QWidget, timeline: Timeline) -> None:
        super().__init__(workspace, parent, "The endoscope's picture")
        assert timeline.follower
        self._timeline, clip = timeline, timeline.follower.clip
        self._key = clip.key
        self._frame = np.zeros((*clip.first.shape, 3), np.uint8)
        self.picture, self.hint = QLabel(), label("Looking at the clip…", wrap=True)
        self.sides = [
            QSpinBox(prefix=f"{name} ", maximum=limit, toolTip="In the frame's pixels.")
            for name, limit in zip(
                ("Top", "Left", "Bottom", "Right"), clip.first.shape * 2, strict=True
            )
        ]
        self.use = button("Use this part", "For all frames of this clip.", self._use)
        whole = button("Use the whole frame", "As at first.", partial(self._set, None))
        layout = QVBoxLayout(self)
        for part in (self.picture, self.hint, row(*self.sides, whole, self.use)):
            layout.addWidget(part)
        for side in self.sides:
            side.valueChanged.connect(self._draw)
        self._draw()
        self.read(clip.find_area, self._found)

    @property
    def area(self) -> Box:
        return Box(*(side.value() for side in self.sides))

    def _found(self, found: tuple[Box | None, np.ndarray]) -> None:
        area, self._frame = found
        self.hint.setText("No smaller picture was found. " * (not area) + ABOUT)
        area = area or Box(0, 0, *self._frame.shape[:2])
        for side, value in zip(self.sides, astuple(area), strict=True):
            side.setValue(int(value))

    def _draw(self) -> None:
        inside = np.zeros(self._frame.shape[:2], bool)
        inside[self.area.slices] = True
        dimmed = np.where(inside[..., None], self._frame, self._frame // 2)
        self.picture.setPixmap(pixmap(thumbnail(dimmed, inside, SIZE)))
        self.use.setEnabled(min(self.area.shape) >= 16)

    def _use(self) -> None:
        self._set(self.area)

    def _set(self, area: Box | None) -> None:
        if self._timeline.follower and self._timeline.follower.clip.key == self._key:
            self._timeline.set_area(area)
        self.accept()
