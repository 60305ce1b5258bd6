"""What Windows and macOS do differently, imitated so that it is tested on every system."""

import errno
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
from numcodecs import Zstd
from studies import SHAPE, blob, contents, study, weights

from napari_c2fnet import (
    Project,
    check_project,
    export_labels,
    files,
    import_labels,
    merge_projects,
    split_project,
)
from napari_c2fnet.errors import C2FNetError, CancelledError, LabelError, ProjectError
from napari_c2fnet.exchange.formats import EXPORTS
from napari_c2fnet.images.stems import unique_stems
from napari_c2fnet.processes import run_in_process
from napari_c2fnet.progress import no_progress
from napari_c2fnet.project.project import project_for


@pytest.fixture
def project(tmp_path):
    with study(tmp_path) as project:
        project.accept("a.png", blob(1))
        yield project


def refuse(*arguments, **options):
    raise PermissionError(errno.EACCES, "Access is denied")


@pytest.fixture
def antivirus(monkeypatch):
    """Refuses twice to rename or delete each file, and counts the tries."""
    tries = Counter()

    def delayed(action):
        def attempt(path, *arguments, **options):
            if os.path.lexists(path) and not str(path).endswith("lock"):
                tries[path] += 1
                if tries[path] <= 2:
                    refuse()
            return action(path, *arguments, **options)

        return attempt

    for name in "rename", "replace", "unlink":
        monkeypatch.setattr(os, name, delayed(getattr(os, name)))
    monkeypatch.setattr(files, "WAITS", [0] * 1000)
    return tries


def test_saving_splitting_and_mending_outwait_an_antivirus(project, tmp_path, antivirus):
    project.draft("b.png", blob(1))
    project.accept("b.png", blob(2))
    project.models.adopt(weights(tmp_path / "w.safetensors"))
    assert len(project.store.keys()) == 2
    [part] = split_project(project, tmp_path / "parts", 1).parts
    for damaged in (
        part / "index.sqlite",
        part / "labels.zarr" / project.label("a.png").key / "zarr.json",
    ):
        damaged.write_bytes(b"junk")
        assert not check_project(part).problems
    assert contents(part)["labels"] == contents(project.path)["labels"]
    assert not list(tmp_path.rglob(files.PARTIAL))
    assert max(antivirus.values()) > 2


@pytest.mark.parametrize("format", ["png", "ome-zarr"])
def test_exporting_outwaits_an_antivirus(project, tmp_path, antivirus, format):
    export_labels(project, tmp_path / "out", format)
    project.accept("b.png", blob(2))
    assert export_labels(project, tmp_path / "out", format, overwrite=True).images == 2
    assert len(list((tmp_path / "out/images").iterdir())) == 2
    assert not list(tmp_path.rglob(".c2fnet-*"))


def test_a_file_that_is_open_for_a_moment_is_replaced(tmp_path):
    (path := tmp_path / "report.html").write_bytes(b"old")
    with path.open("rb") as reader, ThreadPoolExecutor() as pool:
        pool.submit(lambda: (time.sleep(0.3), reader.close()))
        with files.atomic_write(path) as partial:
            partial.write_bytes(b"new")
    assert path.read_bytes() == b"new"


def test_a_rename_that_stays_refused_is_reported_and_loses_nothing(project, monkeypatch):
    monkeypatch.setattr(files, "WAITS", [0])
    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(ProjectError, match="Access is denied"):
        project.accept("a.png", blob(2))
    np.testing.assert_array_equal(project.mask("a.png"), blob(1))


def test_an_index_is_rebuilt_within_its_file_and_the_damaged_one_is_kept(project):
    before, index = contents(project.path), project.index.path
    inode, damaged = index.stat().st_ino, index.read_bytes()[:8192].ljust(40_000, b"\xff")
    index.write_bytes(damaged)
    assert "rebuilt" in check_project(project.path).summary
    assert index.stat().st_ino == inode
    assert [path.read_bytes() for path in project.path.glob("damaged/*")] == [damaged]
    assert contents(project.path) == before
    assert project.entries() == before["entries"]


