"""The whole loop, and what can go wrong around it, in a real window."""

import time
from functools import partial

import numpy as np
import psutil
import pytest
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit
from window import LEFT

from napari_c2fnet import Project, read_image
from napari_c2fnet._qt.dialogs.surest import SurestDialog
from napari_c2fnet._qt.dialogs.versions import VersionsDialog
from napari_c2fnet._qt.panel.status_area import TaskRow
from napari_c2fnet.finetuning import jobs
from napari_c2fnet.images.masks import read_mask
from napari_c2fnet.queue.score_images import score_project
from napari_c2fnet.weights.header import SHIPPED

pytestmark = pytest.mark.usefixtures("file_order")


def listed(window):
    rows = window.panel.images.rows
    return {rows.index(i, 0).data(): rows.index(i, 1).data() for i in range(rows.rowCount())}


def workers():
    children = psutil.Process().children(recursive=True)
    return [c for c in children if "finetuning.worker" in str(c.as_dict(["cmdline"])["cmdline"])]


def test_annotate_finetune_restart_and_export(window, samples, tmp_path, monkeypatch):
    finetune = jobs.finetune
    monkeypatch.setattr(jobs, "finetune", lambda *a, **k: finetune(*a, **k, seconds=10))
    seen = {}
    window.open(samples)
    for turn in range(6):
        if turn % 2:
            window.click(300, 150)
        seen[window.name] = window.mask & (turn != 4)
        window.press("N" if turn == 4 else "A")
    QTest.mouseClick(window.panel.finetune_bar.start, LEFT)
    window.click(100, 100)
    name, unfinished = window.name, window.mask
    assert unfinished[100, 100]
    window.finished("Fine-tuning")
    assert window.panel.status.finetune.text() == window.workspace.project.models.version(1).summary
    window.close()

    window.start()
    window.open(samples)
    assert window.name == name
    np.testing.assert_array_equal(window.mask, unfinished)
    window.wait(lambda: window.panel.mode_bar.count.text() == "6 of 12 labelled")
    QTest.mouseClick(window.panel.export_bar.export, LEFT)
    form = window.dock("Export labels")
    form.target.value = tmp_path / "out"
    QTest.mouseClick(form.start.native, LEFT)
    window.finished("Exporting")
    exported = {path.stem: read_mask(path) > 0 for path in (tmp_path / "out/masks").iterdir()}
    assert exported.keys() == {name.removesuffix(".jpg") for name in seen}
    for name, mask in seen.items():
        np.testing.assert_array_equal(exported[name.removesuffix(".jpg")], mask)


def test_the_list_shows_filters_and_opens_images(window, samples):
    window.open(samples)
    window.finished("Listing")
    names = []
    for key in "ANS":
        names.append(window.name)
        window.press(key)
    assert [listed(window)[name] for name in names] == ["accepted", "empty", "skipped"]
    images = window.panel.images
    QTest.keyClicks(images.filter, "Sk")
    window.finished("Listing")
    assert listed(window) == {names[2]: "skipped"}
    at = images.table.visualRect(images.rows.index(0, 0)).center()
    QTest.mouseClick(images.table.viewport(), LEFT, pos=at)
    window.settle()
    assert window.name == names[2]
    np.testing.assert_array_equal(
        window.controller.canvas.image.data, read_image(samples / names[2])
    )


def test_the_keys_go_through_a_narrowed_list_and_then_through_the_queue_again(window, samples):
    window.open(samples)
    images, skipped = window.panel.images, []
    for _ in range(3):
        skipped.append(window.name)
        window.press("S")
    QTest.keyClicks(images.filter, "Sk")
    window.finished("Listing")
    window.press("W")
    for name in sorted(skipped):
        assert window.name == name
        window.press("A")
    assert "last in the list" in window.message
    QTest.keyClick(images.filter, Qt.Key.Key_Home)
    window.finished("Listing")
    window.press("A")
    assert listed(window)[window.name] == "unseen"


