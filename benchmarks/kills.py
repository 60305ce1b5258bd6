"""Kills a process at random moments of its work: `python benchmarks/kills.py [KILLS] [SEED]`.

After each kill the project must open as it is, with every label that it had or that the process
had been told was saved; `check` must find nothing lost; and doing the work again must finish it.
Needs `fork`. Exits with status 1 if any kill did harm.
"""

import os
import random
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

from napari_c2fnet import Project
from napari_c2fnet.exchange.exporting import export_labels
from napari_c2fnet.exchange.importing import import_labels
from napari_c2fnet.project.history import disagreements
from napari_c2fnet.project.repair.check import check_project
from napari_c2fnet.project.team.merge import merge_projects
from napari_c2fnet.weights.header import Architecture, Header

NAMES = [f"{number}.png" for number in range(4)]
SHAPE = (96, 128)
Tell = Callable[[str], object]


def drawn(name: str, by: int) -> np.ndarray:
    return np.random.default_rng([NAMES.index(name), by]).random(SHAPE) < 0.5


def saving(project: Project, tell: Tell) -> None:
    for name in NAMES[1:3]:
        project.draft(name, drawn(name, 1))
        project.draft(name, drawn(name, 2))
        project.accept(name, drawn(name, 3))
        tell(name)


def importing(project: Project, tell: Tell) -> None:
    assert not import_labels(project, project.path.parents[1] / "masks", replace=True).problems


def merging(project: Project, tell: Tell) -> None:
    assert not merge_projects(project, project.path.parents[1] / "theirs.c2fnet").problems


def exporting(project: Project, tell: Tell) -> None:
    assert not export_labels(project, project.path.parent / "out", overwrite=True).problems


def switching_models(project: Project, tell: Tell) -> None:
    for _ in range(2):
        project.models.adopt(project.path.parents[1] / "weights.safetensors")
        project.models.go_back()
    project.models.use(0)


def prepare(home: Path) -> None:
    for folder in "images", "masks":
        (home / folder).mkdir()
    for name in NAMES:
        Image.fromarray(drawn(name, 9) * np.uint8(200)).save(home / "images" / name)
        Image.fromarray(drawn(name, 4) * np.uint8(255)).save(home / "masks" / name)
    weights = {"w": np.arange(100_000, dtype=np.float32)}
    save_file(weights, home / "weights.safetensors", Header(Architecture()).metadata())
    for path, names, by in ("start/ours.c2fnet", NAMES[:2], 0), ("theirs.c2fnet", NAMES[1:], 5):
        with Project.open(home / path, create=True) as project:
            project.add(home / "images")
            for name in names:
                project.accept(name, drawn(name, by))


def fresh(home: Path) -> Path:
    shutil.rmtree(home / "trial", ignore_errors=True)
    return shutil.copytree(home / "start", home / "trial") / "ours.c2fnet"


def outcome(project: Project) -> object:
    labels = {label.name: project.read(label).tobytes() for label in project.labels()}
    return labels, project.models.current(), exported(project)


def exported(project: Project) -> dict[Path, bytes]:
    out = project.path.parent / "out"
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def run(path: Path, work: Callable, kill_after: float | None) -> tuple[bool, list[str], float]:
    """Whether the kill came in time, the images reported as saved, and the seconds of work."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            with Project.open(path) as project:
                project.store.read(project.labels()[0].key)  # Starts zarr's thread.
                os.write(writing, b"\n")
                work(project, lambda name: os.write(writing, f"{name}\n".encode()))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        pipe.readline()
        start = time.perf_counter()
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status not in (0, -signal.SIGKILL):
            sys.exit(f"{work.__name__} failed without being killed")
        return status != 0, pipe.read().split(), time.perf_counter() - start


def examine(path: Path, work: Callable, told: list[str], finished: tuple) -> bool:
    """Raises if the kill did harm. Returns whether it left a mask without its row."""
    with Project.open(path) as project:
        for name in NAMES:
            masks = [project.read(revision) for revision in project.revisions(name)]
            known = [[np.array_equal(mask, drawn(name, by)) for by in range(6)] for mask in masks]
            assert all(map(any, known)), f"{name} has a mask that nobody drew"
            assert name not in NAMES[:2] or any(by[0] for by in known), f"{name} lost a label"
            if name in told:
                assert np.array_equal(project.read(project.label(name)), drawn(name, 3))
        Header.read(project.models.file())
        assert exported(project) in ({}, finished[2]), "half an export"
        stray = len(project.store.keys()) > len(project.index.revisions())
        if random.random() < 0.5:  # Most people carry on without a check.
            assert not check_project(path).problems
        work(project, lambda name: None)
        assert outcome(project) == finished, "doing it again gave another result"
        assert work is not merging or [d.name for d in disagreements(project)] == NAMES[1:2]
    assert not check_project(path).problems
    return stray


def main(home: Path, kills: int) -> int:
    prepare(home)
    works, failures = (saving, importing, merging, exporting, switching_models), 0
    print(
        "| killed while | kills | left a mask for `check` to adopt | did harm |\n|---|---|---|---|"
    )
    for work in works:
        with Project.open(fresh(home)) as project:
            work(project, lambda name: None)
            finished = outcome(project)
        seconds = run(fresh(home), work, None)[2]
        done = strays = harmed = 0
        while done < kills // len(works):
            path = fresh(home)
            killed, told, _ = run(path, work, random.uniform(0, seconds))
            # The range follows the machine's load, so that the last moments are hit as well.
            seconds *= 1.02 if killed else 0.85
            if killed:
                done += 1
                try:
                    strays += examine(path, work, told, finished)
                except Exception:
                    traceback.print_exc()
                    harmed += 1
        print(f"| {work.__name__.replace('_', ' ')} | {done} | {strays} | {harmed} |", flush=True)
        failures += harmed
    return min(failures, 1)


if __name__ == "__main__":
    kills, seed = map(int, [*sys.argv[1:], *("1000", "0")[len(sys.argv) - 1 :]])
    random.seed(seed)
    with TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), kills))
