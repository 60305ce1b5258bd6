"""Things that the user should know, though the work goes on. Each is said once."""

import logging
from functools import cache

log = logging.getLogger("napari_c2fnet")
"""Prints to standard error unless a program listens to it, as the panel does."""


@cache
def notify(message: str) -> None:
    log.warning(message)
