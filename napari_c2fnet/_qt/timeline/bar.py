"""The strip with its buttons. It is there only while a frame of a clip is open."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QInputDialog, QSizePolicy, QWidget

from napari_c2fnet._qt.dialogs.picture_area import PictureAreaDialog
from napari_c2fnet._qt.dialogs.sure_frames import SureFramesDialog
from napari_c2fnet._qt.panel.key_button import key_button
from napari_c2fnet._qt.timeline.strip import Strip
from napari_c2fnet._qt.widgets import choice, label, listen, menu_button, row, stack
from napari_c2fnet.errors import LabelError
from napari_c2fnet.project.classes import DEFAULT
from napari_c2fnet.session.confirming import Watched
from napari_c2fnet.session.timeline import Timeline
from napari_c2fnet.session.workspace import Workspace
from napari_c2fnet.tracking import track_edits
from napari_c2fnet.tracking.keyframes import Tracks

SPEEDS = {"1×": 1.0, "½×": 0.5, "¼×": 0.25, "⅛×": 0.125, "2×": 2.0, "4×": 4.0}


class TimelineBar(QWidget):
    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(holder := viewer.window._qt_viewer.dims.parentWidget())
        self.workspace, self.strip, self.where = workspace, Strip(self._colour_of), label()
        self.buttons = keys = {
            key: key_button(workspace, key)
            for key in ("Up", "Down", "Shift+D", "Shift+A", "Shift+N")
        }
        self.speed = choice(SPEEDS, "How fast the clip plays.", self._set_speed)
        self.speed.setMinimumContentsLength(2)
        edit = partial(partial, workspace.messages.trying, self._edit_track)
        self.tracks = menu_button("Track", "Change the selected object's track.", [
            ("End it here", "Take it out of this frame and all later ones.",
             edit(lambda _, number, at: track_edits.ended(number, at))),
            ("Split it here", "From this frame on, it is a new track.", edit(track_edits.split)),
            ("Join it to another…", "Make one track of two.", edit(self._joined)),
            ("Give all of it this class", "With the attributes that it has in this keyframe.",
             edit(track_edits.described_as)),
            None,
            ("Delete it", "Take it out of every frame.",
             edit(lambda _, number, at: track_edits.deleted(number))),
        ])  # fmt: skip

        def on_clip(action: Callable[[Timeline], object]) -> Callable[[], object]:
            return lambda: self.timeline and action(self.timeline)

        self.more = menu_button("Clip", "Settings and actions for this whole clip.", [
            ("Find the endoscope's picture…", "Keep the recorder's panel out of exports.",
             on_clip(lambda timeline: PictureAreaDialog(workspace, self, timeline).show())),
            ("Store the rest as model-labelled", "For scanned frames that nobody has worked on.",
             on_clip(Timeline.store_model_labels)),
            ("Scan in the background", "Without it, only tracks are followed.",
             on_clip(lambda timeline: timeline.set_scanning(not timeline.scanning))),
        ])  # fmt: skip
        self._scanning = self.more.menu().actions()[-1]
        self._scanning.setCheckable(True)
        play, pause, *others = keys.values()
        controls = play, pause, self.speed, self.where, *others, self.tracks, self.more
        stack(self, self.strip, row(*controls, stretch=(0, 0, 0, 1)))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        holder.layout().addWidget(self)
        listen(self, self._connect, workspace.events.opened, workspace.events.timeline_made)

    @property
    def timeline(self) -> Timeline | None:
        return self.workspace.controller.timeline if self.workspace.controller else None

    def _connect(self) -> None:
        if (timeline := self.timeline) and timeline is not self.strip.timeline:
            listen(self, self._show, timeline.changed)
            timeline.sure_frames_found.connect(self._ask)
            self._set_speed(self.speed.currentText())
        self.strip.timeline = timeline
        self._show()

    def _show(self) -> None:
        timeline = self.timeline
        self.setVisible(bool(timeline and timeline.follower))
        if not (timeline and timeline.follower):
            return
        clip, overview = timeline.follower.clip, timeline.overview
        minutes, seconds = divmod(int(timeline.frame / clip.rate), 60)
        parts = [f"{timeline.frame} of {clip.count}"]
        parts += [f"{minutes}:{seconds:02}"] * clip.is_video
        if overview and not overview.scanned.all():
            parts.append(f"{int(100 * overview.scanned.mean())}% scanned")
        self.where.setText(" · ".join(parts))
        self.buttons["Up"].setVisible(not timeline.direction)
        self.buttons["Down"].setVisible(bool(timeline.direction))
        for key in ("Shift+A", "Shift+N"):
            self.buttons[key].setEnabled(not self.workspace.reviewing)
        self._scanning.setChecked(timeline.scanning)
        self.strip.update()

    def _set_speed(self, text: str) -> None:
        if self.timeline:
            self.timeline.speed = SPEEDS[text]

    def _ask(self, watched: Watched, frames: list[int]) -> None:
        if self.timeline:
            SureFramesDialog(self.workspace, self, self.timeline, watched, frames).show()

    def _colour_of(self, name: str) -> str:
        status = self.workspace.controller.status if self.workspace.controller else None
        kinds = status.classes if status else [DEFAULT]
        return next((kind for kind in kinds if kind.name == name), kinds[0]).colour

    def _edit_track(self, make: Callable[[Tracks, int, int], track_edits.TrackEdit | None]) -> None:
        timeline, controller = self.timeline, self.workspace.controller
        if not (timeline and timeline.follower and timeline.overview and controller):
            return
        number = controller.status.render.selected if controller.status else 0
        if controller.previewing or number not in timeline.overview.classes:
            timeline.pause()
            raise LabelError("Pause, and select an object that has been accepted in some frame.")
        if edit := make(timeline.follower.tracks, number, timeline.frame):
            timeline.edit_track(edit)

    def _joined(self, tracks: Tracks, number: int, at: int) -> track_edits.TrackEdit | None:
        classes = self.timeline.overview.classes if self.timeline and self.timeline.overview else {}
        others = {f"{i} {name}".strip(): i for i, name in classes.items() if i != number}
        if not others:
            raise LabelError("There is no other track.")
        question = f"Track {number} is the same object as"
        chosen, sure = QInputDialog.getItem(self, "Join", question, list(others), editable=False)
        return track_edits.joined(tracks, number, others[chosen]) if sure else None
