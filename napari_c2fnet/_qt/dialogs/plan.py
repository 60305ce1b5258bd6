"""Windows that show what adding or importing would do, and let the user change it first."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from napari_c2fnet._qt.dialogs.project_dialog import ProjectDialog
from napari_c2fnet._qt.widgets import as_html, button, choice, label, pixmap, row
from napari_c2fnet.exchange.importing import import_labels
from napari_c2fnet.images.layout import CHOICES
from napari_c2fnet.progress import Progress
from napari_c2fnet.session.messages import for_the_panel
from napari_c2fnet.session.previews import EXAMPLES, Preview, adding_preview, import_preview
from napari_c2fnet.session.workspace import Workspace

MOST_ROWS = 60


class PlanDialog(ProjectDialog):
    """Each change works the plan out again. The main button does exactly what is on screen."""

    def __init__(self, workspace: Workspace, parent: QWidget, source: Path, action: str) -> None:
        super().__init__(workspace, parent, f"{action} {source.name}")
        self.source, self.folders, self.values = source, dict[str, str](), dict[Any, str]()
        self.text = QPlainTextEdit(readOnly=True)
        self.tiles = [label(wrap=True) for _ in range(EXAMPLES)]
        self.rows: dict[tuple[str, object], QComboBox] = {}
        self.start = button(action, "Do what this window shows.", self._start)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setWidget(holder := QWidget())
        self._form = QFormLayout(holder)
        self.options = row()
        layout = QVBoxLayout(self)
        layout.addWidget(row(*self.tiles))
        layout.addWidget(row(self.text, scroll, stretch=(3, 2)), 1)
        cancel = button("Cancel", "Change nothing.", self.reject)
        layout.addWidget(row(self.options, QWidget(), cancel, self.start, stretch=(0, 1, 0, 0)))
        self.resize(900, 520)

    def preview(self, progress: Progress) -> Preview:
        raise NotImplementedError

    def run(self) -> None:
        raise NotImplementedError

    def replan(self) -> None:
        self.start.setEnabled(False)
        self.text.setPlainText("Reading the files…")
        self.read(self.preview, self._show, shown=True, on_error=self._say)

    def _say(self, text: str) -> None:
        self.text.setPlainText(for_the_panel(text))

    def _show(self, preview: Preview) -> None:
        self._say(preview.text)
        self.start.setEnabled(preview.possible)
        shown = [*preview.thumbnails.items(), *[("", np.zeros((0, 0, 3), np.uint8))] * EXAMPLES]
        for tile, (name, picture) in zip(self.tiles, shown, strict=False):
            tile.setPixmap(pixmap(picture))
            tile.setToolTip(as_html(name))
        for tile in self.tiles:
            tile.setMinimumWidth(tile.pixmap().width())
        self._list("Folder", preview.folders, CHOICES, self.folders)
        self._list(
            "Value", preview.values, ["background", *self.project.classes.names()], self.values
        )

    def _list(
        self, kind: str, now: Mapping[Any, str], offered: Iterable[str], told: dict[Any, str]
    ) -> None:
        def tell(key: object, text: str) -> None:
            if text.strip():
                told[key] = text.strip()
                self.replan()

        for key, meaning in list(now.items())[:MOST_ROWS]:
            if (kind, key) not in self.rows:
                box = choice(offered, f"What this {kind.lower()} means.", partial(tell, key))
                self.rows[kind, key] = box
                if kind == "Value":  # The name of a new class can be typed.
                    box.setEditable(True)
                    box.setFocusPolicy(self.text.focusPolicy())
                    box.lineEdit().textEdited.connect(partial(tell, key))
                self._form.addRow(as_html(f"{kind}\xa0{key}"), box)
            if key not in told:
                self.rows[kind, key].setCurrentText(meaning)

    def _start(self) -> None:
        self.run()
        self.accept()


class AddDialog(PlanDialog):
    def __init__(self, workspace: Workspace, parent: QWidget, source: Path) -> None:
        super().__init__(workspace, parent, source, "Add")
        self.replan()

    def preview(self, progress: Progress) -> Preview:
        return adding_preview(self.source, dict(self.folders))

    def run(self) -> None:
        self.workspace.add(self.source, folders=self.folders)


class ImportDialog(PlanDialog):
    def __init__(self, workspace: Workspace, parent: QWidget, source: Path) -> None:
        super().__init__(workspace, parent, source, "Import")
        self.replace, self.fit = QCheckBox("Replace labels that differ"), QCheckBox("Stretch masks")
        self.replace.setToolTip("The old labels stay in the history.")
        self.fit.setToolTip("Only those whose size differs from their image's by 1% at most.")
        self.suffix = QLineEdit(placeholderText="How the masks' names end")
        self.suffix.setToolTip("Such as _corrected. Only pictures with this ending are then read.")
        self.suffix.textEdited.connect(lambda _: self.replan())
        self.options.layout().addWidget(self.suffix)
        for box in (self.replace, self.fit):
            self.options.layout().addWidget(box)
            box.clicked.connect(lambda: self.replan())
        self.replan()

    def replan(self) -> None:
        self._work = partial(
            import_labels, source=self.source, replace=self.replace.isChecked(),
            folders=dict(self.folders), values=dict(self.values), fit=self.fit.isChecked(),
            suffix=self.suffix.text().strip(),
        )  # fmt: skip
        super().replan()

    def preview(self, progress: Progress) -> Preview:
        return import_preview(self.project, self._work, progress)

    def run(self) -> None:
        self.workspace.run_on_project("Importing", self._work)
