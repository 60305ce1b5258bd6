import shutil

import numpy as np
import pytest

from napari_c2fnet import Project, Queue
from napari_c2fnet.cli import main
from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project.score_cache import Score
from napari_c2fnet.queue.ranking import rank
from napari_c2fnet.queue.score_images import score_project


def scored(name, direction, confidence, jitter=0.0):
    summary = np.eye(32)[direction] + jitter * np.random.default_rng(len(name)).normal(size=32)
    return Score(name, "", confidence, 0.1, summary / np.linalg.norm(summary))


def test_a_cold_start_takes_one_image_from_each_cluster():
    pool = [scored(f"{k}" + "x" * i, k, 0.9, 0.01) for k in range(6) for i in range(5 + k)]
    picks = list(rank(pool, []))[:6]
    assert [pick.name[0] for pick in picks] == list("543210")
    assert picks[0].reason == "typical of 10 images"


def test_the_centre_of_a_doubtful_cluster_comes_before_its_most_doubtful_member():
    outskirts = [scored("x" * i, 0, 0.5 - i / 100, 0.1) for i in range(1, 6)]
    assert next(rank([*outskirts, scored("centre", 0, 0.6)], [])).name == "centre"


def test_doubt_comes_first_and_near_copies_last():
    known = [scored(f"label {k}", k, 0.9) for k in range(6)]
    pool = [
        scored("copy of a label", 0, 0.0),
        scored("sure", 10, 0.95),
        scored("unsure", 11, 0.2),
        scored("copy of unsure", 11, 0.3),
    ]
    picks = list(rank(pool, known))
    assert [pick.name for pick in picks[:2]] == ["unsure", "sure"]
    assert [pick.reason for pick in picks[::3]] == [
        "the model is unsure",
        "only near copies are left",
    ]


@pytest.fixture
def project(samples, tmp_path):
    with Project.open(tmp_path / "study.c2fnet", create=True) as project:
        project.add(samples)
        yield project


def test_the_command_lists_each_unlabelled_image_once_with_a_reason(project, capsys):
    project.accept("01-polyp.jpg", np.zeros(project.entry("01-polyp.jpg").shape, bool))
    project.skip("02-polyp.jpg")
    with pytest.raises(SystemExit, match="0"):
        main(["next", str(project.path), "-n", "20", "--order", "doubtful"])
    names, reasons = zip(
        *(line.split("\t") for line in capsys.readouterr().out.splitlines()), strict=True
    )
    assert sorted(names) == [entry.name for entry in project.entries()[2:]]
    assert "drawn at random" not in reasons
    assert Queue(project).suspects() == ["01-polyp.jpg"]
    assert score_project(project.path).count == 0


@pytest.mark.parametrize("fault", ["deleted", "damaged"])
def test_without_scores_the_order_is_shuffled(project, fault):
    queue = Queue(project, "doubtful")
    queue.scores.put([scored("12-polyp.jpg", 0, 0.1)])
    assert queue.picks(1)[0].name == "12-polyp.jpg"
    if fault == "deleted":
        shutil.rmtree(project.path / "cache")
    else:
        queue.scores.path.write_bytes(b"x" * 5000)
    assert queue.picks(5) == Queue(project, "shuffled").picks(5)


def test_file_order_goes_on_from_the_image_and_wraps_round(project):
    Queue(project).set_order("files")
    picks = Queue(project).picks(2, after="11-flatfish.jpg")
    assert [pick.name for pick in picks] == ["12-polyp.jpg", "01-polyp.jpg"]


def test_the_default_order_is_a_shuffle_that_labelling_does_not_disturb(project):
    listed = [entry.name for entry in project.entries()]
    names = [pick.name for pick in Queue(project).picks(20)]
    assert sorted(names) == listed
    assert abs(np.corrcoef(range(12), [listed.index(name) for name in names])[0, 1]) < 0.5
    project.skip(names[0])
    picks = Queue(project).picks(3, after=names[1], without=[names[3]])
    assert [pick.name for pick in picks] == [names[2], names[4], names[5]]


def test_an_unknown_order_is_refused(project):
    with pytest.raises(ProjectError, match="unknown order 'random': use shuffled"):
        Queue(project, "random")
