"""Moving through the clip that the open image is in, and acting on what has been watched."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

import numpy as np
from psygnal import Signal

from napari_c2fnet.errors import C2FNetError, explain
from napari_c2fnet.marks import Box
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.stretches import Stretch, undo_stretch
from napari_c2fnet.session.confirming import Saved, Watched
from napari_c2fnet.session.controller import Controller
from napari_c2fnet.session.events import Events, ImageStatus, Loop
from napari_c2fnet.session.finetuner import FINETUNING
from napari_c2fnet.session.messages import Messages
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.playback import Projector, Still
from napari_c2fnet.session.scanner import Overview, Scanner
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.tasks import Tasks
from napari_c2fnet.session.undo import Step
from napari_c2fnet.tracking import track_edits
from napari_c2fnet.tracking.carry import store_model_labels
from napari_c2fnet.tracking.follower import Follower

LANDING_SECONDS = 0.2
"""A frame is opened for editing once the playhead has rested on it so long."""
OPENING, SAVING = "Opening the clip", "Changing the clip"


class Host(Protocol):
    """What it needs of the `Workspace` that owns it."""

    loop: Loop
    events: Events
    messages: Messages
    tasks: Tasks
    model: Model | None
    reviewing: bool

    def run_on_project(
        self, title: str, work: Callable[..., Any], then: Callable[[Any], object]
    ) -> None: ...


class Timeline:
    """Call it on the loop's thread. No frame is ever dropped: a slow computer plays slower."""

    changed = Signal()
    sure_frames_found = Signal(object, list)
    """With a `Watched` that waits until someone has looked at these frames."""

    def __init__(self, workspace: Host, controller: Controller, session: Session) -> None:
        self._workspace, self._controller, self._session = workspace, controller, session
        self.follower: Follower | None = None
        self.overview: Overview | None = None
        self.frame = self._anchor = 0
        """The one on screen, and the one where watching began."""
        self.direction, self.speed, self.scanning = 0, 1.0, True
        self._seen: dict[int, Step] = {}
        self._undoable: list[Stretch] = []
        self._scanner: Scanner | None = None
        self._projector: Projector
        self._pool = ThreadPoolExecutor(1, "c2fnet-playback")
        self._turn = 0
        """Counts the moves. What was asked for before the latest one is not shown."""
        self._fetching = False
        self._wanted: Callable[[], object] | None = None
        self._asked: tuple[object, str] | None = None
        self._due = self._active = 0.0
        workspace.events.image_shown.connect(self._image_shown)
        workspace.events.accepted.connect(self._accepted)
        workspace.events.entries_changed.connect(self._look_again)
        workspace.tasks.changed.connect(self._announce)

    @property
    def stretch(self) -> range:
        """The frames that have been watched since the last jump."""
        return range(min(self._anchor, self.frame), max(self._anchor, self.frame) + 1)

    @property
    def moving(self) -> bool:
        """Whether the playhead has yet to come to rest on a frame that can be edited."""
        return bool(self.direction or self._fetching or self._controller.previewing)

    def close(self) -> None:
        self._workspace.events.image_shown.disconnect(self._image_shown)
        self._workspace.events.accepted.disconnect(self._accepted)
        self._workspace.events.entries_changed.disconnect(self._look_again)
        self._workspace.tasks.changed.disconnect(self._announce)
        scanner = self._scanner
        self._open(None)
        self._pool.shutdown(cancel_futures=True)
        if scanner:
            scanner.thread.join(5)

    def play(self, direction: int = 1) -> None:
        if direction != self.direction and self._leave():
            self.direction, self._due = direction, time.monotonic()
            self._play_on()
            self.changed.emit()

    def pause(self) -> None:
        if self.moving:
            self._halt()
            self._land(self._turn)

    def step(self, count: int) -> None:
        if self.direction:
            self.pause()
        elif not self._fetching:  # A key that is held down must not run ahead of the screen.
            self.seek(self.frame + count)

    def seek(self, frame: int, *, rough: bool = False) -> None:
        """While someone is dragging, a `rough` frame that decodes at once is shown first."""
        if not (self._leave() and self.follower):
            return
        frame = min(max(frame, 0), self.follower.clip.count - 1)
        quick = self.follower.clip.quick_frame(frame) if rough else frame
        near = 0 <= frame - self.frame <= 5

        def rest() -> None:
            after = partial(self._land, self._turn) if self.frame == frame else exact
            self._workspace.loop.call_later(LANDING_SECONDS, after)

        def exact(turn: int = self._turn) -> None:
            if turn == self._turn:
                self._fetch(frame, rest)

        self._fetch(frame if near else quick, rest, waits=not rough)

    def next_doubt(self) -> None:
        if self.overview is not None:
            starts = np.flatnonzero(np.diff(self.overview.doubts, prepend=False))[::2]
            if starts.size:
                self.seek(int(starts[np.searchsorted(starts, self.frame, "right") % starts.size]))
            else:
                self._workspace.messages.news = "The model has no doubt in what it has scanned."

    def confirm(self, *, empty: bool) -> None:
        """Makes labels of the `stretch`: its masks as they were shown, or `empty` ones."""
        workspace, follower, model = self._workspace, self.follower, self._workspace.model
        if not follower or workspace.reviewing or self._controller.canvas.dragging:
            return
        if not (follower.segmenter or workspace.messages.no_model):
            workspace.messages.fail("The model is on its way. It checks a stretch for objects.")
            return
        steps = {frame: self._seen[frame] for frame in self.stretch if frame in self._seen}
        saved, onwards = self._controller.save(), 1 if self.frame >= self._anchor else -1

        def check(progress: Progress) -> tuple[Watched, list[int]]:
            saved.result()
            watched = Watched(follower, steps, empty, model.version if model else None, time.time())
            return watched, watched.sure_frames(progress)

        def checked(found: tuple[Watched, list[int]]) -> None:
            self.sure_frames_found.emit(*found) if found[1] else self.save(found[0])

        if steps:
            workspace.messages.clear()
            workspace.tasks.start(f"Checking frames {min(steps)} to {max(steps)}", check, checked)
            self.seek(self.frame + onwards)
            self._anchor = min(max(self.frame + onwards, 0), follower.clip.count - 1)

    def save(self, watched: Watched, without: Collection[int] = ()) -> None:
        self._write(f"Saving from frame {min(watched.steps)}", partial(watched.save, without))

    def edit_track(self, edit: track_edits.TrackEdit) -> None:
        def work(progress: Progress) -> Saved:
            assert follower
            stretch = track_edits.apply(follower.clip, edit, progress)
            return Saved(stretch, f"{edit.summary} Ctrl+Z undoes it.")

        if follower := self.follower:
            self.pause()
            self._write(SAVING, work)

    def store_model_labels(self) -> None:
        if (follower := self.follower) and (model := self._workspace.model):
            work = partial(store_model_labels, follower, model.version)
            self._write(SAVING, lambda progress: Saved(None, work(progress).summary))

    def undo(self) -> bool:
        """Takes back the last stretch or change to a track. Says whether there was one."""
        if not self._undoable:
            return False
        project, stretch = self._session.project, self._undoable.pop()

        def work(progress: Progress) -> Saved:
            undo_stretch(project, stretch)
            return Saved(None, f"Undid the change to {stretch.count:,} of the frames.")

        self._write(f"Undoing {len(self._undoable) + 1}", work)
        return True

    def set_area(self, area: Box | None) -> None:
        if follower := self.follower:
            self.pause()
            self._controller.replan(partial(self._session.set_area, follower.clip, area))

    def set_scanning(self, on: bool) -> None:
        self.scanning = on
        self._announce()

    def _write(self, title: str, work: Callable[[Progress], Saved]) -> None:
        def note(saved: Saved) -> None:
            self._undoable += [saved.stretch] if saved.stretch else []

        self._workspace.run_on_project(title, lambda _, progress: work(progress), note)

    def _accepted(self) -> None:
        self._undoable.clear()

    def _image_shown(self, status: ImageStatus) -> None:
        name, followers = status.render.editor.name, self._session.offers.followers
        self._active = time.monotonic()
        if (known := followers.known(name)) is not self.follower or not known:
            self._open(known)
            if not known and (followers, name) != self._asked:
                self._asked = followers, name
                self._workspace.tasks.restart(
                    OPENING, lambda _: followers.of(name), self._opened, on_error=lambda _: None
                )
        if self.follower and not self._controller.previewing:
            self._arrive(self.follower.clip.frame_of(name) or 0, status.render.step)

    def _opened(self, follower: Follower | None) -> None:
        if follower and (status := self._controller.status):
            self._image_shown(status)

    def _look_again(self) -> None:
        self._asked = None
        if status := self._controller.status:
            self._image_shown(status)

    def _open(self, follower: Follower | None) -> None:
        if follower is self.follower:
            return
        if self._scanner:
            self._scanner.stop()
        if not (follower and self.follower and follower.clip.key == self.follower.clip.key):
            self._halt()
            self._controller.preview(None)
            self._seen, self._undoable, self.overview = {}, [], None
        self.follower, self._scanner = follower, None
        if follower:
            report = self._workspace.loop.call_soon_threadsafe
            self._projector = Projector(follower)
            self._scanner = Scanner(
                follower, self._busy, lambda x: report(partial(self._scanned, follower, x))
            )
        self._announce()
        if self._scanner:
            self._scanner.thread.start()

    def _busy(self) -> bool:
        """Playing, scrubbing and clicks come before the scanner."""
        waiting = self._controller.busy or self.moving
        return waiting or time.monotonic() < self._active + LANDING_SECONDS

    def _scanned(self, follower: Follower, overview: Overview) -> None:
        if follower is self.follower:
            self.overview = overview
            self.changed.emit()

    def _arrive(self, frame: int, step: Step) -> None:
        """A frame is on screen. The stretch goes on unless an open frame has been passed over."""
        assert self.follower
        between = slice(min(frame, self.frame) + 1, max(frame, self.frame))
        if not (self._seen and self.follower.tracks.labelled[between].all()):
            self._seen, self._anchor = {}, frame
        if self._anchor in self.follower.tracks.keyframes:
            self._anchor += int(np.sign(frame - self._anchor))
        self.frame, self._seen[frame] = frame, step
        self._announce()

    def _announce(self) -> None:
        if self._scanner:  # A fine-tune has the lowest priority, and the scan would starve it.
            scanning = self.scanning and FINETUNING not in self._workspace.tasks.running
            self._scanner.playhead, self._scanner.scanning = self.frame, scanning
        self.changed.emit()

    def _leave(self) -> bool:
        """Saves the open frame's edits, before others are shown over it."""
        if not self.follower or self._controller.canvas.dragging:
            return False
        self._halt()
        if not self._controller.previewing:
            self._pool.submit(self._controller.save().result)
        return True

    def _halt(self) -> None:
        self._turn, self.direction, self._wanted = self._turn + 1, 0, None
        self.changed.emit()

    def _play_on(self) -> None:
        assert self.follower
        if 0 <= (frame := self.frame + self.direction) < self.follower.clip.count:
            self._due = max(
                self._due + 1 / (self.follower.clip.rate * self.speed), time.monotonic()
            )
            self._fetch(frame, self._play_on)
        else:
            self.pause()

    def _fetch(self, frame: int, then: Callable[[], object], *, waits: bool = True) -> None:
        """Shows a frame. Of those asked for while one is being decoded, only the last counts."""
        if self._fetching:
            self._wanted = partial(self._fetch, frame, then, waits=waits)
            return
        loop, turn, self._fetching = self._workspace.loop, self._turn, True

        def fetched(future: Future[Still]) -> None:
            early = self._due - time.monotonic() if self.direction and turn == self._turn else 0
            if early > 0.002:
                loop.call_later(early, partial(fetched, future))
                return
            self._fetching, wanted, self._wanted = False, self._wanted, None
            if turn == self._turn or (wanted and not waits):
                self._show(future, then if turn == self._turn else lambda: None)
            if wanted:
                wanted()

        self._pool.submit(self._projector.still, frame, waits=waits).add_done_callback(
            lambda future: loop.call_soon_threadsafe(partial(fetched, future))
        )

    def _show(self, future: Future[Still], then: Callable[[], object]) -> None:
        try:
            still = future.result()
        except C2FNetError as error:
            self.pause()
            self._workspace.messages.fail(explain(error))
            return
        self._controller.preview(still.pixels)
        self._arrive(still.frame, still.step)
        then()

    def _land(self, turn: int) -> None:
        """Opens the frame under the playhead for editing."""

        def landed() -> None:
            if turn == self._turn and (status := self._controller.status):
                self._controller.preview(None)
                self._image_shown(status)

        if turn == self._turn and self.follower:
            self._controller.run(
                partial(self._session.go_along, self.follower.clip, self.frame), landed
            )
