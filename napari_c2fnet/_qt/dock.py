"""The base of every entry in the Plugins menu. All docks of one viewer share one workspace."""

import atexit
from contextlib import suppress
from functools import partial
from typing import Any, cast

from napari.utils.notifications import show_error
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_c2fnet._qt.canvas.banner import Banner
from napari_c2fnet._qt.canvas.canvas import NapariCanvas
from napari_c2fnet._qt.loop import QtLoop
from napari_c2fnet._qt.timeline.bar import TimelineBar
from napari_c2fnet._qt.widgets import confirmed
from napari_c2fnet.notices import Listener, log
from napari_c2fnet.session.workspace import Workspace


class _Shared:
    """Lives from when a viewer's first dock opens until its last one closes."""

    def __init__(self, viewer: Any) -> None:
        self.key, self.docks, loop = id(viewer), set[int](), QtLoop()
        self.workspace = Workspace(loop, partial(NapariCanvas, viewer, loop))
        self.banner = Banner(viewer, self.workspace)
        self.timeline = TimelineBar(viewer, self.workspace)
        self.workspace.events.keys_changed.connect(self._rebind)
        fail = self.workspace.messages.fail
        self.listener = Listener(lambda text: loop.call_soon_threadsafe(partial(fail, text)))
        log.addHandler(self.listener)
        atexit.register(self.workspace.close)

    def _rebind(self) -> None:
        if controller := self.workspace.controller:
            cast(NapariCanvas, controller.canvas).bind_keys()

    def release(self, dock: int) -> None:
        self.docks.discard(dock)
        if not self.docks and _shared.get(self.key) is self:
            del _shared[self.key]
            log.removeHandler(self.listener)
            atexit.unregister(self.workspace.close)
            if problem := self.workspace.close():
                show_error(f"The last edits were not saved. {problem}")
            with suppress(RuntimeError):  # The window may have gone first.
                self.banner.deleteLater()
                self.timeline.deleteLater()


_shared: dict[int, _Shared] = {}


class Dock(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        # napari's proxy wraps each layer anew, and we tell layers apart by identity.
        self.viewer = viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        shared = _shared[id(viewer)] = _shared.get(id(viewer)) or _Shared(viewer)
        shared.docks.add(id(self))
        self.workspace, self.timeline_bar = shared.workspace, shared.timeline
        self._release = release = partial(shared.release, id(self))
        self.destroyed.connect(lambda: release())
        self.setMinimumWidth(300)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self.window().installEventFilter(self)
        elif event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._release()  # napari has closed the dock, and keeps the widget alive.
        return super().event(event)

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Tab stays in a field. On the canvas, the next letters would accept or delete."""
        return True

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        """Saves before the window closes, and keeps it open if that fails."""
        if event.type() != QEvent.Type.Close or not (controller := self.workspace.controller):
            return False
        if (problem := controller.flush()) and event.spontaneous():
            question = f"This image's edits are not saved. {problem}\n\nClose and lose them?"
            if not confirmed(self, "Not saved", question):
                event.ignore()
                return True
            self.workspace.close()  # So that the other docks do not ask again.
        return False


def show_dock(viewer: Any, title: str = "Annotate") -> Any:
    dock, widget = viewer.window.add_plugin_dock_widget("napari-c2fnet", title)
    dock.show()
    dock.raise_()
    return widget