def test_the_panel_repairs_a_project_that_will_not_open_and_finds_moved_images(window, samples):
    window.open(samples)
    name, mask, path = window.name, window.mask, window.workspace.project.path
    window.press("A")
    window.workspace.close()
    (path / "index.sqlite").write_bytes(b"x" * 5000)
    moved = samples.rename(samples.with_name("moved"))
    window.workspace.open(path)
    assert "More ▸ Check and repair" in window.message
    window.workspace.check()
    window.wait(lambda: "More ▸ Find moved images" in window.message)
    window.workspace.check(moved)
    window.wait(lambda: "All is well now" in window.message and window.controller.editor)
    np.testing.assert_array_equal(window.workspace.project.mask(name) > 0, mask)


def test_edits_made_after_the_index_was_deleted_are_saved_by_the_repair(window, samples):
    window.open(samples)
    name, path = window.name, window.workspace.project.path
    (path / "index.sqlite").unlink()
    window.click(20, 20)
    mask = window.mask
    window.press("A")
    assert "More ▸ Check and repair" in window.message
    window.workspace.check()
    window.wait(lambda: "All is well now" in window.message)
    np.testing.assert_array_equal(window.workspace.project.mask(name) > 0, mask)


def test_a_folder_without_images_gets_no_project(window, tmp_path):
    (tmp_path / "letters").mkdir()
    window.workspace.open(tmp_path / "letters")
    window.wait(lambda: "holds no images" in window.message)
    assert not (tmp_path / "letters.c2fnet").exists()


def test_a_deleted_renamed_or_hidden_layer_loses_nothing(window, samples):
    window.open(samples)
    name = window.name
    window.layer.name = "mine"
    window.click(300, 150)
    mask = window.mask
    window.viewer.layers.clear()
    QTest.mouseClick(window.panel.edit_bar.buttons["A"], LEFT)
    window.settle()
    assert (window.name, window.workspace.project.labels()) == (name, [])
    assert window.layer in window.viewer.layers
    window.layer.visible = False
    window.press("A")
    assert window.layer.visible
    np.testing.assert_array_equal(window.workspace.project.mask(name) > 0, mask)


def test_closing_the_panel_saves_and_reopening_resumes(window, samples):
    window.open(samples)
    window.press("A")
    window.press("2")
    window.drag((60, 200), (60, 260), settle=False)
    name, mask = window.name, window.mask
    window.viewer.window.remove_dock_widget(window.panel)
    assert not window.viewer.layers
    window.open_panel()
    window.open(samples)
    assert window.name == name
    np.testing.assert_array_equal(window.mask, mask)


def test_an_edit_that_cannot_be_saved_stays_on_screen_until_it_can(window, samples):
    window.open(samples)
    project, name = window.workspace.project, window.name
    (project.path / "incoming").touch()  # A file where the store needs a folder.
    window.click(300, 150)
    mask = window.mask
    for key in "AS":
        window.press(key)
        assert window.name == name
        assert "cannot be written" in window.message
    (project.path / "incoming").unlink()
    window.wait(lambda: project.mask(name) is not None)
    np.testing.assert_array_equal(project.mask(name) > 0, mask)


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_a_stopped_finetune_leaves_the_old_model_and_no_process(window, samples, how):
    window.open(samples)
    path = window.workspace.project.path
    for _ in range(jobs.MIN_LABELS):
        window.press("A")
    QTest.mouseClick(window.panel.finetune_bar.start, LEFT)
    window.wait(workers)
    if how == "cancel":
        window.pause(0.1)
        [row] = [row for row in window.panel.findChildren(TaskRow) if row.isVisible()]
        QTest.mouseClick(row.cancel, LEFT)
        window.finished("Fine-tuning")
        assert window.panel.finetune_bar.start.isEnabled()
        assert not workers()
    window.close()
    assert not workers()
    with Project.open(path) as project:
        assert project.models.file() == SHIPPED


def test_the_sheet_accepts_the_framed_proposals_only_and_frames_no_blank(
    window, samples, file_order
):
    for extra in sorted(samples.iterdir())[6:]:
        extra.unlink()
    Image.new("RGB", (320, 240)).save(samples / "13-black.png")
    window.open(samples)
    project = window.workspace.project
    score_project(project.path)
    review = SurestDialog(window.workspace, window.panel)
    review.show()
    window.wait(lambda: review.items)
    tiles = {item.name: tile for item, tile in zip(review.items, review.tiles, strict=False)}
    assert tiles["13-black.png"].text() == "Nothing found"
    assert not tiles["13-black.png"].isChecked()
    rejected, *items = (item for item in review.items if item.sure)
    QTest.mouseClick(tiles[rejected.name], LEFT)
    QTest.mouseClick(review.take, LEFT)
    window.settle()
    assert {label.name for label in project.labels()} == {item.name for item in items}
    assert project.mask(rejected.name) is None
    np.testing.assert_array_equal(project.mask(items[0].name), items[0].mask.array())


