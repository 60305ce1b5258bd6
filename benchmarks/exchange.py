"""Time and memory of each export and import, on synthetic projects of two sizes.

Run as `python benchmarks/exchange.py [SIZE ...]`. Each step has a process of its own, so that
its peak memory is its own. The images are small: this measures the cost of each file.
Times are processor time, which leaves out waiting for the disk.
"""

import resource
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from napari_c2fnet import Project
from napari_c2fnet.exchange.exporting import export_labels
from napari_c2fnet.exchange.formats import EXPORTS
from napari_c2fnet.exchange.importing import import_labels

SHAPE = (144, 192)


def make(folder: Path, size: int) -> None:
    random = np.random.default_rng(0)
    (folder / "images").mkdir()
    for i in range(size):
        image = cv2.resize(random.integers(0, 256, (9, 12, 3), np.uint8), SHAPE[::-1])
        cv2.imwrite(str(folder / "images" / f"{i}.jpg"), image)
    with Project.open(folder / "blank", create=True) as project:
        project.add(folder / "images")
    shutil.copytree(folder / "blank", folder / "labelled")
    with Project.open(folder / "labelled") as project:
        for entry in project.entries():
            mask = np.zeros(SHAPE, np.uint8)
            for number in (1, 2):
                cv2.circle(mask, random.integers(30, 110, 2).tolist(), 25, number, -1)
            project.accept(entry.name, mask)


def measure(folder: Path, step: str, format: str, size: int) -> tuple[float, float]:
    start = time.process_time()
    with Project.open(folder / ("copy" if step == "import" else "labelled")) as project:
        if step == "import":
            done = import_labels(project, folder / "out").accepted
        else:
            split = "80/10/10" if step == "split" else None
            done = export_labels(project, folder / "out", format, split=split).images
    assert done == size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)


def main(sizes: list[int]) -> None:
    print("| step | format | images | seconds | ms an image | peak MB |\n" + "|---" * 6 + "|")
    steps = [(step, name) for name in EXPORTS for step in ("export", "import")]
    steps[steps.index(("import", "csv"))] = ("split", "png")
    for size in sizes:
        with (
            tempfile.TemporaryDirectory() as name,
            ProcessPoolExecutor(1, max_tasks_per_child=1) as pool,
        ):
            folder = Path(name)
            pool.submit(make, folder, size).result()
            for step, format in steps:
                shutil.rmtree(folder / ("copy" if step == "import" else "out"), ignore_errors=True)
                if step == "import":
                    shutil.copytree(folder / "blank", folder / "copy")
                seconds, peak = pool.submit(measure, folder, step, format, size).result()
                figures = f"{seconds:.1f} | {1000 * seconds / size:.2f} | {peak:.0f}"
                print(f"| {step} | {format} | {size} | {figures} |", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1000, 10_000])
