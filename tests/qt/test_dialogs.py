"""The plan of an import or of adding, the classes, and the groups."""

import numpy as np
import pytest
from qtpy.QtCore import QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from window import LEFT

from napari_c2fnet import read_mask
from napari_c2fnet._qt.dialogs.classes import ClassesDialog
from napari_c2fnet._qt.dialogs.groups import GroupsDialog
from napari_c2fnet._qt.dialogs.plan import AddDialog, ImportDialog

pytestmark = pytest.mark.usefixtures("file_order")


def choose(window, dialog, row, text):
    dialog.rows[row].textActivated.emit(text)
    window.wait(lambda: "Reading" not in dialog.text.toPlainText())


def answer(window, control, text):
    def fill():
        form = QApplication.activeModalWidget()
        form.focusWidget().selectAll()
        QTest.keyClicks(form.focusWidget(), text)
        form.accept()

    QTimer.singleShot(200, fill)
    QTest.mouseClick(control, LEFT)
    window.settle()


def test_an_import_is_shown_and_changed_before_anything_is_saved(window, samples):
    window.open(samples)
    project, truth = window.workspace.project, samples.parent / "truth"
    window.panel.open_bar.import_labels(truth)
    dialog = window.panel.findChild(ImportDialog)
    window.wait(dialog.start.isEnabled)
    assert not any(tile.pixmap().isNull() for tile in dialog.tiles)
    (field := dialog.rows["Value", 255].lineEdit()).selectAll()
    QTest.keyClicks(field, "polyp")
    window.wait(dialog.start.isEnabled)
    assert "255 = polyp" in dialog.text.toPlainText()
    assert project.labels() == []
    QTest.mouseClick(dialog.start, LEFT)
    window.finished("Importing")
    window.finished("Listing")
    np.testing.assert_array_equal(window.mask, read_mask(truth / "01-polyp.png") > 0)
    window.wait(lambda: window.panel.mode_bar.count.text() == "12 of 12 labelled")

    (classes := ClassesDialog(window.workspace, window.panel)).show()
    answer(window, classes.buttons["Rename…"], "adenoma")
    answer(window, classes.buttons["Add…"], "tool")
    window.wait(lambda: classes.list.count() == 2)
    window.wait(lambda: window.panel.objects.classes.currentText() == "adenoma")
    QTest.mouseClick(classes.buttons["Undo"], LEFT)
    window.wait(lambda: window.panel.objects.classes.currentText() == "polyp")
    assert project.classes.names() == ["polyp", "tool"]


def test_a_folders_meaning_and_the_groups_can_be_changed(window, samples, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "truth").rename(tmp_path / "more/masks")
    window.open(samples)
    window.panel.open_bar.add(tmp_path / "more")
    dialog = window.panel.findChild(AddDialog)
    window.wait(lambda: "Left out as masks" in dialog.text.toPlainText())
    assert not dialog.start.isEnabled()
    choose(window, dialog, ("Folder", "masks"), "images")
    QTest.mouseClick(dialog.start, LEFT)
    window.finished("Adding more")

    (groups := GroupsDialog(window.workspace, window.panel)).show()
    groups.way.value, groups.pattern.value = "pattern", "polyp"
    QTest.mouseClick(groups.apply, LEFT)
    window.wait(lambda: "gives no group to" in groups.failure.text())
    groups.pattern.value = r"\d+"
    QTest.mouseClick(groups.apply, LEFT)
    window.wait(lambda: groups.text.toPlainText().count("2 images") == 12)