def test_one_click_goes_back_to_the_earlier_model(window, samples):
    window.open(samples)
    window.workspace.project.models.adopt(SHIPPED)
    window.workspace.load_model()
    window.wait(lambda: window.workspace.model.version == 1)
    versions = VersionsDialog(window.workspace, window.panel)
    versions.show()
    window.wait(versions.list.count)
    QTest.mouseClick(versions.back, LEFT)
    window.wait(lambda: window.workspace.model.version == 0)
    window.settle()
    window.press("A")
    assert window.controller.editor.prediction.version == 0


def test_classes_are_set_by_key_for_the_selected_object(window, samples):
    window.open(samples)
    project, name = window.workspace.project, window.name
    project.classes.add("neoplastic")
    project.classes.add("hyperplastic")
    window.press("O")
    window.click(300, 150)
    window.press("K")
    ids = window.layer.data.copy()
    window.press("A")
    assert ids[300, 150] == 2
    np.testing.assert_array_equal(project.mask(name), ids)
    assert project.label(name).details.classes == {1: "neoplastic", 2: "hyperplastic"}


def test_the_class_key_knows_classes_that_were_just_added(window, samples):
    window.open(samples)
    project, name = window.workspace.project, window.name
    window.press("K")
    for kind in ("neoplastic", "hyperplastic"):
        window.controller.run(partial(project.classes.add, kind))
    window.settle()
    window.press("K")
    window.press("A")
    assert project.classes.names() == ["neoplastic", "hyperplastic"]
    assert project.label(name).details.classes == {1: "hyperplastic"}


def test_cancelled_work_shows_what_it_did_and_a_second_job_is_refused_aloud(window, samples):
    def label_and_wait(project, progress):
        project.accept(name, np.ones_like(window.mask))
        while True:
            progress("Waiting", 0, 0)
            time.sleep(0.01)

    window.open(samples)
    name, tasks = window.name, window.workspace.tasks
    for _ in range(2):
        window.workspace.run_on_project("Importing", label_and_wait)
    assert "Importing is still going on" in window.message
    tasks.running["Importing"].cancelled.set()
    window.wait(lambda: window.mask.all() and listed(window).get(name) == "accepted")
    window.workspace.check()
    tasks.running["Checking"].cancelled.set()
    window.wait(lambda: window.controller and window.name == name)


def test_the_manifest_offers_samples_a_reader_and_a_writer(window, tmp_path):
    window.viewer.open_sample("napari-c2fnet", "samples")
    window.wait(lambda: window.controller and window.controller.editor and window.mask.any())
    window.settle()
    assert [layer.name for layer in window.viewer.layers] == ["image", "mask", "outline"]
    window.layer.save(tmp_path / "mask.png", plugin="napari-c2fnet")
    np.testing.assert_array_equal(read_image(tmp_path / "mask.png")[..., 0], window.mask * 255)
    window.press("A")
    name, path = window.name, window.workspace.project.path
    window.workspace.close()
    window.viewer.open(path, plugin="napari-c2fnet")
    window.wait(lambda: window.controller and window.controller.editor)
    assert window.name == name


def test_the_panel_fits_a_small_screen_and_explains_each_control(window, samples):
    window.open(samples)
    size = window.panel.minimumSizeHint()
    assert size.height() < 640
    assert size.width() < 360
    controls = window.panel.findChildren((QAbstractButton, QApplication, QComboBox, QLineEdit))
    controls = [control for control in controls if control.isVisible()]
    assert len(controls) > 10
    assert all(control.toolTip() for control in controls)
    assert not any(
        control.focusPolicy().value & Qt.FocusPolicy.TabFocus.value for control in controls
    )


def test_the_menu_finds_the_panel_that_is_open_already(window):
    window.choose("Annotate")
    window.pause(0.2)
    assert list(window.viewer.window.dock_widgets.values()) == [window.panel]
