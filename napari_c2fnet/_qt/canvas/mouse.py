"""The mouse on the mask layer: clicks, scribbles and boxes, and where the brush has been."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from napari_c2fnet._qt.canvas.layers import Layers
from napari_c2fnet.marks import Box, Click, Mark, Point, Scribble, trace

CLICK_MODE = "pan_zoom"
"""napari's tool that paints nothing serves as ours."""
SLIP_PIXELS = 5
"""A hand moves this far on the screen during a click."""
LEFT, RIGHT, MIDDLE = 1, 2, 3


class Mouse:
    def __init__(
        self,
        layers: Layers,
        marked: Callable[[Mark], None],
        stroked: Callable[[np.ndarray], None],
    ) -> None:
        self.layers, self.mask, self.viewer = layers, layers.mask, layers.viewer
        self.dragging = False
        self._marked, self._stroked = marked, stroked
        self._panning = False
        self._double_clicks: list[Any] = []
        self.mask.mouse_drag_callbacks.append(self._drag)
        for layer in set(layers.own) - {self.mask}:
            layer.mouse_drag_callbacks.append(self._click_through)
        self.mask.events.mode.connect(self._claim)
        self.viewer.layers.selection.events.active.connect(self._claim)
        self.mask.bind_key("Space", self._hold_to_pan, overwrite=True)
        self._claim()

    def release(self) -> None:
        """Leaves the layer and the viewer as napari makes them."""
        self.viewer.layers.selection.events.active.disconnect(self._claim)
        self.mask.events.mode.disconnect(self._claim)
        self.mask.mouse_drag_callbacks.remove(self._drag)
        self.mask.mouse_pan = self.mask.mode == CLICK_MODE
        self.viewer.mouse_double_click_callbacks.extend(self._double_clicks)

    def _claim(self, event: object = None) -> None:
        """Keeps napari from panning on a drag, and from zooming on two quick clicks."""
        clicking = self.mask.mode == CLICK_MODE
        self.mask.mouse_pan = clicking and self._panning
        if clicking and not self._panning:
            self.mask.cursor = "cross"
        callbacks = self.viewer.mouse_double_click_callbacks
        ours = clicking and self.viewer.layers.selection.active is self.mask
        giver, taker = (
            (callbacks, self._double_clicks) if ours else (self._double_clicks, callbacks)
        )
        taker.extend(giver)
        giver.clear()

    def _hold_to_pan(self, layer: object) -> Iterator[None]:
        mode, self._panning = self.mask.mode, True
        self.mask.mode = CLICK_MODE
        self._claim()
        yield
        self._panning = False
        self.mask.mode = mode
        self._claim()

    def _drag(self, layer: object, event: Any) -> Iterator[None]:
        if self._panning or "Alt" in event.modifiers:
            return
        self.dragging = True
        try:
            if self.mask.mode in ("paint", "erase") and event.button == LEFT:
                yield from self._follow_brush(event)
            elif self.mask.mode == CLICK_MODE and event.button == MIDDLE:
                yield from self._pan(event)
            elif self.mask.mode == CLICK_MODE:
                yield from self._mark(event)
        finally:
            self.dragging = False

    def _click_through(self, layer: object, event: Any) -> Iterator[None]:
        """A click is meant for the mask, also while the image is selected for its contrast."""
        pressed, click = np.array(event.pos), Click(*self._point(event), event.button == LEFT)
        yield
        while event.type == "mouse_move":
            yield
        if np.hypot(*(event.pos - pressed)) <= SLIP_PIXELS:
            self.layers.restore()
            if self.mask.mode == CLICK_MODE:
                self._marked(click)

    def _mark(self, event: Any) -> Iterator[None]:
        boxing, positive = "Shift" in event.modifiers, event.button == LEFT
        pressed, points = np.array(event.pos), [self._point(event)]
        mark: Mark = Click(*points[0], positive)
        yield
        while event.type == "mouse_move":
            points.append(self._point(event))
            if not isinstance(mark, Click) or np.hypot(*(event.pos - pressed)) > SLIP_PIXELS:
                (top, left), (bottom, right) = np.sort([points[0], points[-1]], 0).tolist()
                box = Box(top, left, bottom + 1, right + 1).clipped(self.layers.known.shape)
                mark = box if boxing else Scribble(tuple(dict.fromkeys(points)), positive)
                self.layers.sketch(mark)
            yield
        if not isinstance(mark, Click):
            self.layers.sketch(None)
        if not isinstance(mark, Box) or min(mark.shape) > 1:
            self._marked(mark)

    def _follow_brush(self, event: Any) -> Iterator[None]:
        """napari reports only pixels that change, but all that the brush passes over are meant."""
        points = [self._point(event)]
        yield
        while event.type == "mouse_move":
            points.append(self._point(event))
            yield
        shape, width = self.layers.known.shape, max(int(self.mask.brush_size) - 1, 1)
        self._stroked(trace(points, Box(0, 0, *shape), shape, width))

    def _pan(self, event: Any) -> Iterator[None]:
        camera, grabbed = self.viewer.scene.camera, np.array(event.position)
        yield
        while event.type == "mouse_move":
            shift = (grabbed - event.position)[list(self.viewer.dims.displayed)]
            camera.center = tuple(camera.center[-2:] + shift)
            yield

    def _point(self, event: Any) -> Point:
        row, column = self.mask.world_to_data(event.position)[-2:]
        return round(row), round(column)
