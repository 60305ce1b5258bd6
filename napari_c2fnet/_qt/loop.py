"""Qt's event loop, in the form that `session` asks for."""

from collections.abc import Callable
from contextlib import suppress

from qtpy.QtCore import QObject, Qt, QTimer, Signal


class QtLoop(QObject):
    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def call_soon_threadsafe(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # Qt may have gone first, as the program ends.
            self._posted.emit(callback)

    def call_later(self, seconds: float, callback: Callable[[], object]) -> None:
        QTimer.singleShot(round(1000 * seconds), lambda: callback())

    def _call(self, callback: Callable[[], object]) -> None:
        callback()
