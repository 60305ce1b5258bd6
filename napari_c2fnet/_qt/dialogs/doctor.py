"""`c2fnet doctor` in a window."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QFontDatabase
from qtpy.QtWidgets import QApplication, QDialog, QPlainTextEdit, QVBoxLayout, QWidget

from napari_c2fnet._qt.widgets import button, label, row
from napari_c2fnet.processes import run_in_process
from napari_c2fnet.session.tasks import Tasks

TITLE = "Checking this computer"


def check_computer(tasks: Tasks, parent: QWidget) -> None:
    """In a process of its own, which spares the viewer torch and a crash of a GPU's driver."""
    tasks.start(
        TITLE,
        lambda progress: run_in_process("napari_c2fnet.inference.doctor:examine", progress),
        lambda report: ReportWindow(report, parent).show(),
        lasting=True,
    )


class ReportWindow(QDialog):
    def __init__(self, report: dict[str, Any], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("This computer")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.text = QPlainTextEdit(report["text"], readOnly=True)
        family = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
        self.text.setStyleSheet(f'font-family: "{family}"')
        verdict = "The model works." if report["healthy"] else "The model does not work."
        self.copy = button(
            "Copy",
            "Copy the report, to paste it into a message.",
            lambda: QApplication.clipboard().setText(report["text"]),
        )
        layout = QVBoxLayout(self)
        layout.addWidget(self.text)
        about = label(f"{verdict} This report names no image and no person.")
        layout.addWidget(row(about, self.copy, stretch=(1, 0)))
        self.resize(760, 400)
