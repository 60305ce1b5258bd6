"""The mouse and the keys, on the first sample image in a real window."""

import numpy as np
import pytest
from qtpy.QtCore import QEvent
from scipy.ndimage import center_of_mass
from window import CTRL, LEFT, RIGHT, SHIFT

from napari_c2fnet import Box, Project, read_image
from napari_c2fnet._qt.canvas.user_layers import correct_layer
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.images.masks import read_mask


@pytest.fixture
def opened(window, samples, file_order):
    window.open(samples)
    return window


def middle(mask):
    return tuple(round(x) for x in center_of_mass(mask))


def stored(window, name):
    with Project.open(window.workspace.project.path) as project:
        return project.mask(name)


def test_each_action_is_one_undo_step_and_takes_its_mark_back(opened, samples):
    truth = read_mask(next((samples.parent / "truth").glob(opened.name[:3] + "*"))) > 0
    assert dice(opened.mask, truth) > 0.85
    box = Box.around(truth)
    actions = [
        lambda: opened.click(*middle(truth), positive=False),
        lambda: opened.drag((300, 150), (310, 170), (300, 190)),
        lambda: opened.drag(
            (box.top - 5, box.left - 5), (box.bottom + 5, box.right + 5), modifiers=SHIFT
        ),
        lambda: (
            opened.press("2"),
            opened.drag((60, 200), (60, 230), (70, 260)),
            opened.press("C"),
        ),
        lambda: opened.press("R"),
    ]
    screens = []
    for action in actions:
        screens.append((opened.mask, opened.controller.canvas.lines.data))
        action()
        assert not np.array_equal(opened.mask, screens[-1][0])
    assert not screens[1][0][middle(truth)]
    assert screens[2][0][310, 170]
    assert dice(screens[3][0][box.slices], truth[box.slices]) > 0.85
    assert screens[4][0][60, 215]
    last = opened.mask
    for mask, lines in reversed(screens):
        opened.press("Z", CTRL)
        np.testing.assert_array_equal(opened.mask, mask)
        np.testing.assert_array_equal(opened.controller.canvas.lines.data, lines)
    for _ in actions:
        opened.press("Z", CTRL | SHIFT)
    np.testing.assert_array_equal(opened.mask, last)


def test_clicks_leave_brushed_and_erased_pixels_alone(opened):
    row, column = middle(opened.mask)
    opened.press("2")
    opened.drag((row, column - 10), (row, column + 10))  # Changes nothing, and is meant.
    opened.press("1")
    opened.drag((300, 150), (300, 170))
    opened.press("C")
    opened.drag((row - 12, column), (row + 12, column), button=RIGHT)
    opened.drag((288, 160), (312, 160))
    assert opened.mask[row, column - 10 : column + 10].all()
    assert not opened.mask[row - 11, column]
    assert not opened.mask[300, 150:170].any()
    assert opened.mask[289, 160]


def test_undo_never_reaches_into_another_image_and_survives_a_return(opened):
    first, proposal = opened.name, opened.mask
    opened.press("2")
    opened.drag((60, 200), (60, 260))
    opened.press("A")
    second = opened.mask
    assert opened.name != first
    opened.press("Z", CTRL)
    np.testing.assert_array_equal(opened.mask, second)
    opened.press("Q")
    opened.press("Z", CTRL)
    assert opened.name == first
    np.testing.assert_array_equal(opened.mask, proposal)


def test_a_polygon_is_stored_and_half_of_one_stays_behind(opened):
    name = opened.name
    opened.press("3")
    for corner in ((40, 200), (40, 300), (90, 250)):
        opened.click(*corner)
    opened.press("Return")
    assert opened.mask[55, 250]
    opened.click(300, 100)
    opened.click(350, 100)
    opened.click(350, 150)
    opened.press("A")
    proposal = opened.mask
    opened.press("Return")
    np.testing.assert_array_equal(opened.mask, proposal)
    assert stored(opened, name)[55, 250]


def test_keys_that_are_held_or_hurried_accept_nothing_unseen(opened):
    opened.hold("A", repeats=5)
    assert opened.workspace.project.counts()["accepted"] == 1
    for _ in range(5):
        opened.press("A", settle=False)
    opened.settle()
    assert len(opened.workspace.project.labels()) == 2


def test_an_answer_that_comes_after_moving_on_stays_with_its_image(opened):
    first = opened.name
    opened.click(300, 150, settle=False)
    opened.press("S")
    assert stored(opened, first)[300, 150]
    np.testing.assert_array_equal(opened.mask, opened.controller.editor.prediction.view.propose())
    assert stored(opened, opened.name) is None


def test_a_long_stroke_is_saved_before_it_ends_and_is_one_undo_step(opened):
    proposal = opened.mask
    opened.press("2")
    opened.drag((60, 200), (60, 230), release=False)
    opened.wait(lambda: stored(opened, opened.name) is not None)
    assert stored(opened, opened.name)[60, 200]
    opened.mouse(QEvent.Type.MouseMove, (60, 260), None, LEFT)
    opened.pause(0.05)
    opened.mouse(QEvent.Type.MouseButtonRelease, (60, 260), LEFT, None)
    opened.settle()
    assert opened.mask[60, 200:260].all()
    opened.press("Z", CTRL)
    np.testing.assert_array_equal(opened.mask, proposal)


def test_drags_and_double_clicks_move_the_camera_only_with_space(opened):
    camera = opened.viewer.scene.camera
    before = camera.center, camera.zoom
    opened.drag((300, 150), (310, 190))
    opened.mouse(QEvent.Type.MouseButtonDblClick, (310, 190), LEFT, LEFT)
    opened.mouse(QEvent.Type.MouseButtonRelease, (310, 190), LEFT, None)
    assert (camera.center, camera.zoom) == before
    mask = opened.mask
    with opened.holding("Space"):
        opened.drag((100, 100), (120, 120), (150, 150))
    assert camera.center != before[0]
    np.testing.assert_array_equal(opened.mask, mask)


def test_hiding_takes_the_mask_off_the_screen(opened):
    def screen():
        return opened.viewer.screenshot(flash=False)

    shown = screen()
    opened.press("H")
    assert (screen() != shown).any(2).mean() > 0.005
    opened.press("H")
    np.testing.assert_array_equal(screen(), shown)
    opened.press("U")
    assert (screen() != shown).any()


def test_a_layer_of_the_users_gets_a_proposal_and_clicks(window, samples, segmenter):
    image = read_image(min(samples.iterdir()))
    layer = window.viewer.add_image(image / 255, scale=(2, 2), translate=(50, 70), rgb=True)
    correct_layer(window.workspace, window.viewer, layer)
    window.wait(lambda: window.controller.editor and window.mask.any())
    window.settle()
    assert dice(window.mask, segmenter.look(image).propose()) > 0.9
    window.click(300, 150)
    assert window.mask[300, 150]
    result = window.layer
    window.workspace.close()
    assert list(window.viewer.layers) == [layer, result]
    assert not list(samples.parent.glob("*.c2fnet"))


def test_a_click_reaches_the_mask_while_the_image_is_selected(opened):
    opened.viewer.layers.selection.active = opened.controller.canvas.image
    opened.click(300, 150)
    assert opened.mask[300, 150]
