"""Plugins ▸ Export labels."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FileEdit

from napari_c2fnet._qt.canvas.user_layers import labelled_layers
from napari_c2fnet._qt.forms.form import Form
from napari_c2fnet._qt.widgets import listen
from napari_c2fnet.errors import LabelError
from napari_c2fnet.exchange.exporting import SURROUNDS, Exported, export_labels
from napari_c2fnet.exchange.formats import EXPORTS
from napari_c2fnet.files import data_folder
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.snapshots import SnapshotInfo, list_snapshots
from napari_c2fnet.session.layer_data import as_project

SPLITS = [
    ("None", ""),
    ("80 train, 20 val", "80/20"),
    ("80, 10, 10 test", "80/10/10"),
    ("The data set's own folders", "folders"),
]


class ExportForm(Form):
    about = "Write the labels, with their images, into a new folder."
    action = "Export"
    each_layer = False

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        formats = [(format.title, name) for name, format in EXPORTS.items()]
        self.target = FileEdit(mode="d", label="Folder", tooltip="It must be new or empty.")
        self.target.choose_btn.text = "Choose…"
        self.format = ComboBox(choices=formats, label="Format", tooltip="How labels are written.")
        self.split = ComboBox(
            choices=SPLITS, label="Split", tooltip="A video or a patient stays in one part."
        )
        self.overwrite = CheckBox(
            text="Overwrite an earlier export",
            tooltip="Only an export of this project, in which nothing has been changed.",
        )
        self.moves = CheckBox(
            text="Let images change sides",
            tooltip="Needed only if groups from two sides of an earlier export have joined.",
        )
        self._snapshots: list[str] = []
        self.snapshot = ComboBox(
            choices=lambda _: [("As they are now", ""), *((x, x) for x in self._snapshots)],
            label="Labels",
            tooltip="Take a snapshot with Team ▸ Snapshots….",
        )
        self.approved = CheckBox(
            text="Only approved labels", tooltip="Those that were sent back are always left out."
        )
        self.pseudonyms = CheckBox(
            text="Hide people's names",
            tooltip="Write Person 1, Person 2… for authors and reviewers.",
        )
        self.by_model = CheckBox(
            text="Also model-labelled frames", tooltip="No person has seen these masks."
        )
        self.every_frame = CheckBox(
            text="Also frames that hardly differ", tooltip="Those that were labelled in a stretch."
        )
        self.surround = ComboBox(
            choices=[(word.capitalize(), word) for word in SURROUNDS],
            label="Recorder's panel",
            tooltip="For clips in which you have found the endoscope's picture.",
        )
        self.split.changed.connect(self.update_fields)
        self._suggested = Path()
        self.lay_out(
            self.target,
            self.format,
            self.split,
            self.snapshot,
            self.approved,
            self.pseudonyms,
            self.by_model,
            self.every_frame,
            self.surround,
            self.moves,
            self.overwrite,
            self.checked,
            self.start,
        )

        events = self.workspace.events
        listen(self, self._list_snapshots, events.opened, events.snapshots_changed)

    def _list_snapshots(self) -> None:
        def show(found: list[SnapshotInfo]) -> None:
            self._snapshots = [info.name for info in found]
            with suppress(RuntimeError):  # The form may have been closed meanwhile.
                self.snapshot.reset_choices()

        if project := self.workspace.project:
            self.workspace.tasks.restart("Snapshots", lambda _: list_snapshots(project), show)

    def update_fields(self) -> None:
        super().update_fields()
        self.overwrite.visible = self.snapshot.visible = self.approved.visible = self.on_project
        self.by_model.visible = self.every_frame.visible = self.surround.visible = self.on_project
        self.moves.visible = self.on_project and "/" in self.split.value
        project = self.workspace.project if self.on_project else None
        if self.target.value == self._suggested:  # The user has not chosen one.
            self.target.value = self._suggested = (
                project.path.with_name(f"{project.path.stem}-export")
                if project and not project.path.is_relative_to(data_folder())  # That one is hidden.
                else Path.home() / f"{project.path.stem if project else 'labels'}-export"
            )

    def run(self) -> None:
        if not (target := Path(self.target.value).expanduser()).is_absolute():
            raise LabelError("Choose a folder to export into, or type its whole path.")
        export = partial(
            export_labels, target=target, format=self.format.value, split=self.split.value
        )
        export = partial(export, pseudonyms=self.pseudonyms.value)
        if self.on_project:
            export = partial(
                export, approved=self.approved.value, snapshot=self.snapshot.value or None
            )
            export = partial(export, model_labelled=self.by_model.value)
            export = partial(
                export, every_frame=self.every_frame.value, surround=self.surround.value
            )
            self.workspace.run_on_project(
                "Exporting",
                partial(export, overwrite=self.overwrite.value, allow_moves=self.moves.value),
            )
            return
        layers, checked = labelled_layers(self.viewer), self.checked.value

        def work(progress: Progress) -> Exported:
            with as_project(layers, checked, progress) as project:
                return export(project, progress=progress)

        def report(exported: Exported) -> None:
            left = sum(len(layer.frames) for layer in layers) - exported.images
            note = f" Blank masks and unchanged proposals left out: {left}." * (
                left > 0 and not checked
            )
            self.workspace.messages.report(exported.summary + note, exported.problems)

        self.workspace.tasks.start("Exporting", work, report)
