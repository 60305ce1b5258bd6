"""Carrying labels between frames, and suggesting classes: by command and for a viewer."""

import shutil
from functools import cache, partial

import cv2
import numpy as np
import pytest
from PIL import Image

from napari_c2fnet import Details, Project, State, read_image
from napari_c2fnet.classification.suggester import ClassSuggester
from napari_c2fnet.cli import main
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.files import bundled
from napari_c2fnet.inference.embedding import Embedding
from napari_c2fnet.project.records import Entry
from napari_c2fnet.session.editor import Editor, Prediction
from napari_c2fnet.session.suggestions import Suggestions
from napari_c2fnet.session.undo import Step
from napari_c2fnet.tracking.carry import carry_labels
from napari_c2fnet.tracking.propagation import by_feature_matching, by_optical_flow, propagate
from napari_c2fnet.tracking.sequences import labels_near, sequences

SAMPLES = bundled("sample_data")


def sample(stem, step=0):
    """A sample image and its mask, from a camera that has panned so many steps."""
    image = cv2.resize(read_image(SAMPLES / f"images/{stem}.jpg"), (400, 320))
    mask = np.array(Image.open(SAMPLES / f"masks/{stem}.png").resize((400, 320), 0)) > 0
    return np.roll(image, 4 * step, 1), np.roll(mask, 4 * step, 1)


def two_objects(step):
    """The polyp, and beside it a patch that the model would never propose."""
    mask = sample("01-polyp")[1]
    ids = np.where(mask, 1, 0).astype(np.uint16)
    ids[110:200, 70:150] = 300
    return np.roll(ids, 4 * step, 1)


@pytest.fixture(scope="module")
def look(segmenter):
    return cache(lambda stem, step=0: segmenter.look(sample(stem, step)[0]))


@pytest.fixture
def clip(tmp_path):
    """Five frames of one scene, then a cut to another."""
    (folder := tmp_path / "clip").mkdir()
    for step in range(6):
        image = sample("01-polyp" if step < 5 else "07-moth", step)[0]
        Image.fromarray(image).save(folder / f"take1-{step + 8}.png", compress_level=0)
    with Project.open(tmp_path / "p", create=True) as project:
        project.add(folder)
        yield project


# Matching gives the patch 0.81 in float32, and rounding to 8 bits moves that by up to 0.05.
@pytest.mark.parametrize(("way", "least"), [(by_optical_flow, 0.97), (by_feature_matching, 0.75)])
def test_each_object_moves_with_the_scene_and_keeps_its_id(look, way, least):
    found = way(look("01-polyp"), two_objects(0), look("01-polyp", 3))
    assert set(np.unique(found)) == {0, 1, 300}
    for number in (1, 300):
        assert dice(found == number, two_objects(3) == number) > least


def test_nothing_is_carried_to_another_scene_or_a_black_frame_or_from_an_empty_label(
    look, segmenter
):
    source, ids = look("01-polyp"), two_objects(0)
    assert propagate(source, ids, look("07-moth")) is None
    assert propagate(source, ids, segmenter.look(np.zeros_like(source.image))) is None
    assert propagate(source, 0 * ids, look("01-polyp", 3)) is None


def colondb(real_data, segmenter, stem):
    folder = real_data / "polyp/colondb-part"
    mask = read_image(folder / f"masks/{stem}.png")[..., 0] > 127
    return segmenter.look(read_image(folder / f"images/{stem}.jpg")), mask


def test_a_real_frame_that_the_model_misses_is_mended_and_an_unrelated_one_is_not(
    real_data, segmenter
):
    seen = partial(colondb, real_data, segmenter)
    source, (target, truth) = seen("seq6-306"), seen("seq6-307")
    assert dice(propagate(*source, target) > 0, truth) > 0.8
    assert propagate(*source, seen("seq1-010")[0]) is None


def test_taking_out_a_false_object_does_not_erase_the_true_one_next_door(real_data, segmenter):
    source, (target, truth) = (colondb(real_data, segmenter, f"seq7-{n}") for n in (325, 326))
    found = propagate(*source, target)
    assert found is None or dice(found > 0, truth) > 0.8


