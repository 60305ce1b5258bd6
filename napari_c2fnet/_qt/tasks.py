"""Long work on a thread of its own, with a progress bar and a Cancel button."""

import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import QGridLayout, QProgressBar, QVBoxLayout, QWidget
from superqt import QElidingLabel

from napari_c2fnet._qt.widgets import button
from napari_c2fnet.errors import C2FNetError, CancelledError, describe
from napari_c2fnet.progress import Progress


def explain(error: Exception) -> str:
    """One line for the annotator. What they cannot mend is also printed in full."""
    if isinstance(error, C2FNetError):
        return str(error)
    if isinstance(error, OSError):
        return describe(error)
    traceback.print_exception(error)
    return f"Unexpected error: {error!r}"


class Task(QObject):
    progressed = Signal(str, float, float)
    ended = Signal(object, object, object)
    """The task, its result and its error. The signal keeps the task alive until it is delivered:
    a slot that was collected with its task would crash the program."""

    def __init__(self, work: Callable[[Progress], Any], lasting: bool) -> None:
        super().__init__()
        self.lasting = lasting
        self.cancelled = threading.Event()
        self.worker = threading.Thread(target=self._run, args=[work], daemon=True)
        self._reported = 0.0

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            self.ended.emit(self, work(self._report), None)
        except Exception as error:
            self.ended.emit(self, None, error)

    def _report(self, task: str, done: float, total: float) -> None:
        if self.cancelled.is_set():
            raise CancelledError("Cancelled.")
        if time.monotonic() - self._reported > 0.1:
            self._reported = time.monotonic()
            self.progressed.emit(task, done, total)


class Tasks(QObject):
    """The work that is going on, by title. One title runs once at a time."""

    started = Signal(str, object)
    changed = Signal()
    failed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.running: dict[str, Task] = {}

    def start(
        self,
        title: str,
        work: Callable[[Progress], Any],
        then: Callable[[Any], object] = lambda result: None,
        *,
        regardless: Callable[[], object] = lambda: None,
        otherwise: Callable[[str], object] | None = None,
        shown: bool = True,
        lasting: bool = False,
    ) -> Task:
        """`then` gets the result on the GUI thread, unless the work fails or is stopped.

        `regardless` comes before it, and also after a failure or Cancel: part may be done.
        `otherwise` gets the message of a failure or Cancel, in place of the signal `failed`.
        A `lasting` task is about no project, and is not stopped along with the rest.
        """
        if title in self.running:
            if shown:
                self.failed.emit(f"{title} is still going on. Try again when it has ended.")
            return self.running[title]
        task = self.running[title] = Task(work, lasting)

        def end(ended: Task, result: Any, error: Exception | None) -> None:
            if self.running.get(title) is not ended:
                return
            del self.running[title]
            regardless()
            if error is None:
                then(result)
            elif otherwise:
                otherwise(explain(error))
            elif not isinstance(error, CancelledError):
                self.failed.emit(explain(error))
            self.changed.emit()

        task.ended.connect(end, Qt.ConnectionType.QueuedConnection)
        if shown:
            self.started.emit(title, task)
        task.worker.start()
        self.changed.emit()
        return task

    def stop(self, *titles: str) -> list[threading.Thread]:
        """Cancels these tasks, or all of them. Returns their threads, which end soon."""
        titles = titles or tuple(t for t, task in self.running.items() if not task.lasting)
        stopped = [self.running.pop(title) for title in titles if title in self.running]
        for task in stopped:
            task.cancelled.set()
        return [task.worker for task in stopped]


class TaskRow(QWidget):
    def __init__(self, title: str, task: Task) -> None:
        super().__init__()
        self.task = task
        self.label, self.bar = QElidingLabel(f"{title}…"), QProgressBar()
        self.bar.setRange(0, 0)
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(6)
        self.cancel = button(
            "Cancel", "Stop this. Nothing that is saved is lost.", task.cancelled.set
        )
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(2)
        layout.addWidget(self.label, 0, 0)
        layout.addWidget(self.bar, 1, 0)
        layout.addWidget(self.cancel, 0, 1, 2, 1)
        layout.setColumnStretch(0, 1)
        self._start = (0.0, 0.0, time.monotonic())
        task.progressed.connect(self._show)
        task.ended.connect(self.deleteLater)

    def _show(self, text: str, done: float, total: float) -> None:
        if total != self._start[0] or done < self._start[1]:
            self._start = (total, done, time.monotonic())
        _, first, since = self._start
        if not total:
            text += f": {done:,.0f}" if done else "…"
        elif done > first and (elapsed := time.monotonic() - since) > 1:
            left = max(total - done, 0) * elapsed / (done - first)
            text += f", {left:.0f} s left" if left < 100 else f", {left / 60:.0f} min left"
        self.label.setText(text)
        self.bar.setRange(0, 1000 if total else 0)
        self.bar.setValue(round(1000 * min(done / (total or 1), 1)))


class TaskList(QWidget):
    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._rows = QVBoxLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        tasks.started.connect(self._add)

    def _add(self, title: str, task: Task) -> None:
        self._rows.addWidget(TaskRow(title, task))