def test_a_closed_project_holds_no_video_open(tmp_path):
    with av.open(clip := tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 25, width=64, height=48)
        for level in range(0, 250, 10):
            picture = np.full((48, 64, 3), level, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    with Project.open(tmp_path / "study.c2fnet", create=True) as project:
        project.add(clip)
        project.image("clip.mp4#0")
    if sys.platform != "win32":  # There, deleting it is the test.
        assert str(clip) not in [file.path for file in psutil.Process().open_files()]
    clip.unlink()


@pytest.fixture
def ending_in_ctrl_z():
    """A mask whose chunk ends in the byte that once ended a text file. One in 256 does."""
    masks = (np.random.default_rng(seed).integers(0, 2, SHAPE, np.uint8) for seed in count())
    return next(mask for mask in masks if Zstd(1, checksum=True).encode(mask)[-1] == 0x1A)


def test_a_mask_keeps_its_last_byte_whatever_that_is(project, ending_in_ctrl_z):
    key = project.accept("b.png", ending_in_ctrl_z).key
    assert (project.store.path / key / "c.0.0").read_bytes().endswith(b"\x1a")
    np.testing.assert_array_equal(project.mask("b.png"), ending_in_ctrl_z)


def test_a_mask_that_the_first_release_cut_short_on_windows_is_repaired(project, ending_in_ctrl_z):
    chunk = project.store.path / project.accept("b.png", ending_in_ctrl_z).key / "c.0.0"
    chunk.write_bytes(chunk.read_bytes()[:-1])
    assert not check_project(project.path).problems
    np.testing.assert_array_equal(project.mask("b.png"), ending_in_ctrl_z)


@pytest.fixture
def read_only(tmp_path, monkeypatch):
    """A folder that refuses new folders, though `os.access` calls it writable."""
    (folder := tmp_path / "disc").mkdir()
    (folder / "images").mkdir()
    mkdir = os.mkdir

    def guarded(path, *arguments):
        return (refuse if Path(path).parent == folder else mkdir)(path, *arguments)

    monkeypatch.setattr(os, "mkdir", guarded)
    return folder


def test_labels_go_beside_their_images_unless_that_is_read_only(tmp_path, read_only):
    assert project_for(read_only / "images").is_relative_to(files.data_folder())
    assert project_for(read_only) == tmp_path / "disc.c2fnet"
    assert not list(tmp_path.glob(".*"))


def test_an_export_to_a_read_only_folder_is_refused_at_once(project, read_only):
    with pytest.raises(LabelError, match="cannot be written"):
        export_labels(project, read_only / "out")


def redirected(code_page, *arguments):
    command = [sys.executable, "-m", "napari_c2fnet", *map(str, arguments)]
    environment = os.environ | {"PYTHONIOENCODING": code_page}
    result = subprocess.run(command, capture_output=True, env=environment, check=False)
    return result.stdout.decode(), result.stderr.decode()


@pytest.mark.parametrize("code_page", ["cp1252", "cp932"])
def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path, code_page):
    with study(tmp_path, ["结肠 é.png"]) as project:
        assert "结肠 é.png" in redirected(code_page, "next", project.path)[0]
    assert "结肠: not a project" in redirected(code_page, "status", tmp_path / "结肠")[1]
    assert "×" in redirected(code_page, "predict", "--help")[0]


def test_exported_text_has_the_same_line_ends_everywhere(project, tmp_path):
    for format in {name for name, each in EXPORTS.items() if not each.clips} - {"csv"}:
        export_labels(project, tmp_path / "out" / format, format)
    texts = [p for p in (tmp_path / "out").rglob("*") if p.suffix in (".txt", ".yaml", ".json")]
    assert len(texts) > 8
    assert not [path for path in texts if b"\r" in path.read_bytes()]


def test_no_exported_file_is_named_like_a_device_of_windows():
    names = ["NUL.png", "aux.1.png", "com¹.png", "con .png", "CONIN$.png", "cone.png"]
    stems = ["NUL_", "aux_.1", "com¹_", "con_ ", "CONIN$_", "cone"]
    assert list(unique_stems(names).values()) == stems


