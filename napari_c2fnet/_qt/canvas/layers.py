"""The napari layers that show an editor: its image, its mask, and the outline and marks on top."""

from collections.abc import Callable
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Vectors
from napari.layers.labels._labels_key_bindings import reset_polygon
from napari.utils.color import transform_color
from napari.utils.colormaps import DirectLabelColormap

from napari_c2fnet.marks import Box, Mark
from napari_c2fnet.project.records import ObjectClass
from napari_c2fnet.session.render_state import RenderState, mark_lines, pin_lines

PREVIEW = "napari-c2fnet preview"
"""Metadata of the layers that stand in for a project until the panel shows it."""
OWN = "napari-c2fnet own"
"""Metadata of the layers that we have made for our own use."""
TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine", "units")
FILL, DIMMED = 0.2, 0.35
LINE_PIXELS = 1.5
MARK_PIXELS = 6
DASH_PIXELS = 5
PIN = (1, 0.15, 0.15, 1)
HINT = (1, 1, 1, 0.6)
ADD, REMOVE, BOX = (0.4, 1, 0.2, 1), (1, 0.95, 0.95, 1), (1, 1, 1, 0.5)


class Lines(Vectors):
    """Without the work that napari does for each line on each change, but that shows nothing."""

    _max_vectors_thumbnail = 0

    @property
    def _extent_data(self) -> np.ndarray:
        return np.array([[0.0, 0.0], [1.0, 1.0]])  # The image's extent is the one that counts.


