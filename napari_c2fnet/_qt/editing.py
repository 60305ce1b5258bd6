"""The part of the panel about the image on screen: what it is, and the keys as buttons."""

from qtpy.QtWidgets import QLabel, QPushButton, QVBoxLayout, QWidget

from napari_c2fnet._qt.desk import Answer
from napari_c2fnet._qt.keys import COMMANDS, Command
from napari_c2fnet._qt.widgets import as_html, button, choice, label, row
from napari_c2fnet._qt.workspace import Workspace
from napari_c2fnet.project.records import Entry, State

MOUSE = (
    "<b>Left click</b> adds · <b>right click</b> removes<br>"
    "<b>Drag</b> scribbles · <b>Shift+drag</b> boxes an object<br>"
    "<b>2</b> brush · <b>1</b> eraser · <b>Space</b> pans · <b>Ctrl+Z</b> undoes"
)


class Editing(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.name, self.about = label(), label()
        self.name.setStyleSheet("font-weight: bold")
        self.buttons = keys = {key: self._button(command) for key, command in COMMANDS.items()}
        keys["A"].setStyleSheet(
            "QPushButton:enabled { background: #17794f; color: white; font-weight: bold }"
            "QPushButton:enabled:hover { background: #1d9360 }"
        )
        self.classes = choice([], "The selected object's class (K).", self._set_class)
        self.class_row = row(keys["K"], self.classes, stretch=(1, 2))
        mouse = QLabel(MOUSE)
        mouse.setToolTip("The wheel zooms, and the middle button pans. Ctrl+Shift+Z redoes.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        self.moves = [row(keys["A"], keys["N"]), row(keys["Q"], keys["S"], keys["W"])]
        for part in (
            self.name,
            self.about,
            mouse,
            row(keys["C"], keys["H"], keys["R"]),
            row(keys["U"], keys["O"]),
            self.class_row,
            *self.moves,
        ):
            layout.addWidget(part)
        workspace.opened.connect(self._opened)
        workspace.answered.connect(self._show)
        self._opened()

    def _button(self, command: Command) -> QPushButton:
        def press() -> None:
            if desk := self.workspace.desk:
                command.run(desk)

        return button(f"{command.title} ({command.key})", command.tooltip, press)

    def _set_class(self, name: str) -> None:
        if desk := self.workspace.desk:
            desk.edit(lambda sheet: sheet.set_class(name))

    def _opened(self) -> None:
        self.setEnabled(False)
        self.name.setText("No image is open")
        self.about.setText("")
        self.class_row.hide()
        for part in self.moves:
            part.setVisible(self.workspace.project is not None or self.workspace.desk is None)

    def _show(self, answer: Answer) -> None:
        if (picture := answer.picture) is None:
            return
        self.setEnabled(True)
        self.name.setText(picture.sheet.name)
        about = _about(answer, answer.entries[-1] if answer.entries else None)
        self.about.setText(about)
        self.about.setToolTip(as_html(about))
        names = [kind.name for kind in answer.classes]
        self.class_row.setVisible(len(names) > 1)
        if names != [self.classes.itemText(i) for i in range(self.classes.count())]:
            self.classes.clear()
            self.classes.addItems(names)
        self.classes.setCurrentText(picture.step.classes.get(picture.selected, names[0]))


def _about(answer: Answer, entry: Entry | None) -> str:
    assert answer.picture
    step, sight = answer.picture.step, answer.picture.sheet.sight
    if entry and entry.edited:
        return "Edited. The old label stands until you accept."
    if entry and entry.state is not State.UNSEEN:
        return entry.state.capitalize()
    if sight is None:
        return "No proposal yet"
    if step is not sight.proposal and step is not answer.picture.sheet.offered:
        return "Edited"
    if not step.objects.equals(sight.proposal.objects):
        return f"Mask {answer.reason}"
    return " · ".join(filter(None, [sight.estimate, answer.reason]))
