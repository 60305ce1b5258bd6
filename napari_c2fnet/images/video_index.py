"""Decoding a video from any frame on, with the numbers that counting from its start would give.

Seeking by time lands on the wrong frame in AVI and MPG files. So a seek only comes near, and a
keyframe is then recognised by its place in the file. Its number comes from the timestamps where
those can be trusted, and otherwise from having once counted up to it.
"""

import hashlib
import json
import re
import threading
from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer

from napari_c2fnet.errors import ImageError
from napari_c2fnet.files import atomic_write, cache_folder
from napari_c2fnet.images.raster import reading, upright, upright_shape
from napari_c2fnet.progress import Progress

# A playlist that is named like a video would have FFmpeg fetch whatever it lists.
CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,mxf,ogg,m4v,h264,hevc"
TIMED = {"mov", "matroska", "mpegts"}
"""The containers that give each frame the time at which it is shown."""
REORDERING = 24
"""More frames than any codec moves between the order of storing and the order of showing."""
SPACING = 8
"""The fewest frames between two seek points; in some codecs every frame is a keyframe."""
PLACES = 2**16
"""More packets than ever follow one byte offset."""
ORIENTATIONS = {(-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4, (0, 1, 1, 0): 5,
                (0, 1, -1, 0): 6, (0, -1, -1, 0): 7, (0, -1, 1, 0): 8}  # fmt: skip
"""From a display matrix to EXIF's number for it."""

type Packet = av.Packet[av.VideoStream]
Packets = Iterator[tuple[int, Packet]]
Numbered = Generator[tuple[int, av.VideoFrame]]


class Keyframe(NamedTuple):
    """A keyframe, from which decoding can start."""

    number: int
    place: int
    size: int
    time: int


class VideoIndex:
    """What is known about one video. It holds no file open, and threads may share it."""

    def __init__(self, path: Path, stamp: str, progress: Progress) -> None:
        self.path = path
        self.damaged = False
        """Whether decoding has had to pass over anything."""
        self._lock = threading.Lock()
        key = hashlib.sha256(ascii((str(path), stamp, av.__version__)).encode()).hexdigest()
        self._notes = cache_folder() / "videos" / f"{key[:32]}.json"
        with _open(self.path) as stream:
            frames = self._decode(_packets(stream))
            if (first := next(frames, None)) is None:
                raise ImageError("has no frame that can be decoded")
            self.orientation = _orientation(first)
            self.shape = upright_shape(first.height, first.width, self.orientation)
            self.keyframes: list[Keyframe] = []
            self.count: int | None = None
            """How many frames there are, once that is known."""
            seconds = (_input(stream).duration or 0) / av.time_base
            self.rate = float(stream.guessed_rate or 0)
            self.estimate = round(seconds * self.rate)
            try:
                self.count, keyframes = json.loads(self._notes.read_bytes())
                self.keyframes = [Keyframe(*keyframe) for keyframe in keyframes]
            except OSError, ValueError, TypeError:
                container = stream.container.format.name.split(",")[0]
                # VP8 stores frames that are never shown.
                if container in TIMED and stream.cctx.name != "vp8":
                    times = [frame.pts for frame in chain([first], islice(frames, REORDERING))]
                    self._survey(times, progress)

    def keyframe(self, number: int) -> Keyframe | None:
        """The last one at or before a frame."""
        after = bisect_right(self.keyframes, number, key=lambda keyframe: keyframe.number)
        return self.keyframes[after - 1] if after else None

    def frames(self, start: int = 0) -> Numbered:
        """Numbered frames to the end of the video, from `start` or a little before it."""
        keyframe = self.keyframe(start)
        while keyframe and keyframe.number:
            # Where seeking fails, skipping packets is still far quicker than decoding them.
            for seek in True, False:
                if (yield from self._frames_from(keyframe, seek)):
                    return
            keyframe = self.keyframe(keyframe.number - 1)
        yield from self._frames_from(None, False)

    def is_cut_short(self) -> bool:
        """Whether the file ends before its header says, as after an interrupted copy."""
        with _open(self.path) as stream:
            unit, end, broken = float(stream.time_base or 0), 0.0, False
            for _, packet in _packets(stream):
                if packet.size:
                    end = max(
                        end, ((packet.pts or packet.dts or 0) + (packet.duration or 0)) * unit
                    )
                    broken = packet.is_corrupt
            stated = (stream.duration or 0) * unit
            if clock := re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", "")):
                stated = stated or float(
                    np.array(clock.groups(), float) @ [3600, 60, 1]
                )  # Matroska's.
        return broken or end < stated - 1

    def remember(self) -> None:
        """Spares later processes the survey or the count. The notes are numbers, not pictures."""
        with suppress(OSError):  # Without a cache it is only slower.
            self._notes.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._notes) as partial, self._lock:
                partial.write_text(json.dumps([self.count, self.keyframes]), "ascii")

    def _survey(self, first_times: list[int | None], progress: Progress) -> None:
        """Numbers the keyframes by their timestamps, if those agree with the frames decoded."""
        times, seen = [], []
        with _open(self.path) as stream:
            for place, packet in _packets(stream):
                if not packet.size or packet.is_discard:
                    continue
                if packet.pts is None:
                    return
                if packet.is_keyframe:
                    seen.append((packet.pts, _keyframe(place, packet)))
                times.append(packet.pts)
                if len(times) % 500 == 0:
                    progress(f"Opening {self.path.name}", len(times), self.estimate)
        stored = np.array(times, np.int64)
        order = np.argsort(stored, kind="stable")
        shown = stored[order]
        # A recording that was cut begins with frames that cannot be decoded.
        shown = shown[np.searchsorted(shown, first_times[0] or 0) :]
        if (
            shown[: len(first_times)].tolist() != first_times
            or not np.diff(shown).all()
            or np.abs(order - np.arange(len(order))).max() > REORDERING
        ):
            return
        for time, keyframe in seen:
            if time >= shown[0]:
                self._learn(keyframe._replace(number=int(np.searchsorted(shown, time))))
        self.count = len(shown)
        self.remember()

    def _learn(self, keyframe: Keyframe) -> None:
        with self._lock:
            if not self.keyframes or keyframe.number >= self.keyframes[-1].number + SPACING:
                self.keyframes.append(keyframe)

    def _frames_from(
        self, start: Keyframe | None, seek: bool
    ) -> Generator[tuple[int, av.VideoFrame], None, bool]:
        """Returns whether it found where to start."""
        numbers = {keyframe.place: keyframe.number for keyframe in self.keyframes}
        seen: dict[int | None, Keyframe] = {}
        number = 0
        with _open(self.path) as stream:
            packets = _packets_from(stream, start, seek) if start else _packets(stream)
            frames = self._decode(_tagged(packets, seen))
            if start:
                near = islice(frames, REORDERING)
                if (first := next((f for f in near if f.pts == start.place), None)) is None:
                    return False
                frames, number = chain([first], frames), start.number
            for frame in frames:
                if candidate := seen.pop(frame.pts, None):
                    # Frames that damage has swallowed do not shift the rest of the video.
                    number = max(number, numbers.get(candidate.place, 0))
                    if frame.key_frame:
                        self._learn(candidate._replace(number=number))
                yield number, frame
                number += 1
        if self.count is None:
            self.count = number
        return True

    def _decode(self, packets: Packets) -> Iterator[av.VideoFrame]:
        started = False
        for _, packet in packets:
            try:
                for frame in packet.decode():
                    started = True
                    yield frame
            except av.InvalidDataError:
                self.damaged |= started