class Layers:
    """Made once and refilled for each image, which is ten times faster than adding new ones."""

    def __init__(self, viewer: Any, image: Image | None = None, mask: Labels | None = None) -> None:
        """Given the user's own `image` and `mask`, it draws over the one and edits the other."""
        self.viewer, self.borrowed = viewer, image is not None
        self.render: RenderState | None = None
        self.hidden = False
        self.previewed: np.ndarray | None = None
        self._tool = ""
        self._colours: dict[int, tuple[float, ...]] = {}
        self._sketch: Mark | None = None
        self._limits: tuple[float, ...] = ()
        own = {"metadata": {OWN: True}}
        self.image = image or Image(np.zeros((1, 1, 3), np.uint8), name="image", rgb=True, **own)
        self.mask = mask or Labels(np.zeros((1, 1), np.uint8), name="mask", **own)
        self._look = self.mask.opacity, self.mask.colormap
        self.mask.opacity = FILL
        self.lines = Lines(name="outline", ndim=2, vector_style="line", opacity=1, **own)
        self.uncertainty = Image(
            np.zeros((1, 1), np.float32), name="uncertainty", colormap="inferno",
            contrast_limits=(0, 1), blending="additive", interpolation2d="linear", **own,
        )  # fmt: skip
        self.known = np.zeros((1, 1), np.uint8)
        """The mask as the editor has been told of it. What differs from this is new brushwork."""
        self._zoomed: Callable[[Any], None] = lambda event: self._draw_lines()
        viewer.scene.camera.events.zoom.connect(self._zoomed)

    @property
    def own(self) -> list[Any]:
        """The layers that take our mouse and keys."""
        return [self.image] * (not self.borrowed) + [self.mask, self.lines]

    @property
    def picture(self) -> np.ndarray:
        """What the image layer must hold."""
        assert self.render
        return self.render.editor.image if self.previewed is None else self.previewed

    @property
    def plane(self) -> np.ndarray:
        """The part of the mask layer's array that is being edited."""
        frame = self.render.editor.frame if self.render else None
        return np.asarray(self.mask.data if frame is None else self.mask.data[frame])

    def restore_deleted(self) -> bool:
        if deleted := not (self.image in self.viewer.layers and self.mask in self.viewer.layers):
            self.restore()
        return deleted

    def restore(self) -> None:
        """Puts back whatever the user has deleted or hidden, and selects the mask."""
        layers = self.viewer.layers
        for preview in [layer for layer in layers if PREVIEW in layer.metadata]:
            layers.remove(preview)
        for depth, layer in enumerate(stack := [self.image, self.mask, self.lines]):
            if layer not in layers:
                above = [layers.index(other) for other in stack[depth:] if other in layers]
                layers.insert(min(above, default=len(layers)), layer)
            if not layer.visible:
                layer.visible = True
        if layers.selection.active is not self.mask:
            layers.selection.active = self.mask
        self.hide(False)

    def restack(self) -> bool:
        """Puts the outline above the mask, and the mask above the image. Says if it had to."""
        layers, moved = self.viewer.layers, False
        stack = [layer for layer in (self.image, self.mask, self.lines) if layer in layers]
        for lower, upper in pairwise(stack):
            if layers.index(upper) < layers.index(lower):
                moved = layers.move(layers.index(upper), layers.index(lower) + 1)
        return moved

    def place_overlays(self) -> None:
        """Puts the outline and the uncertainty over the image, or over each frame of a stack."""
        steps = np.eye(self.image.ndim + 1, self.image.ndim)[-3:]
        down, right, origin = (np.array(self.image.data_to_world(x))[-2:] for x in steps)
        matrix = np.vstack([np.column_stack([down - origin, right - origin, origin]), (0, 0, 1)])
        for layer in (self.lines, self.uncertainty):
            layer.affine, layer.units = matrix, self.image.units[-2:]
        self.lines.scale, self.lines.translate, self.lines.rotate = (1, 1), (0, 0), 0
        self.lines.shear = (0,)
        self._draw_lines()

    def remove(self) -> None:
        self.viewer.scene.camera.events.zoom.disconnect(self._zoomed)
        for layer in (*self.own, self.uncertainty):
            if layer in self.viewer.layers and OWN in layer.metadata:
                self.viewer.layers.remove(layer)
        if self.borrowed:
            self.mask.opacity, self.mask.colormap = self._look

    def show(self, render: RenderState, classes: list[ObjectClass]) -> None:
        before, self.render = self.render, render
        another = before is None or before.editor is not render.editor
        if another:
            reset_polygon(self.mask)  # Half a polygon would be finished on the wrong image.
        if another and not self.borrowed:
            self.image.data, self.mask.data = self.picture, render.objects.copy()
        if np.iinfo(self.mask.data.dtype).max < max([*render.step.ids, render.selected]):
            self.mask.data = np.asarray(self.mask.data, np.uint16)
        if before and not another and before.step is not render.step:
            frame = render.editor.frame
            self.mask.data[... if frame is None else frame] = render.objects
            self.mask.refresh(thumbnail=False, extent=False)
        self.known = render.objects.astype(self.mask.data.dtype)
        if another or (before and before.selected != render.selected):
            self.mask.selected_label = render.selected
        self._recolour(
            render, classes
        )  # It announces the selected label anew, so that is set first.
        self._draw_lines()
        if another:
            self.restore()
            # Along a clip, the zoom stays.
            if not self.borrowed and self.previewed is None:
                self.viewer.fit_to_view(layers=[self.image], margin=0.02)
        elif before and before.step is not render.step:
            self.hide(False)
        self._show_uncertainty(self.uncertainty in self.viewer.layers)

    def brushwork(self, touched: np.ndarray | None = None) -> tuple[Any, np.ndarray]:
        """Where the mask has been changed, or `touched`, since the last call, and its ids there."""
        if (
            self.mask.data.shape[-2:] != self.known.shape
        ):  # Something else has put its array in the layer.
            self.mask.data = self.known.copy()
        data = self.plane
        changed = data != self.known
        flat = np.flatnonzero(changed if touched is None else changed | touched)
        where = np.unravel_index(flat, data.shape)
        self.known[where] = ids = data[where].astype(self.known.dtype)
        return where, ids.astype(np.min_scalar_type(ids.max(initial=0)))

    def hide(self, hidden: bool) -> None:
        # A layer that is not visible loses its tool and cannot be refilled, so it is made clear.
        if (hidden := hidden or self.previewed is not None) != self.hidden:
            self.hidden, self.lines.opacity = hidden, float(not hidden)
            self.mask.opacity = 0 if hidden else FILL

    def preview(self, pixels: np.ndarray | None) -> None:
        """The brush is put away meanwhile: it would paint on the mask of another frame."""
        if pixels is not None and self.previewed is None:
            self._tool, self.mask.mode = self.mask.mode, "pan_zoom"
            self.mask.editable = False
        elif pixels is None:
            self.mask.editable, self.mask.mode = True, self._tool
        self.previewed = pixels
        self.hide(False)
        if self.render:
            self.image.data = self.picture
        elif pixels is not None:
            self.image.data = pixels
            self.restore()
            self.viewer.fit_to_view(layers=[self.image], margin=0.02)

    def toggle_uncertainty(self) -> None:
        self._show_uncertainty(self.uncertainty not in self.viewer.layers)

    def _show_uncertainty(self, shown: bool) -> None:
        layers, prediction = self.viewer.layers, self.render and self.render.editor.prediction
        if shown and prediction:
            self.uncertainty.data = uncertainty = prediction.view.uncertainty()
            cell = np.divide(self.known.shape, uncertainty.shape)
            self.uncertainty.scale, self.uncertainty.translate = cell, (cell - 1) / 2
            if self.uncertainty not in layers and self.mask in layers:
                layers.append(self.uncertainty)
                layers.selection.active = self.mask
        elif not shown and self.uncertainty in layers:
            layers.remove(self.uncertainty)
            layers.selection.active = self.mask

    def zoom_to_object(self) -> None:
        """If it fills the screen already, or is not drawn yet, it shows the whole image."""
        camera, before = self.viewer.scene.camera, self.viewer.scene.camera.zoom
        self.viewer.fit_to_view(layers=[self.image], margin=0.02)
        if (
            self.render
            and (box := Box.around(self.render.step.covered_by(self.render.selection))).area
        ):
            corners = [(y, x) for y in (box.top, box.bottom) for x in (box.left, box.right)]
            axes = np.subtract(self.viewer.dims.displayed, self.viewer.dims.ndim)
            world = np.array([self.lines.data_to_world(corner) for corner in corners])[:, axes]
            zoom = 0.7 * min(self.viewer.canvas.size / np.ptp(world, axis=0))
            if not np.isclose(zoom, before):
                camera.center, camera.zoom = tuple(world.mean(0)), zoom

    def adjust(self, brightness: float, contrast: float) -> None:
        """Each from -1 to 1. At 0 the picture is as it came."""
        self._limits = self._limits or tuple(self.image.contrast_limits)
        middle, reach = np.mean(self._limits), np.ptp(self._limits) / 2 / 3**contrast
        self.image.gamma = 2.0**-brightness
        self.image.contrast_limits = middle - reach, middle + reach

    def sketch(self, mark: Mark | None) -> None:
        """Shows a scribble or a box while it is being dragged."""
        self._sketch = mark
        self._draw_lines()

    def visible(self) -> Box:
        """The part of the image that is on the canvas."""
        (top, left), (bottom, right) = self.mask.corner_pixels[:, -2:]
        return Box(top, left, bottom + 1, right + 1).clipped(self.known.shape)

    def _recolour(self, render: RenderState, classes: list[ObjectClass]) -> None:
        by_name, step = (
            {kind.name: transform_color(kind.colour)[0, :3] for kind in classes},
            render.step,
        )
        first = classes[0].colour
        colours: dict[int, tuple[float, ...]] = {}
        for number in {*step.ids, render.selected}:
            colour = by_name.get(step.classes.get(number, ""), by_name[classes[0].name])
            strength = 0 if number in step.hidden else 1 if number in render.selection else DIMMED
            colours[number] = (*colour.tolist(), strength)
        if colours != self._colours:
            self._colours = colours
            table: dict[int | None, Any] = {None: first, 0: "transparent"}
            table.update(colours.items())
            self.mask.colormap = DirectLabelColormap(color_dict=table)

    def _draw_lines(self) -> None:
        if (render := self.render) is None:
            return
        scale = abs(np.linalg.det(self.lines.affine.linear_matrix)) ** 0.5
        pixel = 1 / (self.viewer.scene.camera.zoom * scale)
        numbers, owners = np.unique(render.owners, return_inverse=True)
        table = np.array([self._colours[number] for number in numbers]).reshape(-1, 4)
        table[:, 3] = table[:, 3] ** 0.5
        dashes = render.hint_edges[render.hint_edges[:, 0].sum(1) // (DASH_PIXELS * pixel) % 2 < 1]
        lines, colours = [render.edges, dashes], [table[owners], np.tile(HINT, (len(dashes), 1))]
        for mark in filter(None, [*(mark for _, mark in render.step.marks), self._sketch]):
            lines.append(mark_lines(mark, MARK_PIXELS * pixel))
            colour = BOX if isinstance(mark, Box) else ADD if mark.positive else REMOVE
            colours.append(np.tile(colour, (len(lines[-1]), 1)))
        if render.review and render.review.place:
            lines.append(pin_lines(render.review.place, 3 * MARK_PIXELS * pixel))
            colours.append(np.tile(PIN, (len(lines[-1]), 1)))
        vectors = np.concatenate(lines)
        vectors[:, 1] -= vectors[:, 0]
        with self.lines.events.set_data.blocker():  # Each change would build the mesh anew.
            self.lines.data = vectors
            if self.lines.edge_width != LINE_PIXELS * pixel:
                self.lines.edge_width = LINE_PIXELS * pixel
        if len(vectors):
            self.lines.edge_color = np.concatenate(colours)
        else:
            self.lines.refresh()


def placement(layer: Any) -> dict[str, Any]:
    """What puts another layer exactly over it."""
    return {key: copy(getattr(layer, key)) for key in TRANSFORMS}
