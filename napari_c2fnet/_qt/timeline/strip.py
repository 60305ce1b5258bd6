"""A clip as a strip: what each frame has, the model's doubts, and a row for each track."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPixmap
from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.widgets import as_html, pixmap
from napari_c2fnet.session.scanner import Overview
from napari_c2fnet.session.timeline import Timeline
from napari_c2fnet.tracking.keyframes import Stored, bits

ROW, DOUBTS, MOST_ROWS, FEWEST_FRAMES = 14, 5, 4, 20
UNSCANNED, SCANNED, EMPTY, LABELLED = "#26282b", "#555a60", "#3b6ea5", "#1d9360"
BY_MODEL, KEYFRAME, DOUBT, WATCHED = "#8a63b8", "#ffffff", "#f5a524", "#ffe066"
LEGEND = as_html(
    "Drag to move through the clip, and turn the wheel to zoom.\n"
    "Top row: white is a keyframe, green a label, blue an empty label, purple the model's label. "
    "Grey has been scanned.\nOrange: the model is in doubt.\n"
    "Below: a row for each track, bright where it is labelled.\n"
    "The yellow frame is the stretch that you have watched."
)


class Strip(QWidget):
    def __init__(self, colour_of: Callable[[str], str]) -> None:
        super().__init__(toolTip=LEGEND)
        self.timeline: Timeline | None = None
        self._colour_of = colour_of
        self._start, self._zoom = 0, 1.0
        self._drawn: tuple[object, QPixmap, list[int]] | None = None
        self.setFixedHeight(2 * ROW + DOUBTS)

    @property
    def frames(self) -> range:
        """Those that it spans. They follow the playhead."""
        timeline = self.timeline
        count = timeline.follower.clip.count if timeline and timeline.follower else 1
        length = min(max(round(count / self._zoom), FEWEST_FRAMES), count)
        if timeline and not self._start <= timeline.frame < self._start + length:
            self._start = timeline.frame - length // 4
        self._start = min(max(self._start, 0), count - length)
        return range(self._start, self._start + length)

    def x_of(self, frame: float) -> int:
        return round((frame - (frames := self.frames).start) * self.width() / len(frames))

    def mousePressEvent(self, event: Any) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        share = min(max(event.position().x() / self.width(), 0), 1 - 1e-9)
        if self.timeline and event.buttons() & Qt.MouseButton.LeftButton:
            self.timeline.seek(self.frames[int(share * len(self.frames))], rough=True)

    def wheelEvent(self, event: Any) -> None:
        if self.timeline and self.timeline.follower:
            frame, count = self.timeline.frame, self.timeline.follower.clip.count
            share = self.x_of(frame) / self.width()
            zoom = self._zoom * 1.5 ** (event.angleDelta().y() / 120)
            self._zoom = min(max(zoom, 1), max(count / FEWEST_FRAMES, 1))
            self._start = round(frame - share * count / self._zoom)
            self.update()

    def paintEvent(self, event: Any) -> None:
        if not ((timeline := self.timeline) and (overview := timeline.overview)):
            return
        key = overview, self.frames, self.width()
        if self._drawn is None or self._drawn[0] != key:
            self._drawn = key, *self._rows(overview)
        painter, (_, picture, numbers) = QPainter(self), self._drawn
        painter.drawPixmap(self.rect(), picture)
        painter.setPen(QColor("white"))
        for place, number in enumerate(numbers):
            width = painter.fontMetrics().horizontalAdvance(str(number)) + 4
            area = QRect(0, ROW + DOUBTS + place * ROW, width, ROW)
            painter.fillRect(area, QColor(0, 0, 0, 170))
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, str(number))
        left, right = self.x_of(timeline.stretch.start), self.x_of(timeline.stretch.stop)
        if len(timeline.stretch) > 1:
            painter.setPen(QPen(QColor(WATCHED), 2))
            painter.drawRect(left, 1, right - left, self.height() - 2)
        painter.fillRect(
            self.x_of(timeline.frame + 0.5) - 1, 0, 2, self.height(), QColor("#ff4d4d")
        )
        painter.end()

    def _rows(self, overview: Overview) -> tuple[QPixmap, list[int]]:
        """Where many frames share a column of pixels, it shows what any of them has."""
        frames, width = self.frames, self.width()
        starts, part = np.arange(width) * len(frames) // width, slice(frames.start, frames.stop)

        def row(height: int, *layers: tuple[np.ndarray, str]) -> np.ndarray:
            pixels = np.tile(_rgb(UNSCANNED), (height, width, 1))
            for where, colour in layers:
                pixels[1:, np.logical_or.reduceat(where[part], starts)] = _rgb(colour)
            return pixels

        stored, present = overview.stored, overview.present
        labelled, keyframes = stored >= Stored.PLAYBACK_LABEL, stored == Stored.KEYFRAME
        states = (overview.scanned, SCANNED), (stored == Stored.MODEL_LABEL, BY_MODEL)
        labels = (labelled, EMPTY), (labelled & (present != 0), LABELLED), (keyframes, KEYFRAME)
        rows = [row(ROW, *states, *labels), row(DOUBTS, (overview.doubts, DOUBT))]
        in_sight = int(np.bitwise_or.reduce(present[part]))
        numbers = [number for number in overview.classes if bits([number]) & in_sight][:MOST_ROWS]
        for number in numbers:
            own, colour = present & bits([number]) > 0, self._colour_of(overview.classes[number])
            pale = QColor(colour).darker(220).name()
            rows.append(
                row(ROW, (own, pale), (own & labelled, colour), (own & keyframes, KEYFRAME))
            )
        picture = np.vstack(rows if numbers else [*rows, row(ROW)])
        self.setFixedHeight(len(picture))
        return pixmap(picture), numbers


def _rgb(colour: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(colour[1:]), np.uint8)
