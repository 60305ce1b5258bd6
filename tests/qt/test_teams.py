"""The history and the disagreements, in a real window."""

import numpy as np
from qtpy.QtTest import QTest
from window import LEFT

from napari_c2fnet import Project
from napari_c2fnet._qt.dialogs.disagreements import DisagreementsDialog
from napari_c2fnet._qt.dialogs.history import HistoryDialog
from napari_c2fnet.project.records import Details
from napari_c2fnet.project.team.merge import merge_projects


def band(shape, rows):
    mask = np.zeros(shape, bool)
    mask[100 : 100 + rows, 100:200] = True
    return mask


def test_choosing_a_rival_label_and_going_back_on_it(window, samples, tmp_path):
    for author, rows in ("ours", 40), ("theirs", 120):
        with Project.open(tmp_path / f"{author}.c2fnet", create=True) as project:
            project.add(samples / "01-polyp.jpg")
            [entry] = project.entries()
            project.accept(entry.name, band(entry.shape, rows), Details(author))
    workspace = window.workspace
    workspace.open(tmp_path / "ours.c2fnet")
    window.wait(lambda: window.controller.editor)
    merge_projects(workspace.project, tmp_path / "theirs.c2fnet")

    dialog = DisagreementsDialog(workspace, window.panel)
    dialog.show()
    window.wait(lambda: dialog.pair)
    assert dialog.list.item(0).text() == "01-polyp.jpg: ours or theirs"
    assert dialog.note.text() == "Dice 0.50"
    assert dialog.pictures[0].pixmap().toImage() != dialog.pictures[1].pixmap().toImage()
    QTest.mouseDClick(dialog.buttons[0], LEFT)  # Sends the second press alone.
    QTest.mouseRelease(dialog.buttons[0], LEFT)
    assert dialog.pair
    QTest.mouseClick(dialog.buttons[1], LEFT)
    window.wait(lambda: dialog.note.text() == "No labels disagree.")
    window.settle()
    np.testing.assert_array_equal(window.mask, band(entry.shape, 120))
    assert not dialog.buttons[1].isEnabled()
    dialog.close()

    dialog = HistoryDialog(workspace, window.panel)
    dialog.show()
    window.wait(lambda: dialog.pair)
    assert dialog.list.count() == 3
    dialog.list.setCurrentRow(2)
    window.wait(lambda: dialog.pair)
    QTest.mouseClick(dialog.buttons[1], LEFT)
    window.wait(lambda: dialog.list.count() == 4)
    window.settle()
    np.testing.assert_array_equal(window.mask, band(entry.shape, 40))
    assert workspace.project.label(entry.name).details.author == "ours"
