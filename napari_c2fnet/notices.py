"""Things that the user should know, though the work goes on. Each is said once."""

import logging
from collections.abc import Callable
from functools import cache

log = logging.getLogger("napari_c2fnet")
"""Prints to standard error unless a program listens to it, as the panel does."""


@cache
def notify(message: str) -> None:
    log.warning(message)


class Listener(logging.Handler):
    """Add it to `log`. `hear` is called on the thread that has something to say."""

    def __init__(self, hear: Callable[[str], object]) -> None:
        super().__init__(logging.WARNING)
        self.hear = hear

    def emit(self, record: logging.LogRecord) -> None:
        self.hear(record.getMessage())