@pytest.fixture
def mac(project, monkeypatch):
    """Lists each wait for the drive's cache: ours, and the commits in which SQLite does it."""
    fcntl = pytest.importorskip("fcntl", reason="imitates macOS, which Windows cannot")
    waits, thorough = [], False

    def trace(sql):
        nonlocal thorough
        if sql.startswith("PRAGMA fullfsync"):
            thorough = sql.endswith("1")
        waits.extend(["commit"] * (sql == "COMMIT" and thorough))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: waits.append(command))
    project.index._db.set_trace_callback(trace)
    return waits


def test_on_a_mac_a_label_waits_for_the_drive_only_in_its_commit(project, mac):
    project.accept("b.png", blob(2))
    assert mac == ["commit"]
    assert project.index.query("PRAGMA fullfsync") == [(1,)]


def test_on_a_mac_a_replaced_file_and_its_name_reach_the_drive(tmp_path, mac):
    with files.atomic_write(tmp_path / "a") as partial:
        partial.touch()
    assert mac == [51, 51]


@pytest.mark.parametrize("bring", [import_labels, merge_projects])
def test_on_a_mac_many_labels_wait_for_the_drive_once(project, tmp_path, mac, bring):
    with study(tmp_path / "other") as other:
        for name in "b.png", "c.png", "d.png":
            other.accept(name, blob(2))
        export_labels(other, tmp_path / "out")
    mac.clear()
    bring(project, tmp_path / "out" if bring is import_labels else other.path)
    assert len(project.labels()) == 4
    assert mac == [51]


def test_on_a_mac_an_import_does_not_hurry_the_annotators_saves(project, mac):
    with files.deferred_flush(), ThreadPoolExecutor() as pool:
        pool.submit(project.accept, "b.png", blob(2)).result()
    assert mac == ["commit"]


def failing(number):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("call", ["fcntl.fcntl", "os.fsync"])
def test_a_share_that_cannot_flush_is_still_written_to(tmp_path, mac, monkeypatch, call):
    monkeypatch.setattr(call, failing(errno.ENOTSUP))
    with files.atomic_write(tmp_path / "a") as partial:
        partial.write_bytes(b"a")
    assert (tmp_path / "a").read_bytes() == b"a"


def test_a_disk_that_fails_to_flush_fails_the_save(project, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(ProjectError, match="cannot be written"):
        project.accept("b.png", blob(2))


JOBS = """
import os, subprocess, sys, time

def echo(progress, text):
    print(text[:2])
    return text

def fail(progress):
    raise ValueError("结肠")

def fill(progress):
    raise OSError(28, "No space left on device")

def warn(progress):
    from napari_c2fnet.notices import notify
    notify("The card is slow.")

def vanish(progress):
    print("a warning", file=sys.stderr, flush=True)
    os._exit(15)

def launch(progress):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    progress("Launched", child.pid, 0)
    child.wait()
"""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    (tmp_path / "jobs.py").write_text(JOBS, "utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")


def test_a_job_takes_more_than_fits_a_command_line_and_may_print_it(jobs):
    text = "结肠" * 200_000
    assert run_in_process("jobs:echo", no_progress, text=text) == text


@pytest.mark.parametrize(
    ("job", "cause"),
    [("fail", "ValueError: 结肠"), ("vanish", "killed"), ("fill", "disk is full. Make room")],
)
def test_a_job_that_stops_says_why(jobs, job, cause):
    with pytest.raises(C2FNetError, match=cause):
        run_in_process(f"jobs:{job}", no_progress)


def test_what_jobs_warn_of_is_said_once_by_their_caller(jobs, caplog):
    for _ in range(2):
        run_in_process("jobs:warn", no_progress)
    assert caplog.messages == ["The card is slow."]


def test_cancelling_a_job_ends_what_it_has_launched(jobs):
    launched = []

    def cancel(task, pid, total):
        if task == "Launched":
            launched.append(psutil.Process(pid))
            raise CancelledError

    with pytest.raises(CancelledError):
        run_in_process("jobs:launch", cancel)
    assert not launched[0].is_running() or launched[0].status() == psutil.STATUS_ZOMBIE
