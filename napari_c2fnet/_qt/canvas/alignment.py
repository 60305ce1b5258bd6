"""Keeps our layers exactly on the image, and the view flat, whatever is done to them in napari.

A click is turned into a pixel by the mask layer. If that lay elsewhere than the picture, the label
would be saved at the wrong pixels.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.utils.notifications import show_info

from napari_c2fnet._qt.canvas.layers import TRANSFORMS, Layers, placement
from napari_c2fnet._qt.canvas.mouse import CLICK_MODE
from napari_c2fnet.session.events import Loop

ON_THE_IMAGE = "The mask stays on its image. To move both, move the image layer."
ABOVE = "The mask stays above its image. Press H to hide it."
FLAT = "Masks are drawn on one flat image at a time, so the view has been turned back."
SAME_PIXELS = "The image layer must show the image that is being labelled, so it has been put back."


class Alignment:
    """The image leads, and the other layers follow it. Anything else is undone with a message."""

    def __init__(self, layers: Layers, loop: Loop, moved: Callable[[], None]) -> None:
        self._layers, self._loop, self._moved, self._due = layers, loop, moved, False
        viewer, self._followers = layers.viewer, (layers.mask, layers.lines, layers.uncertainty)
        self._watched = [
            *(layer.events[key] for layer in self._followers for key in (*TRANSFORMS, "mode")),
            layers.image.events.data,
            viewer.dims.events.ndisplay,
            viewer.dims.events.order,
            viewer.layers.events.reordered,
        ]
        self._follow()
        for key in TRANSFORMS:
            layers.image.events[key].connect(self._follow)
        for event in self._watched:
            event.connect(self._check_soon)
        self._check_soon()

    def release(self) -> None:
        for key in TRANSFORMS:
            self._layers.image.events[key].disconnect(self._follow)
        while self._watched:
            self._watched.pop().disconnect(self._check_soon)

    def _follow(self, event: object = None) -> None:
        for key, value in placement(self._layers.image).items():
            setattr(self._layers.mask, key, value)
        self._layers.place_overlays()
        self._places = [_place(layer) for layer in self._followers[:2]]
        self._moved()

    def _check_soon(self, event: object = None) -> None:
        """Not at once: napari is still telling its own parts of the change."""
        if not self._due:
            self._due = True
            self._loop.call_later(0, self._check)

    def _check(self) -> None:
        self._due, layers = False, self._layers
        if not self._watched:
            return
        dims, render = layers.viewer.dims, layers.render
        if dims.ndisplay != 2 or min(dims.displayed) != dims.ndim - 2:
            dims.ndisplay, dims.order = 2, tuple(range(dims.ndim))
            show_info(FLAT)
        moving = [layer for layer in self._followers if layer.mode == "transform"]
        if moving or self._places != [_place(layer) for layer in self._followers[:2]]:
            for layer in moving:
                layer.mode = CLICK_MODE
            self._follow()
            show_info(ON_THE_IMAGE)
        if layers.restack():
            show_info(ABOVE)
        if render and not layers.borrowed and layers.image.data is not layers.picture:
            layers.image.data = layers.picture
            show_info(SAME_PIXELS)


def _place(layer: Any) -> list[tuple[float, ...]]:
    return [layer.data_to_world(point) for point in np.eye(layer.ndim + 1, layer.ndim)]
