"""Long work on a thread of its own, which reports its progress and can be cancelled."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from psygnal import Signal

from napari_c2fnet.errors import CancelledError, explain
from napari_c2fnet.progress import Progress
from napari_c2fnet.session.events import Loop


class Task:
    progressed = Signal(str, float, float)

    def __init__(self, title: str, loop: Loop, shown: bool, lasting: bool) -> None:
        self.title, self.shown, self.lasting = title, shown, lasting
        self.cancelled = threading.Event()
        self.thread: threading.Thread
        self._loop, self._reported = loop, 0.0

    def report(self, text: str, done: float, total: float) -> None:
        if self.cancelled.is_set():
            raise CancelledError("Cancelled.")
        if time.monotonic() - self._reported > 0.1:
            self._reported = time.monotonic()
            self._loop.call_soon_threadsafe(partial(self.progressed.emit, text, done, total))


class Tasks:
    """The work that is going on, by title. Only one task with a title runs at a time."""

    changed = Signal()

    def __init__(self, loop: Loop, fail: Callable[[str], object]) -> None:
        self.running: dict[str, Task] = {}
        self._loop, self._fail = loop, fail

    def start(
        self,
        title: str,
        work: Callable[[Progress], Any],
        then: Callable[[Any], object] = lambda result: None,
        *,
        always: Callable[[], object] = lambda: None,
        on_error: Callable[[str], object] | None = None,
        shown: bool = True,
        lasting: bool = False,
    ) -> Task:
        """`then` gets the result on the loop's thread, unless the work fails or is stopped.

        `always` comes before it, and also after a failure or Cancel: part may be done.
        `on_error` gets the message of a failure or Cancel, which the panel then does not show.
        A `lasting` task is about no project, and is not stopped along with the rest.
        """
        if title in self.running:
            if shown:
                self._fail(f"{title} is still going on. Try again when it has ended.")
            return self.running[title]
        task = self.running[title] = Task(title, self._loop, shown, lasting)

        def run() -> None:
            try:
                self._loop.call_soon_threadsafe(partial(end, work(task.report), None))
            except Exception as error:
                self._loop.call_soon_threadsafe(partial(end, None, error))

        def end(result: Any, error: Exception | None) -> None:
            if self.running.get(title) is task:
                del self.running[title]
                always()
                if error is None:
                    then(result)
                elif on_error or not isinstance(error, CancelledError):
                    (on_error or self._fail)(explain(error))
            self.changed.emit()

        task.thread = threading.Thread(target=run, daemon=True)
        task.thread.start()
        self.changed.emit()
        return task

    def restart(self, title: str, *arguments: Any, shown: bool = False, **options: Any) -> None:
        """As `start`, for a question of which only the latest matters."""
        self.stop(title)
        self.start(title, *arguments, shown=shown, **options)

    def stop(self, *titles: str) -> list[threading.Thread]:
        """Cancels these tasks, or all of them. Returns their threads, which end soon."""
        titles = titles or tuple(t for t, task in self.running.items() if not task.lasting)
        stopped = [self.running.pop(title) for title in titles if title in self.running]
        for task in stopped:
            task.cancelled.set()
        return [task.thread for task in stopped]
