"""What `napari.yaml` offers beside the docks: a reader, a writer and the samples."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from napari_c2fnet.session.samples import SAMPLES, samples_project

LayerTuple = tuple[np.ndarray, dict[str, Any], str]


def project_reader(path: str | list[str]) -> Callable[[str], list[LayerTuple]] | None:
    """napari asks this of every folder that it opens, so it imports nothing."""
    return read_project if isinstance(path, str) and Path(path, "labels.zarr").is_dir() else None


def read_project(path: str | Path) -> list[LayerTuple]:
    """The image that was open last, with its mask. In a window the panel then takes over."""
    import napari
    from qtpy.QtCore import QTimer

    from napari_c2fnet._qt.canvas.layers import PREVIEW
    from napari_c2fnet._qt.dock import show_dock
    from napari_c2fnet.errors import ProjectError
    from napari_c2fnet.project.project import Project
    from napari_c2fnet.project.records import State

    with Project.open(path) as project:
        if not (first := project.following(None, 1, tuple(State))):
            raise ProjectError(f"{path}: has no images yet")
        name = project.setting("current", first[0])
        image, mask = project.image(name), project.mask(name)
    if viewer := napari.current_viewer():
        QTimer.singleShot(0, lambda: show_dock(viewer).workspace.open(Path(path)))
    layers = [(image, {"name": name, "rgb": True, "metadata": {PREVIEW: True}}, "image")]
    if mask is not None:
        layers.append((mask, {"name": f"{name} mask", "metadata": {PREVIEW: True}}, "labels"))
    return layers


def open_samples() -> list[LayerTuple]:
    from napari_c2fnet.project.project import Project

    with Project.open(samples_project(), create=True) as project:
        project.add(SAMPLES)
    return read_project(samples_project())


def write_mask(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """0 and 255 for one object; object ids for several."""
    from napari_c2fnet.errors import LabelError
    from napari_c2fnet.files import atomic_write
    from napari_c2fnet.images import masks

    ids = np.asarray(data)
    if ids.ndim != 2:
        raise LabelError(f"{path}: a PNG holds a 2-D mask, and this one is {ids.ndim}-D")
    with atomic_write(Path(path)) as partial:
        masks.write_mask(partial, ids > 0 if ids.max() <= 1 else ids)
    return [path]
