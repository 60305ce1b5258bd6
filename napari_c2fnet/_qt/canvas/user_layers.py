"""The user's own Image and Labels layers: which belong together, and opening them to correct."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels

from napari_c2fnet._qt.canvas.canvas import NapariCanvas
from napari_c2fnet._qt.canvas.layers import OWN, PREVIEW, placement
from napari_c2fnet.errors import ImageError, LabelError
from napari_c2fnet.session.layer_data import LayerData
from napari_c2fnet.session.layer_session import LayerSession
from napari_c2fnet.session.workspace import Workspace

PROPOSALS = "napari-c2fnet proposals"
"""The metadata of a Labels layer that holds `LayerData.proposals`."""
MAX_PIXELS = 2_000_000_000


def user_layers(viewer: Any, kind: type[Any]) -> list[Any]:
    layers = (layer for layer in viewer.layers if isinstance(layer, kind))
    return [layer for layer in layers if not {OWN, PREVIEW} & layer.metadata.keys()]


def mask_of(viewer: Any, image: Image) -> Labels | None:
    """The Labels layer that is named after it, or else one that fits no other image in size."""
    masks = [mask for mask in user_layers(viewer, Labels) if _image_of(viewer, mask) is image]
    if len(masks) > 1 and len(masks := [mask for mask in masks if mask.visible]) != 1:
        raise LabelError(
            f"{image.name} has several Labels layers. Show only the one that you mean."
        )
    return masks[0] if masks else None


def labelled_layers(viewer: Any) -> list[LayerData]:
    for mask in user_layers(viewer, Labels):
        if mask.visible and _image_of(viewer, mask) is None:
            raise LabelError(
                f"{mask.name}: begin its name with that of its Image layer, which must have the "
                "same size. Or hide it, to leave it out."
            )
    pairs = ((image, mask_of(viewer, image)) for image in user_layers(viewer, Image))
    if not (found := [layer_data(image, mask) for image, mask in pairs if mask is not None]):
        raise LabelError("Open a folder, or an Image layer with a Labels layer.")
    return found


def new_mask(image: Image) -> Labels:
    """For a stack that is lazy or very large, its frames are kept compressed."""
    shape, data = _shape(image), image.data[0] if image.multiscale else image.data
    if len(shape) == 3 and (not isinstance(data, np.ndarray) or math.prod(shape) > MAX_PIXELS):
        import zarr

        masks: Any = zarr.zeros(shape, chunks=(1, *shape[1:]), dtype=np.uint16)
    elif math.prod(shape) > MAX_PIXELS:
        raise ImageError(f"{image.name}: too large for a layer of masks.")
    else:
        masks = np.zeros(shape, np.uint8)
    return Labels(masks, name=f"{image.name} mask", **placement(image))


def layer_data(image: Image, mask: Labels) -> LayerData:
    if image.ndim > 3:
        raise ImageError(f"{image.name}: is neither one image nor a stack of images.")
    pixels = image.data[0] if image.multiscale else image.data
    frames = range(pixels.shape[0]) if image.ndim == 3 else [None]
    proposals = mask.metadata.setdefault(PROPOSALS, {})

    def masks() -> Any:
        return mask.data[0] if mask.multiscale else mask.data

    return LayerData(image.name, frames, pixels, masks, proposals)


def correct_layer(
    workspace: Workspace, viewer: Any, image: Any, mask: Labels | None = None
) -> None:
    """Puts clicks and keys on an image's Labels layer, or on a new one with proposals."""
    if image not in user_layers(viewer, Image):
        raise ImageError("Open an image first, and select its layer.")
    existing = mask or mask_of(viewer, image)
    mask = existing or new_mask(image)
    in_memory = isinstance(mask.data, np.ndarray) and mask.data.flags.writeable
    if not in_memory and getattr(mask.data, "read_only", True):  # Only zarr's arrays have that.
        raise LabelError(f"{mask.name}: cannot be changed. Correct a copy, in memory or in zarr.")
    session = LayerSession(layer_data(image, mask), propose=existing is None)
    canvas: Callable[[], NapariCanvas] = partial(NapariCanvas, viewer, workspace.loop, image, mask)
    workspace.open_layer(session, canvas)


def _shape(layer: Any) -> tuple[int, ...]:
    return tuple(layer.level_shapes[0].tolist())


def _image_of(viewer: Any, mask: Labels) -> Image | None:
    images = [image for image in user_layers(viewer, Image) if _shape(image) == _shape(mask)]
    named = [i for i in images if re.match(rf"{re.escape(i.name)}(?![^\W_])", mask.name)]
    if named:
        return max(named, key=lambda image: len(image.name))
    return images[0] if len(images) == 1 else None