def test_sequences_are_frames_of_a_file_or_files_that_differ_in_their_last_number():
    files = ["a1-10.jpg", "a1-9.jpg", "a2-11.jpg", "cat.jpg", "dog.jpg", "b/a1-8.jpg", "7.jp2"]
    entries = [Entry(file, "", file, None, 9, 9, "", "", "") for file in [*files, "6.jp2"]]
    entries += [Entry(f"v#{n}", "", "v", n, 9, 9, "", "", "v") for n in (30, 0)]
    runs = [[entry.name for entry in run] for run in sequences(entries) if len(run) > 1]
    assert runs == [["a1-9.jpg", "a1-10.jpg"], ["6.jp2", "7.jp2"], ["v#0", "v#30"]]


def test_the_command_drafts_untouched_frames_up_to_the_cut(clip, segmenter, capsys):
    clip.accept("take1-9.png", two_objects(1), Details(classes={1: "polyp", 300: "fold"}))
    own = clip.draft("take1-10.png", two_objects(0), Details(origin="viewer"))
    clip.skip("take1-11.png")
    with pytest.raises(SystemExit, match="0"):
        main(["carry", str(clip.path), "--device", "cpu"])
    assert "2 frames" in capsys.readouterr().out
    states = [entry.state for entry in clip.entries()]
    assert states == ["draft", "accepted", "draft", "skipped", "draft", "unseen"]
    assert clip.revisions("take1-10.png") == [own]
    [draft] = clip.revisions("take1-12.png")
    assert (draft.details.origin, draft.details.classes) == ("video", {1: "polyp", 300: "fold"})
    assert dice(clip.read(draft) > 0, two_objects(4) > 0) > 0.97
    assert carry_labels(clip, reach=1, segmenter=segmenter).drafts == []


def test_an_empty_label_stands_in_the_way_and_a_missing_frame_is_named(clip, segmenter):
    clip.accept("take1-9.png", two_objects(1))
    clip.accept("take1-10.png", 0 * two_objects(0))
    clip.file("take1-8.png").unlink()
    result = carry_labels(clip, segmenter=segmenter)
    assert result.drafts == []
    assert ["take1-8.png" in problem for problem in result.problems] == [True]
    assert [label.state for label in labels_near(clip, "take1-11.png")] == [State.EMPTY]


def prediction_of(view):
    return Prediction(view, Step.of(view.propose()))


def test_a_viewer_starts_from_the_frame_just_accepted_and_after_a_restart(clip, segmenter, look):
    suggestions, prediction = Suggestions(clip, segmenter, 0), prediction_of(look("01-polyp", 3))
    assert suggestions.start("take1-11.png", prediction) is None
    editor = Editor("take1-8.png", look("01-polyp").image)
    editor.set_prediction(prediction_of(look("01-polyp")))
    editor.history.step = Step.of(two_objects(0))
    suggestions.accepted(
        editor, clip.accept(editor.name, two_objects(0), Details(classes={300: "fold"}))
    )
    hint = suggestions.start("take1-11.png", prediction)
    suggestions.close()
    assert (hint.step.classes[300], hint.reason) == ("fold", "carried from take1-8.png")
    assert dice(hint.step.objects.array() == 300, two_objects(3) == 300) > 0.97

    suggestions = Suggestions(clip, segmenter, 0)
    suggestions.tracker.prepare("take1-11.png")
    assert suggestions.start("take1-11.png", prediction).step.objects.equals(hint.step.objects)
    suggestions.close()


def test_classes_are_suggested_from_stored_labels_without_looking_twice(
    samples, segmenter, look, tmp_path, monkeypatch
):
    def label(stem, kind):
        mask = np.array(Image.open(SAMPLES / f"masks/{stem}.png")) > 0
        project.accept(f"{stem}.jpg", mask, Details(origin="import", classes={1: kind}))

    def suggested(suggester, stem):
        return suggester.suggest(look(stem).embedding, sample(stem)[1])

    with Project.open(tmp_path / "p", create=True) as project:
        project.add(samples)
        label("02-polyp", "polyp")
        suggester = ClassSuggester(project, segmenter)
        suggester.update()
        assert suggested(suggester, "07-moth") == {}
        label("09-frog", "animal")
        suggester.update()
        assert suggested(suggester, "07-moth") == {1: "animal"}

        shutil.rmtree(samples)
        monkeypatch.delattr(Embedding, "at")
        suggestions = Suggestions(project, segmenter, 0)
        suggestions.updating.result()
        hint = suggestions.start("01-polyp.jpg", prediction_of(look("01-polyp")))
        suggestions.close()
    assert (hint.step.classes, hint.reason) == ({1: "polyp"}, "looks like polyp")
