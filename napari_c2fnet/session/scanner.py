"""Tracking and scanning a clip in the background, near the playhead first."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.tracking.follower import Follower

REPORT_SECONDS = 0.3
IDLE_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Overview:
    """What the timeline draws. The arrays have a value for each frame."""

    stored: np.ndarray
    present: np.ndarray
    """The `bits` of the tracks."""
    scanned: np.ndarray
    doubts: np.ndarray
    classes: dict[int, str]
    """Of each track."""

    @classmethod
    def of(cls, follower: Follower) -> Overview:
        tracks, (_, waiting, present) = follower.tracks, follower.state()
        scanned = (follower.flags > 0) & ~waiting | tracks.labelled
        confirmed = int(np.bitwise_or.reduce(present[tracks.labelled]))
        classes = {i + 1: "" for i in range(confirmed.bit_length()) if confirmed >> i & 1}
        classes |= tracks.described(0, tracks.holders)[0]
        return cls(
            tracks.stored, present, scanned, follower.doubts(), dict(sorted(classes.items()))
        )


class Scanner:
    """It stands back while `busy` says that the annotator is waiting for something."""

    def __init__(
        self, follower: Follower, busy: Callable[[], bool], report: Callable[[Overview], object]
    ) -> None:
        self.playhead, self.scanning = 0, True
        """Without `scanning`, it only follows tracks."""
        self._follower, self._busy, self._report = follower, busy, report
        self._stopped = threading.Event()
        self.thread = threading.Thread(target=self._run, name="c2fnet-scanner", daemon=True)

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        follower, reported, due = self._follower, None, 0.0
        while not self._stopped.is_set():
            idle = self._busy() or not follower.segmenter
            frame = None if idle else follower.next_frame(self.playhead, scanning=self.scanning)
            if frame is not None:
                with suppress(C2FNetError):  # Reported when someone opens the frame.
                    follower.work(frame)
            now = follower.tracks, follower.worked
            if (
                not reported
                or (now[0] is not reported[0])
                or (now != reported and time.time() > due)
            ):
                self._report(Overview.of(follower))
                reported, due = now, time.time() + REPORT_SECONDS
            if frame is None:
                self._stopped.wait(IDLE_SECONDS)
