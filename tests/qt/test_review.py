"""Objects, attributes, keys and a review, in a real window."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QInputDialog
from window import CTRL, LEFT, SHIFT

from napari_c2fnet import Details, Project, read_mask
from napari_c2fnet._qt.canvas.banner import Banner
from napari_c2fnet._qt.dialogs.label_sheet import LabelSheet
from napari_c2fnet._qt.dialogs.snapshots import SnapshotsDialog


def labelled(samples, count):
    with Project.open(samples.with_suffix(".c2fnet"), create=True) as project:
        project.add(samples)
        project.classes.add("adenoma")
        project.classes.add("other")
        project.attributes.add("size", "number")
        for entry in project.entries()[:count]:
            truth = read_mask(samples.parent / "truth" / entry.name.replace(".jpg", ".png"))
            project.accept(entry.name, truth > 0, Details("ann"))
        return [entry.name for entry in project.entries()]


def enter(field, text):
    field.selectAll()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)


def work_as(window, name, mode):
    enter(window.panel.mode_bar.author, name)
    window.panel.mode_bar.mode.textActivated.emit(mode)
    window.settle()
    window.finished("Listing")


def banner(window):
    return window.panel.window().findChild(Banner).text()


def test_a_label_is_approved_mended_or_sent_back_and_its_author_sees_that_first(
    window, samples, monkeypatch
):
    names = labelled(samples, 5)
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("<b>too small</b>", True))
    window.open(samples)
    project = window.workspace.project
    project.draft(
        names[0], np.ones((384, 512), bool), Details("ann")
    )  # It is not what is approved.
    work_as(window, "rev", "Review")
    assert (window.name, window.controller.editor.prediction) == (names[0], None)
    assert "send it back" in banner(window)
    window.press("H", SHIFT)  # Hiding an object is no edit.
    window.press("A")
    assert project.revisions(names[0])[2:] == []
    window.click(20, 20)
    window.press("A")
    assert project.label(names[1]).details.author == "rev"
    window.press("S")
    window.click(100, 120)
    window.wait(lambda: window.name == names[3])
    returned = project.reviews.of(names[2])
    assert (returned.verdict, returned.reviewer) == ("sent back", "rev")
    assert np.abs(np.subtract(returned.place, (100, 120))).max() <= 1
    window.wait(lambda: window.panel.mode_bar.count.text().startswith("3 of 5 reviewed"))

    sheet = LabelSheet(window.workspace, window.panel, names[2:6])
    window.wait(lambda: sheet.items)
    assert [tile.isChecked() for tile in sheet.tiles[:4]] == [False, True, True, False]
    QTest.mouseClick(sheet.tiles[2], LEFT)
    QTest.mouseClick(sheet.take, LEFT)
    window.settle()
    assert list(project.reviews.standing("approved")) == [*names[:2], names[3]]

    work_as(window, "ann", "Label")
    assert (window.name, banner(window)) == (names[2], "Sent back by rev: <b>too small</b>")
    window.press("A")
    assert project.reviews.of(names[2]) is None
    assert window.name in names[5:]

    dialog = SnapshotsDialog(window.workspace, window.panel)
    dialog.name.setText("v1")
    QTest.mouseClick(dialog.take, LEFT)
    window.wait(lambda: dialog.list.count())
    form = window.choose("Export labels")
    window.wait(lambda: "v1" in form.snapshot.choices)
    form.snapshot.value, form.approved.value = "v1", True
    QTest.mouseClick(form.start.native, LEFT)
    window.finished("Exporting")
    assert "Exported 3 images" in window.message


def test_the_list_of_objects_and_the_keys_follow_the_canvas(window, samples, file_order):
    labelled(samples, 0)
    window.open(samples)
    tab, name = window.panel.objects, window.name
    window.press("O")
    window.press("2")
    window.drag((20, 20), (20, 60))
    window.press("2", CTRL)
    window.pause(0.1)
    assert [tab.rows.index(i, 0).data() for i in range(2)] == ["1  adenoma", "2  other"]
    assert [index.row() for index in tab.table.selectionModel().selectedRows()] == [1]
    [field] = tab.fields.fields.values()
    enter(field, "big")
    window.settle()
    assert banner(window) == "size: big is not a number"
    window.panel.activateWindow()
    field.setFocus()
    window.wait(field.hasFocus)
    field.clear()
    QTest.keyClicks(field, "9ab\t")
    assert field.hasFocus()
    QTest.mouseClick(window.panel.edit_bar.buttons["A"], LEFT)
    window.settle()
    assert (window.name, field.text()) == (name, "9ab")
    assert banner(window).startswith("Not accepted yet. size: 9ab")
    enter(field, "4,5")
    window.settle()
    window.pause(0.1)
    assert field.text() == "4.5"
    window.press("L", SHIFT)
    locked = window.mask
    window.press("1")
    window.drag((20, 20), (20, 60))
    np.testing.assert_array_equal(window.mask, locked)

    QTest.mouseClick(
        tab.table.viewport(), LEFT, pos=tab.table.visualRect(tab.rows.index(0, 0)).center()
    )
    window.settle()
    zoom = window.viewer.scene.camera.zoom
    window.press("I")
    assert window.viewer.scene.camera.zoom > zoom
    window.press("Period")
    assert window.mask.sum() > locked.sum()

    for taken in ("P", "N", "Ctrl+O"):
        window.panel.tabs.keys.change("A", taken)
        assert taken in window.message
    window.panel.tabs.keys.change("A", "F12")
    assert window.panel.edit_bar.buttons["A"].text() == "Accept (F12)"
    window.press("A")
    assert window.name == name
    QTest.keyClicks(field, "7")  # No Enter follows.
    window.press("0")
    window.pause(0.1)
    window.press("F12")
    details = window.workspace.project.label(name).details
    assert (details.classes, details.attributes) == (
        {1: "adenoma", 2: "other"},
        {2: {"size": 4.5}, 1: {"size": 7}},
    )
    window.panel.images.search.setText("size>4; class=other")
    window.finished("Listing")
    assert window.panel.images.images.listing.names == [name]
