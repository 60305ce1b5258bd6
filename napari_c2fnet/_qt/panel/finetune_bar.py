"""The part of the panel about the model."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QWidget

from napari_c2fnet._qt.dialogs.surest import SurestDialog
from napari_c2fnet._qt.dialogs.versions import VersionsDialog
from napari_c2fnet._qt.widgets import button, listen, menu_button, row, stack
from napari_c2fnet.finetuning.jobs import CORRECTIONS
from napari_c2fnet.session.finetuner import FINETUNING
from napari_c2fnet.session.workspace import Workspace

ABOUT = (
    "Learn from your labels, while you work on. The new model is used only if it does better on "
    "labels that it has not learned from."
)
AUTO = f"Fine-tune by itself after every {CORRECTIONS} corrected images."


class FinetuneBar(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.start = button("Fine-tune", ABOUT, workspace.finetuner.start)
        self.auto = QCheckBox("Auto")
        self.auto.setToolTip(AUTO)
        self.auto.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.auto.clicked.connect(workspace.set_auto)
        self.more = menu_button("Model", "More about the model.", [
            ("Fine-tune for longer", "Five times as long as usual.",
             lambda: workspace.finetuner.start(longer=True)),
            ("Fine-tune afresh", "Start from the shipped model, not from the one in use.",
             lambda: workspace.finetuner.start(longer=True, afresh=True)),
            ("Versions…", "Scores over time; go back to a model, save one or load one.",
             lambda: VersionsDialog(workspace, self).show()),
            ("Accept the surest proposals…", "Accept many at once, in a grid.",
             lambda: SurestDialog(workspace, self).show()),
        ])  # fmt: skip
        stack(self, row(self.start, self.auto, self.more, stretch=(1, 0, 0)))
        listen(
            self,
            self._show,
            workspace.events.opened,
            workspace.events.auto_changed,
            workspace.tasks.changed,
        )

    def _show(self) -> None:
        self.setEnabled(self.workspace.project is not None)
        self.start.setEnabled(FINETUNING not in self.workspace.tasks.running)
        self.auto.setChecked(self.workspace.finetuner.auto)
