"""Telling objects apart, and editing them one by one."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import label

from napari_c2fnet import Box, C2FNetError, Click, read_image, read_mask
from napari_c2fnet.evaluation.simulated_annotator import corrections
from napari_c2fnet.files import bundled
from napari_c2fnet.objects import separate
from napari_c2fnet.project.attributes import Attribute
from napari_c2fnet.session import object_edits as edits
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.undo import Step, UndoHistory

SIZE, BLUR = Attribute("size", kind="number"), Attribute("blur", "image")


@pytest.fixture
def editor(objects):
    return editor_of(objects)


def editor_of(objects):
    return Editor("a", np.zeros((*objects.shape, 3), np.uint8), UndoHistory(Step.of(objects)))


@pytest.fixture(scope="module")
def polyps(segmenter):
    image = read_image(bundled("sample_data") / "images/05-two-polyps.jpg")
    parts, _ = label(read_mask(bundled("sample_data") / "masks/05-two-polyps.png"))
    middles = [Click(*np.argwhere(parts == i).mean(0).astype(int).tolist()) for i in (1, 2)]
    return image, Model(segmenter).predict(image), parts > 0, middles


def test_pieces_that_nearly_touch_are_one_object():
    mask = np.zeros((100, 200), bool)
    mask[10:70, 10:70] = mask[10:30, 73:90] = mask[10:60, 120:160] = True
    ids = separate(mask)
    assert (ids[20, 20], ids[20, 80], ids[20, 130]) == (1, 1, 2)
    np.testing.assert_array_equal(ids > 0, mask)


def test_clicks_on_two_polyps_give_two_objects_that_one_key_joins(polyps):
    image, prediction, _, middles = polyps
    (editor := Editor("a", image)).set_prediction(prediction)
    editor.clear()
    for click in middles:
        editor.mark(click)
        editor.refine()
    assert (editor.step.ids, editor.selected) == ([1, 2], 2)
    editor.change(edits.joined)
    assert editor.step.ids == [editor.selected]
    editor.undo()
    editor.mark(Box(0, 0, *image.shape[:2]))
    assert len(editor.step.ids) == 1


def test_telling_objects_apart_changes_nothing_in_what_clicks_do(polyps):
    image, prediction, truth, _ = polyps
    (editor := Editor("a", image)).set_prediction(prediction)

    def both(mask, marks):
        editor.mark(marks[-1])
        editor.refine()
        return prediction.view.correct(mask, marks)

    masks = corrections(both, prediction.view.propose(), truth)
    for _, mask in zip(range(4), masks, strict=False):
        np.testing.assert_array_equal(editor.step.objects.array() > 0, mask)
    assert len(editor.step.ids) == 2


def test_a_locked_or_hidden_object_is_safe_from_clicks_and_the_brush(polyps):
    image, prediction, truth, middles = polyps
    for edit in (edits.locked, edits.hidden):
        editor = Editor("a", image, UndoHistory(Step.proposed(separate(truth)), "stored"))
        editor.set_prediction(prediction)
        editor.mark(middles[1])
        editor.select(number := int(separate(truth)[middles[1].points[0]]))
        editor.change(edit)
        own = editor.step.covered_by([number])
        negative = partial(editor.mark, Click(*middles[1].points[0], False))
        for action in (negative, editor.clear, partial(editor.change, edits.deleted)):
            if action != editor.clear or edit is edits.locked:
                with pytest.raises(C2FNetError, match=edit.__name__):
                    action()
        editor.paint(where := np.nonzero(own | np.roll(own, 9)), np.full(len(where[0]), 7))
        editor.mark(Box.around(own))
        np.testing.assert_array_equal(editor.step.covered_by([number]), own)


def test_splitting_joining_and_deleting_keep_what_was_said_with_its_object(editor, objects):
    editor.select(5)
    editor.set_class("tool")
    editor.set_attribute(SIZE, [5], "3")
    editor.change(edits.split)
    assert editor.step.classes == {5: "tool", 6: "tool"}
    assert (editor.step.areas[6], editor.step.attributes) == (36, {5: {"size": 3}})
    editor.select(2)
    editor.change(edits.joined)
    np.testing.assert_array_equal(
        editor.step.covered_by([editor.selected]), np.isin(objects, [1, 2])
    )
    editor.select(5, 6)
    editor.change(edits.deleted)
    assert (editor.step.ids, editor.step.classes, editor.step.attributes) == ([1], {}, {})


def test_outlines_are_filled_grown_shrunk_and_smoothed_without_touching_others(editor, objects):
    editor.change(edits.holes_filled)
    assert editor.step.areas[1] == 144
    editor.change(edits.grown)
    assert editor.step.areas[1] == 144 + 4 * 12 - 8
    editor.change(edits.shrunk)
    editor.change(edits.smoothed)
    assert not editor.step.objects.array()[2, 2]
    np.testing.assert_array_equal(editor.step.covered_by([2]), objects == 2)


def test_what_was_said_of_the_image_stays_when_its_mask_is_cleared(editor):
    editor.set_attribute(BLUR, [0], "some")
    editor.set_attribute(SIZE, [1, 2], "4")
    assert editor.step.attributes[1] == editor.step.attributes[2] == {"size": 4}
    editor.clear()
    assert editor.step.attributes == {0: {"blur": "some"}}


EDITS = [edits.deleted, edits.joined, edits.split, edits.hidden, edits.locked, edits.holes_filled]
EDITS += [edits.smoothed, edits.grown, edits.shrunk]


@given(
    st.lists(st.tuples(st.sampled_from(EDITS), st.sets(st.integers(1, 6), min_size=1, max_size=2)))
)
def test_each_edit_is_one_step_of_undo_and_spares_what_is_protected(objects, actions):
    editor, steps = editor_of(objects), []
    for edit, numbers in actions:
        before = editor.step
        editor.select(*numbers)
        try:
            editor.change(edit)
        except C2FNetError:
            assert editor.step is before
            continue
        steps.append(before)
        for number in before.protected:
            np.testing.assert_array_equal(*(x.covered_by([number]) for x in (before, editor.step)))
    for step in reversed(steps):
        editor.undo()
        assert editor.step is step
