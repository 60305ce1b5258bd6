"""The frames of videos, through PyAV. A video is never in memory whole."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from napari_c2fnet.errors import ImageError
from napari_c2fnet.files import stamp
from napari_c2fnet.images.raster import Raster, Shapes, no_frame, reading, upright, upright_shape
from napari_c2fnet.images.scan import EVERY_FRAME, FrameChoice
from napari_c2fnet.images.video_index import Numbered, VideoIndex
from napari_c2fnet.progress import Progress, no_progress

OPEN_VIDEOS = 3
RECENT_PIXELS = 32_000_000
"""Of each open video, for stepping back and for threads that ask out of turn: 15 HD frames."""
THUMBNAIL = 32
SAME = 10
"""Near-duplicates differ by less than this, out of 255, in every cell of their thumbnails. A mean
over the cells would hide a small thing that moves before a fixed camera."""


class Player:
    """Keeps its place in a video, so that reading on costs one frame's decoding."""

    def __init__(self, video_index: VideoIndex) -> None:
        self.video_index = video_index
        self._lock = threading.Lock()
        self._frames: Numbered | None = None
        self._converter = VideoReformatter()
        rows, columns = video_index.shape
        kept = min(max(RECENT_PIXELS // (rows * columns), 1), 32)
        self._recent: deque[tuple[int, av.VideoFrame]] = deque(maxlen=kept)

    def read(self, number: int) -> np.ndarray:
        with self._lock:
            frame = dict(self._recent).get(number) or self._advance(number)
            samples = self._converter.reformat(frame, format="rgb24").to_ndarray()
            # A copy, since a frame that was stored as RGB is still the decoder's.
            return upright(samples, self.video_index.orientation).copy()

    def close(self) -> None:
        """Does not wait for a thread that is reading: the file then closes with the player."""
        if self._lock.acquire(blocking=False):
            frames, self._frames = self._frames, None
            self._lock.release()
            if frames:
                frames.close()

    def _advance(self, number: int) -> av.VideoFrame:
        if self.video_index.count is not None and number >= self.video_index.count:
            raise no_frame(number)
        keyframe = self.video_index.keyframe(number)
        frames, self._frames = self._frames, None  # Not to be used again if it fails.
        nearest = keyframe.number if keyframe else 0
        if frames is None or not nearest - 1 <= self._recent[-1][0] < number:
            frames = self.video_index.frames(number)
        for found, frame in frames:
            self._recent.append((found, frame))
            if found == number:
                self._frames = frames
                return frame
            if found > number:
                raise ImageError(f"frame {number} is damaged")
        raise no_frame(number)


_players: dict[tuple[Path, str], Player] = {}
_players_lock = threading.Lock()


def _player(path: Path, progress: Progress = no_progress) -> Player:
    """One of the few most recently used is still open."""
    key = path.absolute(), stamp(path)
    player = _players.get(key) or Player(VideoIndex(*key, progress))
    with _players_lock:
        player = _players[key] = _players.pop(key, player)
        if len(_players) > OPEN_VIDEOS:
            _players.pop(next(iter(_players))).close()
    return player


def index_of(path: Path) -> VideoIndex:
    with reading(path):
        return _player(path).video_index


def close_videos() -> None:
    """Closes the videos that were read last. Windows cannot move or delete an open file."""
    with _players_lock:
        while _players:
            _players.popitem()[1].close()


def read(path: Path, frame: int | None) -> Raster:
    return Raster(_player(path).read(frame or 0))


def shapes(path: Path) -> Shapes:
    """A container that has no reliable timestamps is decoded once to count its frames."""
    video_index = _player(path).video_index
    if video_index.count is None:
        return dict(_choose(video_index, EVERY_FRAME, None, no_progress))
    return dict.fromkeys(range(video_index.count), video_index.shape)


def chosen(
    path: Path, choice: FrameChoice, after: int | None = None, progress: Progress = no_progress
) -> Iterator[tuple[int, tuple[int, int]]]:
    """The number and shape of each frame worth a look, as the video is decoded.

    `after` is the last frame that an interrupted call gave. Raises `ImageError` at the end if
    parts of the video were too damaged to decode.
    """
    with reading(path):
        video_index = _player(path, progress).video_index
        yield from _choose(video_index, choice, after, progress)
        if video_index.damaged:
            raise ImageError("is damaged in places; the frames that could be decoded were used")
        if video_index.is_cut_short():
            raise ImageError("is cut short; the frames up to its end were used. Copy it again")


def _choose(
    video_index: VideoIndex, choice: FrameChoice, after: int | None, progress: Progress
) -> Iterator[tuple[int, tuple[int, int]]]:
    shrinker, kept = VideoReformatter(), None
    try:
        with closing(video_index.frames(after or 0)) as frames:
            for number, frame in frames:
                total = video_index.count or video_index.estimate
                progress(
                    f"Reading {video_index.path.name}", number, total and max(total, number + 1)
                )
                if number < (after or 0) or number % choice.stride:
                    continue
                if not choice.duplicates:
                    small = shrinker.reformat(
                        frame, THUMBNAIL, THUMBNAIL, "rgb24", interpolation="AREA"
                    )
                    thumbnail = small.to_ndarray().astype(np.int16)
                    # Against the last frame kept, not the last seen, so that a slow drift adds up.
                    if kept is not None and np.abs(thumbnail - kept).max() < SAME:
                        continue
                    kept = thumbnail
                if number != after:
                    yield number, upright_shape(frame.height, frame.width, video_index.orientation)
    finally:
        video_index.remember()
