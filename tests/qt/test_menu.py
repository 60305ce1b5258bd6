"""The entries of the Plugins menu, each chosen first, on a folder and on layers."""

import numpy as np
import pytest
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog
from window import CTRL, LEFT

from napari_c2fnet import Project, dice, read_image, read_mask
from napari_c2fnet.finetuning import jobs

pytestmark = pytest.mark.usefixtures("file_order")


@pytest.fixture
def frames(samples):
    """Three sample images as a stack, and their true masks."""
    images, truth = (sorted(folder.iterdir())[:3] for folder in (samples, samples.parent / "truth"))
    return np.stack([*map(read_image, images)]), np.stack([*map(read_mask, truth)])


def press(button):
    QTest.mouseClick(button.native, LEFT)


def exported(folder):
    return {path.stem: read_mask(path) > 0 for path in (folder / "masks").iterdir()}


def test_from_a_folder_to_an_export_without_the_annotate_panel(
    empty_window, samples, tmp_path, monkeypatch
):
    window, folders = empty_window, [samples, tmp_path / "proposals"]
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folders.pop(0)))
    for extra in sorted(samples.iterdir())[3:]:
        extra.unlink()
    propose = window.choose("Propose masks")
    press(propose.open)
    window.wait(lambda: window.controller.editor and window.mask.any())
    window.finished("Adding images")
    press(propose.write)
    window.finished("Proposing")
    assert dice(read_mask(tmp_path / "proposals/01-polyp.png") > 0, window.mask) > 0.9
    assert window.workspace.project.labels() == []

    correct = window.choose("Correct masks")
    assert correct.workspace is propose.workspace
    assert correct.edit_bar.name.text() == "01-polyp.jpg"
    window.viewer.window.remove_dock_widget(propose)  # The others keep the project open.
    window.click(300, 150)
    mask = window.mask
    QTest.mouseClick(correct.edit_bar.buttons["A"], LEFT)

    press(window.choose("Fine-tune").start)
    window.wait(lambda: "needs 4 labels, and the project has 1" in window.message)
    press(window.choose("Export labels").start)
    window.finished("Exporting")
    np.testing.assert_equal(exported(tmp_path / "images-export"), {"01-polyp": mask})
    window.click(20, 20)
    name, path = window.name, window.workspace.project.path
    window.viewer.window.remove_dock_widget("all")
    with Project.open(path) as project:
        assert project.mask(name)[20, 20]


def test_a_stack_gets_proposals_and_only_what_a_person_changed_is_exported(
    empty_window, frames, tmp_path
):
    window, (images, truth) = empty_window, frames
    window.viewer.add_image(images, name="clip", rgb=True, scale=(1, 2, 2))
    press(window.choose("Propose masks").start)
    window.wait(lambda: window.controller and window.controller.editor)
    proposals = window.layer.data.copy()
    assert dice(proposals[0] > 0, truth[0] > 0) > 0.85

    window.viewer.dims.set_point(0, 2)
    window.wait(lambda: window.controller.editor.frame == 2 and window.controller.editor.prediction)
    window.click(300, 150)
    for frame in (0, 2):
        window.viewer.dims.set_point(0, frame)
        window.settle()
    corrected = window.layer.data.copy()
    assert corrected[2, 300, 150]
    np.testing.assert_array_equal(corrected[:2], proposals[:2])

    export = window.choose("Export labels")
    for checked in (False, True):
        export.checked.value, export.target.value = checked, tmp_path / str(checked)
        press(export.start)
        window.finished("Exporting")
    np.testing.assert_equal(exported(tmp_path / "False"), {"clip_000002": corrected[2] > 0})
    np.testing.assert_equal(
        exported(tmp_path / "True"), {f"clip_00000{i}": corrected[i] > 0 for i in range(3)}
    )
    window.press("Z", CTRL)
    np.testing.assert_array_equal(window.layer.data, proposals)


def test_correcting_goes_on_from_the_users_own_labels(empty_window, frames):
    window, ids = empty_window, np.zeros((384, 512), np.int64)
    ids[20:60, 20:60] = 7
    window.viewer.add_image(frames[0][0], name="colon")
    layer = window.viewer.add_labels(ids.copy(), opacity=0.9)
    press(window.choose("Correct masks").start)
    window.wait(lambda: window.controller.editor and window.controller.editor.prediction)
    window.settle()
    np.testing.assert_array_equal(layer.data, ids)
    window.press("O")
    window.click(300, 150)
    assert (layer.data[300, 150], layer.data[30, 30]) == (8, 7)
    window.viewer.window.remove_dock_widget("all")
    assert [each.name for each in window.viewer.layers] == ["colon", layer.name]
    assert (layer.opacity, layer.data[300, 150]) == (0.9, 8)


def test_layers_are_paired_by_name_and_never_by_a_guess(empty_window, frames, tmp_path):
    window, (images, truth) = empty_window, frames
    export = window.choose("Export labels")
    export.target.value = tmp_path / "out"
    press(export.start)
    assert "Open folder" in window.message
    for name, image in zip(("a1", "a10"), images, strict=False):
        window.viewer.add_image(image, name=name)
    window.viewer.add_labels(truth[1], name="a10 mask")
    unnamed = window.viewer.add_labels(truth[0], name="Labels")
    press(export.start)
    assert "begin its name with that of its Image layer" in window.message
    unnamed.name = "a1_gt"
    press(export.start)
    window.finished("Exporting")
    np.testing.assert_equal(exported(tmp_path / "out"), {"a1": truth[0] > 0, "a10": truth[1] > 0})
    np.testing.assert_array_equal(read_image(tmp_path / "out/images/a10.png"), images[1])


def test_finetuning_on_layers_learns_from_their_masks_and_keeps_the_new_model(
    empty_window, frames, monkeypatch
):
    def finetune(path, **options):
        """The real one has its own tests. This adopts a model, as one that passes does."""
        with Project.open(path) as project:
            learned.extend(project.read(label) for label in project.labels())
            return project.models.adopt(project.models.file())

    window, (images, truth), learned = empty_window, frames, []
    monkeypatch.setattr(jobs, "finetune", finetune)
    window.viewer.add_image(images, name="clip", rgb=True)
    window.viewer.add_labels(truth * np.array([1, 0, 1], np.uint8)[:, None, None])
    press(window.choose("Fine-tune").start)
    window.wait(lambda: window.workspace.model)
    np.testing.assert_array_equal(learned, truth[[0, 2]])
    assert f"saved as {window.workspace.model.segmenter.model}" in window.message


def test_the_entries_are_in_naparis_layers_menus_too(empty_window):
    def entries(menu):
        for action in menu.actions():
            yield from entries(action.menu()) if action.menu() else [action.text()]

    ours = [text for text in entries(empty_window.viewer.window.layers_menu) if "c2fnet" in text]
    assert len(ours) == 5
