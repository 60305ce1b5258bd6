"""Whatever is done to the layers or the view, a label is saved where it was drawn."""

import numpy as np
import pytest
from qtpy.QtCore import Qt

from napari_c2fnet._qt.canvas import alignment
from napari_c2fnet._qt.canvas.user_layers import correct_layer

SHEARED = np.array([[1, 0.3, 5], [0, -1, 9], [0, 0, 1]])


@pytest.fixture
def said(monkeypatch):
    monkeypatch.setattr(alignment, "show_info", (messages := []).append)
    return messages


def dab(window, point):
    """Paints at a point of the picture, and returns the middle of what that has changed."""
    window.settle()
    window.viewer.fit_to_view(layers=[window.controller.canvas.image])
    window.press("2")
    window.layer.brush_size, before = 5, window.controller.status.render.objects
    window.drag(point)
    return np.argwhere(window.controller.status.render.objects != before).mean(0)


def test_the_mask_follows_its_image_and_other_changes_are_undone(window, samples, file_order, said):
    window.open(samples)
    canvas, viewer, name = window.controller.canvas, window.viewer, window.name
    changes = [
        (canvas.image, "translate", (40, -70), None),
        (canvas.image, "scale", (0.5, 0.8), None),
        (canvas.image, "rotate", 30, None),
        (canvas.image, "affine", SHEARED, None),
        (viewer.dims, "order", (1, 0), None),
        (canvas.mask, "translate", (9, 9), alignment.ON_THE_IMAGE),
        (canvas.mask, "mode", "transform", alignment.ON_THE_IMAGE),
        (canvas.lines, "rotate", 10, alignment.ON_THE_IMAGE),
        (viewer.dims, "ndisplay", 3, alignment.FLAT),
        (canvas.image, "data", canvas.image.data[::-1], alignment.SAME_PIXELS),
    ]
    for row, (owner, key, value, message) in zip(range(20, 300, 15), changes, strict=False):
        setattr(owner, key, value)
        assert dab(window, (row, 30)) == pytest.approx((row, 30), abs=2), key
        assert canvas.lines.data_to_world((7, 9)) == pytest.approx(
            canvas.image.data_to_world((7, 9))
        )
        assert said == [message] * bool(message), key
        said.clear()
    viewer.layers.reverse()
    window.settle()
    assert (list(viewer.layers), said) == (canvas.own, [alignment.ABOVE])
    shown = window.mask
    window.press("A")
    np.testing.assert_array_equal(window.workspace.project.mask(name) > 0, shown)


def test_a_stack_of_the_users_is_edited_on_the_frame_that_is_shown(window, said):
    viewer = window.viewer
    image = viewer.add_image(np.zeros((3, 90, 120), np.uint8), name="clip", scale=(1, 2, 2))
    mask = viewer.add_labels(np.zeros((3, 90, 120), np.uint8), name="clip mask")
    correct_layer(window.workspace, viewer, image)
    window.wait(lambda: window.controller.editor)
    viewer.dims.set_point(0, 1)
    image.translate = (-1, 30, 0)
    viewer.dims.roll()
    assert dab(window, (20, 70)) == pytest.approx((20, 70), abs=1)
    assert said == [alignment.FLAT]
    assert mask.data.any((1, 2)).tolist() == [False, False, True]
    assert window.controller.editor.frame == 2


def test_the_middle_button_drags_a_transposed_picture_along(window, samples):
    window.open(samples)
    window.viewer.dims.order = (1, 0)
    window.settle()
    before = np.array(window.viewer.scene.camera.center[-2:])
    window.drag((100, 100), (100, 160), button=Qt.MouseButton.MiddleButton)
    assert window.viewer.scene.camera.center[-2:] - before == pytest.approx((-60, 0), abs=2)
