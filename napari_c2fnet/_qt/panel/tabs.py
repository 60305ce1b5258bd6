"""The middle of the panel."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget

from napari_c2fnet._qt.panel.image_table import ImageTable
from napari_c2fnet._qt.panel.key_table import KeyTable
from napari_c2fnet._qt.panel.objects_tab import ObjectsTab
from napari_c2fnet._qt.panel.view_tab import ViewTab
from napari_c2fnet.session.workspace import Workspace


class Tabs(QTabWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.objects, self.images = ObjectsTab(workspace), ImageTable(workspace)
        self.view, self.keys = ViewTab(workspace), KeyTable(workspace)
        parts: dict[str, Any] = {
            "Objects": self.objects,
            "Images": self.images,
            "View": self.view,
            "Keys": self.keys,
        }
        for title, part in parts.items():
            part.layout().setContentsMargins(0, 4, 0, 0)
            self.addTab(part, title)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setStyleSheet("QTabWidget::pane { border: none }")
