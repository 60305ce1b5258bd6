"""Real kills, full disks, folders that may not be written, and several processes at once."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from studies import blob, contents, study, weights

from napari_c2fnet import Project
from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project.history import disagreements
from napari_c2fnet.project.records import Details
from napari_c2fnet.project.repair.check import check_project

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="forks or mounts, as only Linux can")


def apart(work):
    """Runs in a process of its own."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(100)
    child.kill()
    assert child.exitcode == 0


@on_linux
def test_kills_at_random_moments_do_no_harm():
    script = Path(__file__).parents[2] / "benchmarks" / "kills.py"
    result = subprocess.run([sys.executable, script, "15", "7"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("| 3 |") >= 5


def test_saves_of_one_image_from_two_processes_all_survive_a_third_that_checks(project):
    script = """
import sys
from studies import blob
from napari_c2fnet import Project, check_project
from napari_c2fnet.project.records import Details
path, author = sys.argv[1:]
with Project.open(path) as own:
    print("ready", flush=True)
    sys.stdin.read()
    for size in range(1, 7):
        if author == "checker":
            assert not check_project(path).problems
        else:
            own.draft("a.png", blob(0), Details(author))
            own.accept("a.png", blob(size), Details(author))
"""
    command, tests = [sys.executable, "-c", script, project.path], Path(__file__).parents[1]
    children = [
        subprocess.Popen([*command, who], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tests)
        for who in ("one", "two", "checker")
    ]
    for child in children:
        with child.stdout:
            child.stdout.readline()
    for child in children:
        child.stdin.close()
    assert [child.wait(100) for child in children] == [0, 0, 0]
    labels = [revision for revision in project.revisions("a.png") if revision.state != "draft"]
    saved = sorted((r.details.author, project.read(r).sum() // 4) for r in labels)
    assert saved == [(author, size) for author in ("one", "two") for size in range(1, 7)]
    assert not disagreements(project)


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=400k", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("may not mount a small file system")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@on_linux
def test_a_full_disk_loses_nothing_whichever_write_it_stops(small_disk):
    with study(small_disk) as project:
        last, filler, refusals = project.accept("a.png", blob(1)), small_disk / "filler", set()
        for pages in range(16):
            with suppress(OSError):
                filler.write_bytes(bytes(500_000))
            os.truncate(filler, filler.stat().st_size - 4096 * pages)
            try:
                last = project.accept("a.png", blob(pages % 9 + 2))
            except ProjectError as error:
                refusals.add(str(error))
            assert project.label("a.png") == last
            assert len(project.store.keys()) == len(contents(project.path)["revisions"])
        assert refusals
        assert all("No space left" in text or "disk is full" in text for text in refusals)
        filler.unlink()
        project.accept("a.png", blob(11))
    assert not check_project(project.path).problems


@on_linux
def test_a_write_past_a_quota_is_refused_and_works_once_there_is_room(project):
    import resource

    def save():
        _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        with Project.open(project.path) as own:
            for limit in 0, 300, 3000, 20_000:
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
                with pytest.raises(ProjectError, match=r"study\.c2fnet"):
                    own.accept("a.png", blob(2))
                resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
                np.testing.assert_array_equal(own.mask("a.png"), blob(1))
            own.accept("a.png", blob(3))

    project.accept("a.png", blob(1))
    apart(save)
    assert not check_project(project.path).problems
    np.testing.assert_array_equal(project.mask("a.png"), blob(3))


@on_linux
def test_a_read_only_project_can_be_read_and_says_why_it_cannot_be_written():
    def visit():
        if os.getuid() == 0:
            os.setuid(65534)
        with Project.open(path) as project:
            np.testing.assert_array_equal(project.mask("a.png"), blob(1))
            assert project.image("a.png").shape == (12, 16, 3)
            for write in (
                lambda: project.accept("a.png", blob(2), Details("someone")),
                lambda: project.skip("b.png"),
                lambda: project.classes.add("polyp"),
                lambda: project.models.use(1),
            ):
                with pytest.raises(ProjectError, match=r"study.*(readonly|Permission denied)"):
                    write()

    with tempfile.TemporaryDirectory() as folder:
        with study(Path(folder)) as project:
            project.accept("a.png", blob(1))
            project.image("a.png")
            project.models.adopt(weights(Path(folder) / "w.safetensors"))
        path, before = project.path, contents(project.path)
        for item in [Path(folder), *Path(folder).rglob("*")]:
            item.chmod(0o555 if item.is_dir() else 0o444)
        apart(visit)
        assert contents(path) == before
