"""Groups, and the sides that splits give them."""

import csv
from itertools import count

import pytest
from studies import blob, command, picture, study

from napari_c2fnet import Project, check_project, export_labels, merge_projects, split_project
from napari_c2fnet.errors import ProjectError
from napari_c2fnet.images.grouping import default_groups

RUNS = count()


def sides(project, split="50/50", **options):
    out = project.path.parent.parent / f"{project.path.parent.name}-out{next(RUNS)}"
    export_labels(project, out, "csv", split=split, **options)
    rows = csv.DictReader((out / "objects.csv").read_text("utf-8-sig").splitlines())
    return {row["image"]: row["split"] for row in rows}


def label(project, names=None):
    for name in names or project.states():
        project.accept(name, blob(1))


@pytest.mark.parametrize(
    "files",
    [
        ["{}/1.jpg", "{}/2.jpg"],
        ["{}/in.mp4", "{}/out.mp4"],
        ["{}/2024-03-05_10-11-07.jpg", "{}/2024-03-05_10-12-07.jpg"],
        ["{}/polyp1_1.jpg", "{}/polyp2_1.jpg"],
        ["study/images/{}/WLI/1.jpg", "study/images/{}/NBI/1.jpg"],
        ["train/images/{}_001.jpg", "test/images/{}_002.jpg"],
        ["{}_visit1_001.jpg", "{}_visit2_001.jpg"],
        ["TrainDataset/Frame/{}_1/a.jpg", "TestEasyDataset/Frame/{}_2/a.jpg"],
        ["{}_in.mp4", "{}_out.mp4"],
        ["train/{}_jpg.rf.aa11.jpg", "valid/{}_jpg.rf.bb22.jpg"],
        ["original/{}.jpg", "augmented/{}_flipped.jpg"],
    ],
)
def test_each_patient_is_one_group(files):
    paths = [file.format(patient) for patient in ("P1", "P2", "P3") for file in files]
    groups = default_groups(paths, [path for path in paths if path.endswith(".mp4")])
    assert list(map(groups.get, paths)) == ["P1", "P1", "P2", "P2", "P3", "P3"]


@pytest.mark.parametrize("folder", ["", "train/train/", "JPEGImages/", "Kvasir-SEG/images/"])
def test_a_folder_that_only_says_what_it_holds_is_no_group(folder):
    assert set(default_groups([f"{folder}IMG_{n}.jpg" for n in range(3)]).values()) == {""}


def test_patients_that_are_added_one_at_a_time_are_groups(tmp_path):
    with Project.open(tmp_path / "p", create=True) as project:
        for seed, patient in enumerate(["Ann", "Bob"]):
            for light in range(2):
                picture(tmp_path / patient / f"light{light}/1.png", 2 * seed + light)
            project.add(tmp_path / patient)
        assert project.groups.sizes() == {"Ann": 2, "Bob": 2}


def test_no_image_changes_sides_through_labels_parts_or_a_lost_index(tmp_path):
    names = [f"case{n // 2}/{n}.png" for n in range(24)]
    with study(tmp_path / "a", names) as project:
        label(project, names[:12:2])
        seen = sides(project, "2/1")
        for part in split_project(project, tmp_path / "parts", 2, overlap=4).parts:
            with Project.open(part) as theirs:
                label(theirs, [name for name in theirs.states() if name in names[:12]])
                assert all(seen.setdefault(n, s) == s for n, s in sides(theirs, "2/1").items())
        assert not merge_projects(project, tmp_path / "parts").problems
    (project.path / "index.sqlite").unlink()
    check_project(project.path)
    with Project.open(project.path) as project:
        for name in names[12::3]:
            label(project, [name])
            assert all(seen.setdefault(n, s) == s for n, s in sides(project, (4, 2)).items())
    assert len({(name.split("/")[0], side) for name, side in seen.items()}) == len(
        {n.split("/")[0] for n in seen}
    )
    assert set(seen.values()) == {"train", "val"}


def test_a_regrouping_that_would_move_an_image_says_so_first(tmp_path):
    with study(tmp_path / "a", [f"{v}/{p}_scan.png" for p in "xy" for v in ("a", "b")]) as project:
        label(project)
        before = sides(project)
        with pytest.raises(ProjectError, match="2 images would move"):
            project.groups.set(pattern=r"/(\w)_")
        assert sides(project) == before
        project.groups.set(pattern=r"/(\w)_", allow_moves=True)
        assert project.groups.sizes() == {"x": 2, "y": 2}
        assert set(sides(project).values()) == {"train"}  # Both have been trained on.


def test_groups_are_set_by_depth_or_table_and_outlive_the_index(tmp_path, capsys):
    study(tmp_path, ["oslo/p1/a.png", "oslo/p2/b.png", "rome/p1/c.png"]).close()
    path, table = tmp_path / "study.c2fnet", tmp_path / "patients.csv"
    assert command(capsys, "groups", path)[1] == "oslo\t2 images\nrome\t1 image\n"
    assert command(capsys, "groups", path, "--depth", "2")[1].count("\t1 image\n") == 3
    table.write_text("image;patient\na;one\nb.png;two\n")
    assert (
        "no group to 1 image, such as rome/p1/c.png"
        in command(capsys, "groups", path, "--table", table)[0]
    )
    table.write_text("image;patient\na;one\nb.png;two\nC.PNG;one\n")
    command(capsys, "groups", path, "--table", table)
    (path / "index.sqlite").unlink()
    check_project(path)
    assert command(capsys, "groups", path)[1] == "one\t2 images\ntwo\t1 image\n"


def test_a_data_sets_own_folders_can_be_its_sides(tmp_path):
    names = ["train/images/a.png", "valid/images/b.png", "TestDataset/c.png"]
    with study(tmp_path / "a", names) as project:
        label(project)
        assert list(map(sides(project, "folders").get, names)) == ["train", "val", "test"]