@contextmanager
def _open(path: Path) -> Iterator[av.VideoStream]:
    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
    with av.open(path, container_options=options) as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise ImageError("holds no video")
        if stream.cctx.width:
            upright_shape(stream.cctx.height, stream.cctx.width)
        stream.cctx.thread_type = "AUTO"
        yield stream


def first_frame(path: Path) -> np.ndarray:
    """At once, however long the video is: it needs no index."""
    with reading(path), _open(path) as stream:
        frame = next(_input(stream).decode(stream))
        return upright(frame.to_ndarray(format="rgb24"), _orientation(frame))


def _keyframe(place: int, packet: Packet) -> Keyframe:
    time = packet.pts if packet.dts is None else packet.dts
    return Keyframe(0, place, packet.size, time or 0)


def _input(stream: av.VideoStream) -> InputContainer:
    return cast(InputContainer, stream.container)


def _packets(stream: av.VideoStream) -> Packets:
    """Each with its place, which counts on from the last packet that had a byte offset of its own.

    In WMV files several packets share an offset, and in MPG files many have none.
    """
    place = 0
    for packet in _input(stream).demux(stream):
        if packet.pos is None or packet.pos == place // PLACES:
            place += 1
        else:
            place = packet.pos * PLACES
        yield place, packet


def _packets_from(stream: av.VideoStream, start: Keyframe, seek: bool) -> Packets:
    """From the seek point's own packet on; none if that does not turn up."""
    packets = _packets(stream)
    if seek:
        try:
            _input(stream).seek(start.time - int(1 / (stream.time_base or 1)), stream=stream)
        except av.FFmpegError:
            return
        # Places are right only from the second offset after a seek.
        landed = next(packets, None)
        if landed is None or landed[0] // PLACES >= start.place // PLACES:
            return
    place, packet = next((p for p in packets if p[0] >= start.place), (None, None))
    if packet is not None and (place, packet.size) == (start.place, start.size):
        yield start.place, packet
        yield from packets


def _tagged(packets: Packets, seen: dict[int | None, Keyframe]) -> Packets:
    """A decoder hands a packet's timestamp on to its frame, so that can carry the place."""
    for place, packet in packets:
        if packet.is_keyframe:
            seen[place] = _keyframe(place, packet)
        packet.pts = place
        yield place, packet


def _orientation(frame: av.VideoFrame) -> int:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
    a, b, c, d = np.round(turn / np.abs(turn).max(initial=1)).astype(int).tolist()
    return ORIENTATIONS.get((a, b, c, d), 1)
