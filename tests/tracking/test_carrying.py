"""Carrying labels between frames, and suggesting classes: by command and for a viewer."""

import shutil
from contextlib import closing
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image

from napari_c2fnet import Details, Project, read_image
from napari_c2fnet.classification.suggester import ClassSuggester
from napari_c2fnet.cli import main
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.files import bundled
from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.inference.embedding import Embedding
from napari_c2fnet.project.clips import sequences
from napari_c2fnet.project.records import Entry
from napari_c2fnet.session.editor import Prediction
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.suggestions import Suggestions
from napari_c2fnet.session.undo import Step
from napari_c2fnet.tracking.carry import carry_labels, track_clips
from napari_c2fnet.tracking.memory import Search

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


def followed(source, ids, target):
    search = Search(source)
    memories = {i: ([search.remember(ids == i)], []) for i in object_ids(ids)}
    return Search(target).find_all(memories)[0]


def test_each_object_moves_with_the_scene_and_keeps_its_id(look):
    found = followed(look("01-polyp"), two_objects(0), look("01-polyp", 3))
    assert set(np.unique(found)) == {0, 1, 300}
    for number in (1, 300):
        assert dice(found == number, two_objects(3) == number) > 0.95


def test_nothing_is_found_in_another_scene_or_a_black_frame(look, segmenter):
    source, ids = look("01-polyp"), two_objects(0)
    assert not followed(source, ids, look("07-moth")).any()
    assert not followed(source, ids, segmenter.look(np.zeros_like(source.image))).any()


def colondb(real_data, segmenter, stem):
    folder = real_data / "polyp/colondb-part"
    mask = read_image(folder / f"masks/{stem}.png")[..., 0] > 127
    return segmenter.look(read_image(folder / f"images/{stem}.jpg")), mask


@pytest.mark.parametrize("stems", [("seq6-306", "seq6-307"), ("seq7-325", "seq7-326")])
def test_a_real_polyp_is_followed_where_the_model_misses_it_or_adds_a_false_one(
    real_data, segmenter, stems
):
    source, (target, truth) = (colondb(real_data, segmenter, stem) for stem in stems)
    assert dice(followed(*source, target) > 0, truth) > 0.8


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
    assert dice(clip.read(draft) > 0, two_objects(4) > 0) > 0.95
    assert carry_labels(clip, reach=1, segmenter=segmenter).drafts == []


def test_an_empty_label_stands_in_the_way_and_a_missing_frame_is_named(clip, segmenter):
    clip.accept("take1-9.png", two_objects(1))
    clip.accept("take1-10.png", 0 * two_objects(0))
    clip.file("take1-8.png").unlink()
    result = carry_labels(clip, segmenter=segmenter)
    assert result.drafts == []
    assert ["take1-8.png" in problem for problem in result.problems] == [True]


def prediction_of(view):
    return Prediction(view, Step.of(view.propose()))


def test_a_viewer_starts_from_the_frame_just_accepted_and_after_a_restart(clip, segmenter):
    def opened():
        with closing(Session(clip)) as session:
            session.use(Model(segmenter))
            session.go("take1-11.png")
            return session.editor.step, session.reason

    assert opened()[1] == ""
    clip.accept("take1-8.png", two_objects(0), Details(classes={300: "fold"}))
    step, reason = opened()
    assert (step.classes[300], reason, step.free_id) == ("fold", "tracked from take1-8.png", 301)
    assert dice(step.objects.array() == 300, two_objects(3) == 300) > 0.95
    assert opened()[0].objects.equals(step.objects)


def test_unrelated_photographs_with_numbers_are_no_clip(segmenter, tmp_path):
    for number, stem in enumerate(["01-polyp", "07-moth", "09-frog"]):
        Image.fromarray(sample(stem)[0]).save(tmp_path / f"{number}.png", compress_level=0)
    with Project.open(tmp_path / "p.c2fnet", create=True) as project:
        project.add(tmp_path)
        project.accept("0.png", two_objects(0))
        assert carry_labels(project, segmenter=segmenter).drafts == []
        assert track_clips(project, segmenter=segmenter).count == 0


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
        hint = suggestions.start(prediction_of(look("01-polyp")))
        suggestions.close()
    assert (hint.step.classes, hint.reason) == ({1: "polyp"}, "looks like polyp")
