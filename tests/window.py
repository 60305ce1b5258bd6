"""A real napari window with the panel in it, worked by key and mouse events."""

import time
from contextlib import contextmanager

import napari
import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QKeyEvent, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_c2fnet._qt.dock import show_dock

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
NONE, SHIFT = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier
CTRL = Qt.KeyboardModifier.ControlModifier


class Window:
    def __init__(self, panel=True):
        self.start(panel)

    def start(self, panel=True):
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1366, 740)
        self.canvas = self.viewer.window._qt_viewer.canvas.native
        if panel:
            self.open_panel()

    def open_panel(self):
        self.panel = show_dock(self.viewer)
        self.workspace = self.panel.workspace

    def dock(self, title):
        return self.viewer.window.dock_widgets[f"{title} (napari-c2fnet)"]

    def choose(self, title):
        """From the Plugins menu. Returns the widget."""
        menus = (action.menu() for action in self.viewer.window.plugins_menu.actions())
        [action] = [a for menu in menus if menu for a in menu.actions() if title in a.text()]
        action.trigger()
        self.workspace = self.dock(title).workspace
        return self.dock(title)

    def open(self, path):
        self.workspace.open(path)
        self.wait(lambda: self.controller.editor and self.controller.editor.prediction)
        self.settle()

    def close(self):
        if self.viewer:
            self.viewer.close()
        self.viewer = None
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    @property
    def controller(self):
        return self.workspace.controller

    @property
    def layer(self):
        return self.controller.canvas.mask

    @property
    def name(self):
        return self.controller.editor.name if self.controller.editor else None

    @property
    def mask(self):
        """As it is on screen."""
        return self.controller.canvas.plane > 0

    @property
    def message(self):
        [dock, *_] = self.viewer.window.dock_widgets.values()
        return dock.status.text()

    def wait(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"timed out; the panel says {self.message!r}"
            QApplication.processEvents()
            time.sleep(0.001)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end)

    def finished(self, title):
        self.wait(lambda: title not in self.workspace.tasks.running)
        if self.controller:
            self.settle()

    def settle(self):
        QApplication.processEvents()
        self.wait(lambda: not self.controller.busy)

    def press(self, key, modifiers=NONE, *, settle=True):
        QTest.keyClick(self.canvas, getattr(Qt.Key, f"Key_{key}"), modifiers)
        if settle:
            self.settle()

    def hold(self, key, repeats):
        code = getattr(Qt.Key, f"Key_{key}")
        for repeat in range(repeats):
            event = QKeyEvent(QEvent.Type.KeyPress, code, NONE, key.lower(), repeat > 0)
            QApplication.sendEvent(self.canvas, event)
            self.settle()
        QTest.keyRelease(self.canvas, code)

    @contextmanager
    def holding(self, key):
        QTest.keyPress(self.canvas, getattr(Qt.Key, f"Key_{key}"))
        yield
        QTest.keyRelease(self.canvas, getattr(Qt.Key, f"Key_{key}"))

    def drag(self, *points, button=LEFT, modifiers=NONE, release=True, settle=True):
        """Through (row, column) points of the image. One point makes a click."""
        self.mouse(QEvent.Type.MouseMove, points[0], None, None, modifiers)
        self.mouse(QEvent.Type.MouseButtonPress, points[0], button, button, modifiers)
        for point in points[1:]:
            self.pause(0.02)  # napari and vispy drop moves that come faster than a hand makes them.
            self.mouse(QEvent.Type.MouseMove, point, None, button, modifiers)
            self.pause(0.02)
        if release:
            self.mouse(QEvent.Type.MouseButtonRelease, points[-1], button, None, modifiers)
        if settle:
            self.settle()

    def click(self, row, column, positive=True, **options):
        self.drag((row, column), button=LEFT if positive else RIGHT, **options)

    def mouse(self, kind, point, button, held, modifiers=NONE):
        camera, size = self.viewer.scene.camera, (self.canvas.height(), self.canvas.width())
        image = self.controller.canvas.image
        world = image.data_to_world((0,) * (image.ndim - 2) + tuple(point))
        shown = [world[axis - self.viewer.dims.ndim] for axis in self.viewer.dims.displayed]
        offset = np.subtract(shown, camera.center[-2:]) * camera.zoom
        at = QPointF(*(offset + np.divide(size, 2)).round()[::-1])
        nothing = Qt.MouseButton.NoButton
        on_screen = QPointF(self.canvas.mapToGlobal(at.toPoint()))
        event = QMouseEvent(kind, at, on_screen, button or nothing, held or nothing, modifiers)
        QApplication.sendEvent(self.canvas, event)
