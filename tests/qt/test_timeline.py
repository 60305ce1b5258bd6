"""A video on the timeline, and a lazy stack, in a real window."""

import dask.array as da
import numpy as np
from clips import panned, record
from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest
from window import CTRL, LEFT, SHIFT

from napari_c2fnet import Details, dice
from napari_c2fnet._qt.dialogs.sure_frames import SureFramesDialog

STEPS = [0, 1, 1, 2, None, None, None, 3, 4, 5]


def rest(window):
    def at_rest():
        timeline, tasks = window.controller.timeline, window.workspace.tasks.running.values()
        return not (timeline.moving or window.controller.busy or any(x.shown for x in tasks))

    window.wait(at_rest)


def test_a_video_is_labelled_from_one_keyframe_and_two_stretches(window, file_order, tmp_path):
    frames, truths = panned(STEPS)
    window.open(record(tmp_path / "v.mp4", frames))
    project, timeline, bar = (
        window.workspace.project,
        window.controller.timeline,
        window.panel.timeline_bar,
    )
    window.wait(lambda: timeline.overview and timeline.follower.segmenter)
    project.accept("v.mp4#0", truths[0] * 7, Details(classes={7: "adenoma"}))
    window.workspace.refresh()
    rest(window)
    assert bar.isVisible()
    window.press("H")

    window.press("Up", settle=False)
    window.wait(lambda: window.controller.previewing)
    window.press("A", settle=False)  # It only pauses.
    rest(window)
    assert len(project.labels()) == 1
    window.press("Up")
    rest(window)
    assert (window.name, timeline.stretch) == ("v.mp4#9", range(1, 10))
    window.press("A", SHIFT)
    rest(window)
    for frame, truth in enumerate(truths):
        label = project.label(f"v.mp4#{frame}")
        assert dice(project.read(label) == 7, truth > 0) > 0.9
        assert label.details.classes == ({7: "adenoma"} if truth.any() else {})
        assert label.details.origin == ("playback" if frame else "script")
    window.press("Z", CTRL)
    rest(window)
    assert len(project.labels()) == 1

    # What is jumped over is not part of a stretch.
    QTest.mouseClick(bar.strip, LEFT, pos=QPoint(bar.strip.x_of(5.5), 5))
    rest(window)
    for _ in range(2):
        window.press("Right")
        rest(window)
    window.press("N", SHIFT)
    window.wait(lambda: (found := bar.findChild(SureFramesDialog)) and found.take.isEnabled())
    sheet = bar.findChild(SureFramesDialog)
    assert (sheet.tiles[0].text(), len(project.labels())) == ("Frame 7", 1)
    QTest.mouseClick(sheet.tiles[0], LEFT)
    QTest.mouseClick(sheet.take, LEFT)
    rest(window)
    assert [(x.name[-1], x.state) for x in project.labels()[1:]] == [("5", "empty"), ("6", "empty")]

    window.wait(lambda: timeline.follower.next_frame(0) is None)
    timeline.store_model_labels()
    rest(window)
    assert [label.name[-1] for label in project.model_labels()] == [*"1234789"]
    assert len(project.labels()) == 3


def test_a_dask_stack_is_labelled_in_place_and_followed(empty_window):
    window, (frames, truths) = empty_window, panned([0, 1, 2])
    window.viewer.add_image(da.from_array(np.stack(frames), (1, 320, 400, 3)), rgb=True)
    window.viewer.dims.set_current_step(0, 0)
    form = window.choose("Correct masks")
    form.start.native.click()
    window.wait(lambda: window.controller.editor and window.controller.editor.prediction)
    window.settle()
    window.press("Period")
    masks, drawn = window.layer.data, window.mask
    assert not isinstance(masks, np.ndarray)
    np.testing.assert_array_equal(masks[0] > 0, window.controller.editor.step.objects.array() > 0)
    form.follow.native.click()
    window.finished("Following")
    assert dice(masks[2] > 0, np.roll(drawn, 8, 1)) > 0.95
    window.press("Right")
    assert dice(window.mask, truths[1] > 0) > 0.9
    assert window.controller.editor.frame == 1
