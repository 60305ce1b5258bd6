"""How long the rest will take, at the pace of the last few images."""

import time
from collections import deque
from statistics import fmean

from napari_c2fnet.session.editor import IDLE_SECONDS

LEAST, MOST = 3, 30


class Pace:
    def __init__(self) -> None:
        self._seconds: deque[float] = deque(maxlen=MOST)
        self._last = time.monotonic()

    def count(self) -> None:
        """Call it when an image is done."""
        last, self._last = self._last, time.monotonic()
        self._seconds.append(min(self._last - last, IDLE_SECONDS))

    def time_left(self, images: int) -> str:
        """Empty until a few have been done."""
        if len(self._seconds) < LEAST or not images:
            return ""
        minutes = max(round(images * fmean(self._seconds) / 60), 1)
        return f"{minutes} min left" if minutes < 100 else f"{minutes / 60:,.0f} h left"
