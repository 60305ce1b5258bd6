"""A project of many tiny images, without viewer or model: `python benchmarks/scale.py [COUNT…]`.

Half of the images count as labelled, and half of those as reviewed, by rows in the index that
have no arrays. The queue's scores are random.
"""

import io
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from napari_c2fnet import Project, compare_snapshots, find_images, take_snapshot, team_report
from napari_c2fnet.project.history import disagreements
from napari_c2fnet.project.records import Details, Review, Revision, State, Verdict
from napari_c2fnet.project.score_cache import Score
from napari_c2fnet.queue.ranking import Queue
from napari_c2fnet.session.session import Session


def timed(work: Callable[[], object], repeats: int = 3) -> float:
    """The median, in milliseconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return median(times)


def write_images(folder: Path, count: int) -> None:
    Image.new("RGB", (32, 24), "salmon").save(jpeg := io.BytesIO(), "jpeg")
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(jpeg.getvalue() + str(number).encode())


def pretend_work(project: Project) -> None:
    names, generator = [entry.name for entry in project.entries()], np.random.default_rng(0)
    details = Details(author="synthetic")
    with project.index.transaction():
        for place, name in enumerate(names[: len(names) // 2], 1):
            project.index.record(Revision(f"{place:025x}", name, State.ACCEPTED, 0, details), place)
            if place % 2:
                verdict = Verdict.APPROVED if place % 20 > 1 else Verdict.SENT_BACK
                project.index.record_review(Review(f"{place:x}", f"{place:025x}", verdict, "", 0))
    for start in range(0, len(names), 1000):
        batch = names[start : start + 1000]
        summaries = generator.normal(size=(len(batch), 384))
        summaries /= np.linalg.norm(summaries, axis=1, keepdims=True)
        project.scores.put(
            [
                Score(n, "", generator.random(), 0.1, s)
                for n, s in zip(batch, summaries, strict=True)
            ]
        )


def measure(home: Path, count: int) -> dict[str, float]:
    images, path = home / "images", home / "study.c2fnet"
    write_images(images, count)
    status = [sys.executable, "-m", "napari_c2fnet", "status", str(path)]
    with Project.open(path, create=True) as project:
        reports, start = [], time.perf_counter()
        times = {
            "add": timed(
                lambda: project.add(images, lambda *_: reports.append(time.perf_counter())), 1
            )
        }
        times["add, until the first image is ready"] = 1000 * (reports[0] - start)
        times["add the same folder again"] = timed(lambda: project.add(images), 1)
        pretend_work(project)
        times["open"] = timed(lambda: Project.open(path).close())
        times["count the states"] = timed(project.counts)
        times["`c2fnet status`"] = timed(lambda: subprocess.check_output(status))
        times["list the images"] = timed(project.entries, 1)
        times["list the labels"] = timed(project.labels, 1)
        times["list the disagreements"] = timed(lambda: disagreements(project), 1)
        times["find by class"] = timed(lambda: find_images(project, "class=object"), 1)
        times["team report"] = timed(lambda: team_report(project), 1)
        times["take a snapshot"] = timed(lambda: take_snapshot(project, "first"), 1)
        times["compare with it"] = timed(lambda: compare_snapshots(project, "first"), 1)
        for order in "shuffled", "doubtful":
            times[f"pick three, {order}"] = timed(lambda o=order: Queue(project, o).picks(3))
        session, turns = Session(project), []
        session.resume()
        for _ in range(min(count // 2 - 1, 20)):
            session.plan()  # The viewer does this while the annotator looks at the image.
            time.sleep(0.3)
            session.editor.paint((np.array([3]), np.array([4])), np.array([1], np.uint8))
            turns.append(timed(session.accept, 1))
        session.close()
    return times | {"accept, to the next image": median(turns)}


def print_table(unit: str, columns: dict[str, dict[str, str]]) -> None:
    print(f"| {unit} |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(column[row] for column in columns.values()), "|")


if __name__ == "__main__":
    columns = {}
    for count in map(int, sys.argv[1:] or [10, 10_000, 100_000]):
        with TemporaryDirectory() as scratch:
            times = measure(Path(scratch), count)
        columns[f"{count:,} images"] = {work: f"{ms:,.1f}" for work, ms in times.items()}
    print_table("milliseconds", columns)
