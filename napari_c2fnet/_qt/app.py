"""napari with the Annotate panel open."""

import gc
from pathlib import Path

import napari

from napari_c2fnet._qt.dock import show_dock
from napari_c2fnet.session.samples import SAMPLES, samples_project


def annotate(path: Path | None) -> None:
    panel = show_dock(napari.Viewer(title="C²F-Net"))
    panel.window().showMaximized()
    # Each full collection would hold the window for 250 ms to go through napari's own objects.
    # This is for our own program only: in somebody else's, it could keep their arrays alive.
    gc.freeze()
    panel.workspace.open(path or SAMPLES, None if path else samples_project())
    napari.run()
