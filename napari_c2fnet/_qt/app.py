"""napari with the panel open."""

from pathlib import Path
from typing import Any

import napari

from napari_c2fnet._qt.contributions import SAMPLES, samples_project


def show_panel(viewer: Any) -> Any:
    return viewer.window.add_plugin_dock_widget("napari-c2fnet", "Annotate")[1]


def annotate(path: Path | None) -> None:
    viewer = napari.Viewer(title="C²F-Net")
    panel = show_panel(viewer)
    panel.window().showMaximized()
    workspace = panel.workspace
    workspace.open(path or SAMPLES, None if path else samples_project())
    napari.run()
