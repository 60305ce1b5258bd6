"""How long work reports, and how it is stopped."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with (what is being done, amount done, total amount); a total of 0 means unknown.

To cancel the work, raise `CancelledError` from it.
"""


def no_progress(task: str, done: float, total: float) -> None:
    """The progress of work that nobody watches."""
