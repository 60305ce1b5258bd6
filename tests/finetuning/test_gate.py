import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_c2fnet import read_image
from napari_c2fnet.files import bundled
from napari_c2fnet.finetuning.gate import GOOD_ENOUGH, LabelScore, compare_models
from napari_c2fnet.finetuning.holdout import LabelInfo, split, undisputed

SCENES = np.eye(40, dtype=np.float32)


def candidates(rows):
    return [
        LabelInfo(str(i), group, SCENES[scene], agreement, learned)
        for i, (group, scene, agreement, learned) in enumerate(rows)
    ]


rows = st.tuples(
    st.sampled_from(["", *"abcdef"]), st.integers(0, 39), st.floats(0, 1), st.booleans()
)


@given(st.lists(rows, min_size=4, max_size=30), st.booleans())
def test_nothing_that_is_held_out_has_a_neighbour_in_training(rows, by_group):
    parts = split(candidates(rows), by_group)
    held, trained = ([rows[i] for i in part] for part in (parts.held_out, parts.training))
    assert trained
    assert not set(parts.held_out) & set(parts.training)
    assert not any(learned for *_, learned in held)
    assert bool(held) == (not all(learned for *_, learned in rows))
    if parts.basis != "copies":
        assert not {row[1] for row in held} & {row[1] for row in trained}
    if parts.basis == "groups":
        assert {row[0] for row in held} & {row[0] for row in trained} <= {""}


def test_whole_videos_are_held_out_when_the_model_is_for_other_videos():
    labels = candidates([("abcd"[i % 4], i, 0.9, False) for i in range(20)])
    parts = split(labels, by_group=True)
    assert parts.basis == "groups"
    assert len(parts.held_out) == 5
    assert len({labels[i].group for i in parts.held_out}) == 1


def test_one_scene_is_split_all_the_same_and_the_verdict_says_so():
    parts = split(candidates([("a", 0, 0.9, False)] * 8), by_group=True)
    assert (parts.basis, len(parts.held_out)) == ("copies", 4)
    verdict = compare_models([LabelScore(0.5, 0.9)] * 10, [LabelScore(0.9, 0.9)] * 10, parts.basis)
    assert "near copies" in verdict.summary
    assert "weak evidence" in verdict.summary


def test_labels_that_judged_the_last_model_are_learned_from_next():
    labels = candidates([("", i, i / 20, False) for i in range(20)])
    first = split(labels, by_group=False)
    second = split(labels, False, judged_before={labels[i].key for i in first.held_out})
    assert set(first.held_out) <= set(second.training)


def test_a_model_passes_only_if_it_proposes_better_and_follows_clicks_as_well():
    old = [LabelScore(0.8, 0.9)] * 8
    assert compare_models(old, [LabelScore(0.85, 0.9)] * 8, "groups").passed
    assert not compare_models(old, old, "groups").passed
    assert not compare_models(old, [LabelScore(0.75, 0.95)] * 8, "groups").passed
    assert not compare_models(old, [LabelScore(0.85, 0.8)] * 8, "groups").passed


def test_a_model_gets_no_credit_for_matching_its_own_accepted_proposal(segmenter):
    view = segmenter.look(read_image(bundled("sample_data") / "images/01-polyp.jpg"))
    assert LabelScore.of(view, view.propose(), from_proposal=True).proposed == GOOD_ENOUGH
    assert LabelScore.of(view, view.propose(), from_proposal=False).proposed == 1


def test_a_model_that_spoils_sure_proposals_fails_whatever_the_held_out_labels_say():
    old, new = [LabelScore(0.5, 0.9)] * 5, [LabelScore(0.7, 0.9)] * 5
    assert compare_models(old, new, "scenes", kept=[0.97] * 14 + [0.9, 0.0]).passed
    assert not compare_models(old, new, "scenes", kept=[0.97] * 12 + [0.5] * 4).passed


def test_a_slip_is_left_out_but_a_missed_object_or_a_new_target_is_not():
    def labels(*rows):
        return [LabelInfo("", "", SCENES[0], agreement, False, sure) for agreement, sure in rows]

    right, is_disputed, missed = (0.95, True), (0.0, True), (0.0, False)
    assert undisputed(labels(right, right, right, is_disputed, missed)) == [0, 1, 2, 4]
    assert undisputed(labels(right, is_disputed, is_disputed, is_disputed, missed)) == [
        0,
        1,
        2,
        3,
        4,
    ]
    fair, another_outline = (0.8, True), (0.7, True)
    assert undisputed(labels(right, right, right, fair, is_disputed, is_disputed, is_disputed)) == [
        0,
        1,
        2,
        3,
    ]
    assert undisputed(labels(right, another_outline, another_outline, is_disputed)) == [0, 1, 2, 3]


def test_a_false_alarm_that_keeps_coming_is_believed_and_scattered_empty_labels_are_not():
    def labels(empty_scenes):
        right = [LabelInfo("", "", SCENES[i % 3], 0.95, False, True) for i in range(6)]
        return right + [LabelInfo("", "", SCENES[i], 0, False, True, True) for i in empty_scenes]

    assert undisputed(labels([7, 7, 7])) == list(range(9))
    assert undisputed(labels([0, 1, 2])) == undisputed(labels([7, 7])) == list(range(6))
