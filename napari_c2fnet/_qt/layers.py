"""The napari layers that show a sheet: its image, its mask, and the outline and marks on top."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Vectors
from napari.layers.labels._labels_key_bindings import reset_polygon
from napari.utils.color import transform_color
from napari.utils.colormaps import DirectLabelColormap

from napari_c2fnet.marks import Box, Mark
from napari_c2fnet.project.classes import DEFAULT
from napari_c2fnet.session.picture import Picture, mark_lines

PREVIEW = "napari-c2fnet preview"
"""Metadata of the layers that stand in for a project until the panel shows it."""
FILL = 0.2
LINE_PIXELS = 1.5
MARK_PIXELS = 6
ADD, REMOVE, BOX = (0.4, 1, 0.2, 1), (1, 0.95, 0.95, 1), (1, 1, 1, 0.5)


class Layers:
    """Made once and refilled for each image, which is ten times faster than adding new ones."""

    def __init__(self, viewer: Any, host: Image | None = None) -> None:
        """With a `host`, the mask lies over that layer of the user's in place of our own."""
        self.viewer, self.host = viewer, host
        self.picture: Picture | None = None
        self.hidden = False
        self.classes = [DEFAULT]
        self._colours: dict[int, tuple[float, ...]] = {}
        self._sketch: Mark | None = None
        place = {} if host is None else _placement(host)
        self.image = host or Image(np.zeros((1, 1, 3), np.uint8), name="image", rgb=True)
        name = "mask" if host is None else f"{host.name} mask"
        self.mask = Labels(np.zeros((1, 1), np.uint8), name=name, opacity=FILL, **place)
        self.lines = Vectors(name="outline", ndim=2, vector_style="line", opacity=1, **place)
        self.lines._max_vectors_thumbnail = 0  # napari draws it in a Python loop, on each change.
        self.doubt = Image(
            np.zeros((1, 1), np.float32), name="uncertainty", colormap="inferno",
            contrast_limits=(0, 1), blending="additive", interpolation2d="linear", **place,
        )  # fmt: skip
        self.known = self.mask.data.copy()
        """The mask as the sheet has been told of it. What differs from this is new brushwork."""
        self._zoomed: Callable[[Any], None] = lambda event: self._draw_lines()
        viewer.scene.camera.events.zoom.connect(self._zoomed)

    @property
    def own(self) -> list[Any]:
        return [self.image] * (self.host is None) + [self.mask, self.lines]

    @property
    def present(self) -> bool:
        return self.image in self.viewer.layers and self.mask in self.viewer.layers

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

    def remove(self) -> None:
        """A mask over the user's own layer is their result, and stays."""
        self.viewer.scene.camera.events.zoom.disconnect(self._zoomed)
        for layer in (*self.own, self.doubt):
            if layer in self.viewer.layers and not (self.host and layer is self.mask):
                self.viewer.layers.remove(layer)

    def show(self, picture: Picture) -> None:
        before, self.picture = self.picture, picture
        another = before is None or before.sheet is not picture.sheet
        if another:
            reset_polygon(self.mask)  # Half a polygon would be finished on the wrong image.
            if self.host is None:
                self.image.data = picture.sheet.image
        if another or picture.objects.dtype != self.mask.data.dtype:
            self.mask.data = picture.objects.copy()
        elif before and before.step is not picture.step:
            self.mask.data[...] = picture.objects
            self.mask.refresh(thumbnail=False, extent=False)
        self.known = picture.objects.copy()
        if another or (before and before.selected != picture.selected):
            self.mask.selected_label = picture.selected
        self._recolour(picture)  # It announces the selected label anew, so that is set first.
        self._draw_lines()
        if another:
            self.restore()
            if self.host is None:
                self.viewer.fit_to_view(layers=[self.image], margin=0.02)
        elif before and before.step is not picture.step:
            self.hide(False)
        self.show_doubt(self.doubt in self.viewer.layers)

    def brushwork(self, touched: np.ndarray | None = None) -> tuple[Any, np.ndarray]:
        """Where the mask has been changed, or `touched`, since the last call, and its ids there."""
        data = np.asarray(self.mask.data)
        if data.shape != self.known.shape:  # Something else has put its own array in the layer.
            data = self.mask.data = self.known.copy()
        changed = data != self.known
        flat = np.flatnonzero(changed if touched is None else changed | touched)
        where = np.unravel_index(flat, data.shape)
        self.known[where] = ids = data[where].astype(self.known.dtype)
        return where, ids

    def hide(self, hidden: bool) -> None:
        # A layer that is not visible loses its tool, so the mask is made clear instead.
        if hidden != self.hidden:
            self.hidden, self.lines.visible = hidden, not hidden
            self.mask.opacity = 0 if hidden else FILL

    def show_doubt(self, shown: bool) -> None:
        layers, sight = self.viewer.layers, self.picture and self.picture.sheet.sight
        if shown and sight:
            self.doubt.data = doubt = sight.view.uncertainty()
            cell = np.divide(self.known.shape, doubt.shape)
            self.doubt.scale = self.mask.scale * cell
            self.doubt.translate = self.mask.translate + self.mask.scale * (cell - 1) / 2
            if self.doubt not in layers and self.mask in layers:
                layers.append(self.doubt)
                layers.selection.active = self.mask
        elif not shown and self.doubt in layers:
            layers.remove(self.doubt)
            layers.selection.active = self.mask

    def sketch(self, mark: Mark | None) -> None:
        """Shows a scribble or a box while it is being dragged."""
        self._sketch = mark
        self._draw_lines()

    def visible(self) -> Box:
        """The part of the image that is on the canvas."""
        (top, left), (bottom, right) = self.mask.corner_pixels[:, -2:]
        return Box(top, left, bottom + 1, right + 1).clipped(self.known.shape)

    def _recolour(self, picture: Picture) -> None:
        by_name = {kind.name: kind.colour for kind in self.classes}
        first = self.classes[0].colour
        colours: dict[int, tuple[float, ...]] = {}
        for number in {*picture.step.ids, picture.selected}:
            name = picture.step.classes.get(number, "")
            red, green, blue, _ = transform_color(by_name.get(name, first))[0]
            colours[number] = (red, green, blue, 1 if number == picture.selected else 0.35)
        if colours != self._colours:
            self._colours = colours
            table: dict[int | None, Any] = {None: first, 0: "transparent"}
            table.update(colours.items())
            self.mask.colormap = DirectLabelColormap(color_dict=table)

    def _draw_lines(self) -> None:
        if (picture := self.picture) is None:
            return
        pixel = 1 / (self.viewer.scene.camera.zoom * np.abs(self.mask.scale).mean())
        numbers, owners = np.unique(picture.owners, return_inverse=True)
        table = np.array([self._colours[number] for number in numbers]).reshape(-1, 4)
        table[:, 3] = table[:, 3] ** 0.5
        lines, colours = [picture.edges], [table[owners]]
        for mark in filter(None, [*(mark for _, mark in picture.step.marks), self._sketch]):
            lines.append(mark_lines(mark, MARK_PIXELS * pixel))
            colour = BOX if isinstance(mark, Box) else ADD if mark.positive else REMOVE
            colours.append(np.tile(colour, (len(lines[-1]), 1)))
        vectors = np.concatenate(lines)
        vectors[:, 1] -= vectors[:, 0]
        with self.lines.events.set_data.blocker():  # Each change would build the mesh anew.
            self.lines.data, self.lines.edge_width = vectors, LINE_PIXELS * pixel
        if len(vectors):
            self.lines.edge_color = np.concatenate(colours)
        else:
            self.lines.refresh()


def _placement(host: Image) -> dict[str, Any]:
    return {
        key: getattr(host, key)
        for key in ("scale", "translate", "rotate", "shear", "affine", "units")
    }
