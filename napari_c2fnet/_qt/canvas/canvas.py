"""Joins napari's layers, mouse and keys to a controller."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels

from napari_c2fnet._qt.canvas.alignment import Alignment
from napari_c2fnet._qt.canvas.bindings import bind_keys
from napari_c2fnet._qt.canvas.layers import Layers
from napari_c2fnet._qt.canvas.mouse import Mouse
from napari_c2fnet.marks import Box, Mark, Point
from napari_c2fnet.project.records import ObjectClass
from napari_c2fnet.session.controller import Controller
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.events import Loop
from napari_c2fnet.session.layer_session import LayerSession
from napari_c2fnet.session.render_state import RenderState


class NapariCanvas(Layers):
    def __init__(
        self, viewer: Any, loop: Loop, image: Image | None = None, mask: Labels | None = None
    ) -> None:
        super().__init__(viewer, image, mask)
        self._loop = loop
        self._keys: dict[str, str] = {}
        self.picking: Callable[[Point], object] | None = None

    @property
    def dragging(self) -> bool:
        return self._mouse.dragging

    def attach(self, controller: Controller) -> None:
        self._controller = controller
        self._mouse = Mouse(self, self._marked, self._stroked)
        self.bind_keys()
        # The editor's history stands in for napari's, which outlives the image it belongs to.
        self.mask.undo = controller.undo
        self.mask.redo = lambda: controller.edit(Editor.redo)
        self.mask.events.paint.connect(self._painted)
        self.mask.events.selected_label.connect(self._selected)
        self.viewer.dims.events.current_step.connect(self._slid)
        self._alignment = Alignment(self, self._loop, self._slid)

    def bind_keys(self) -> None:
        self._keys = bind_keys(self._controller, self, self._keys)

    def pick(self, then: Callable[[Point], object] | None, prompt: str = "") -> None:
        """The next click on this image goes to `then`, and not to the mask."""
        self.picking, self._controller.messages.prompt = then, prompt

    def show(self, render: RenderState, classes: list[ObjectClass]) -> None:
        self.pick(None)
        super().show(render, classes)

    def preview(self, pixels: np.ndarray | None) -> None:
        super().preview(pixels)
        if pixels is not None:  # A frame counts as watched, so it must not be merged with the next.
            self.viewer.window._qt_viewer.canvas.native.repaint()

    def _marked(self, mark: Mark) -> None:
        if not (then := self.picking):
            self._controller.mark(mark, self.visible())
        elif Box(0, 0, *self.known.shape).holds(mark) and getattr(mark, "positive", True):
            self._loop.call_later(0, partial(then, mark.points[0]))  # Once the drag has ended.
        else:
            self.pick(None)

    def detach(self) -> None:
        """Leaves the viewer, and the user's own layers, as napari makes them."""
        del self.mask.undo, self.mask.redo
        self._alignment.release()
        self.pick(None)
        self.mask.events.paint.disconnect(self._painted)
        self.mask.events.selected_label.disconnect(self._selected)
        self.viewer.dims.events.current_step.disconnect(self._slid)
        for layer in self.own:
            layer.keymap.clear()
        with suppress(RuntimeError):  # The window may have gone first.
            self.mask.editable = False  # Clears napari's history, which no longer fits the pixels.
            self.mask.editable = True
            self._mouse.release()
            self.remove()

    def _painted(self, event: object) -> None:
        # napari sends this after a stroke, but before a fill or a polygon changes the array.
        if not self.dragging:
            self._controller.collect()
        self._loop.call_later(0, self._controller.collect)

    def _stroked(self, touched: np.ndarray) -> None:
        value = self.mask.selected_label if self.mask.mode == "paint" else 0
        self._controller.collect(touched & (self.plane == value))

    def _selected(self, event: object) -> None:
        if self.render and self.mask.selected_label != self.render.selected:
            self._controller.select(self.mask.selected_label)

    def _slid(self, event: object = None) -> None:
        session = self._controller.session
        if isinstance(session, LayerSession) and self.mask.ndim == 3:
            frame = round(self.mask.world_to_data(self.viewer.dims.point)[0])
            session.wanted = min(max(frame, 0), self.mask.data.shape[0] - 1)
            self._controller.collect()
            self._controller.run(session.follow_slider)
