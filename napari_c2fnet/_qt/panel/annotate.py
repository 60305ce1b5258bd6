"""The Annotate panel. Its parts stand in the order of the work: open, correct, learn, export."""

from typing import Any

from napari_c2fnet._qt.dock import Dock
from napari_c2fnet._qt.panel.edit_bar import EditBar
from napari_c2fnet._qt.panel.export_bar import ExportBar
from napari_c2fnet._qt.panel.finetune_bar import FinetuneBar
from napari_c2fnet._qt.panel.mode_bar import ModeBar
from napari_c2fnet._qt.panel.open_bar import OpenBar
from napari_c2fnet._qt.panel.status_area import StatusArea
from napari_c2fnet._qt.panel.tabs import Tabs
from napari_c2fnet._qt.widgets import rule, stack


class AnnotatePanel(Dock):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace, viewer = self.workspace, self.viewer
        self.open_bar, self.edit_bar = OpenBar(workspace, viewer), EditBar(workspace)
        self.tabs, self.status = Tabs(workspace), StatusArea(workspace)
        self.images, self.objects = self.tabs.images, self.tabs.objects
        self.mode_bar = ModeBar(workspace, self.images.images)
        self.finetune_bar, self.export_bar = FinetuneBar(workspace), ExportBar(workspace, viewer)
        top = self.open_bar, self.mode_bar, self.edit_bar, self.tabs, rule()
        layout = stack(self, *top, self.status, self.finetune_bar, self.export_bar)
        layout.setContentsMargins(6, 4, 6, 4)
        # What comes and goes takes its room from the lists, so that no main button moves.
        layout.setStretchFactor(self.tabs, 1)
