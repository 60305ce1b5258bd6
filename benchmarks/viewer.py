"""Waits in a real window, from the mouse or key event until the frame is on the screen.

Run it on a display, or as `xvfb-run -s "-screen 0 1366x768x24" python benchmarks/viewer.py`.
The frames are kvasir-test's, enlarged. Background ranking runs as it does by default.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from qtpy.QtCore import QEvent
from sets import TESTS, examples, parser

from napari_c2fnet import Project
from napari_c2fnet._qt.dialogs.label_sheet import LabelSheet
from napari_c2fnet.evaluation.simulated_annotator import next_click

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from window import LEFT, RIGHT, Window

LOOKING_SECONDS = 0.7
"""The simulated annotator's pause before each action."""
PRESS_SECONDS = 0.08
"""How long a finger holds the button. A click is timed from its release."""


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--size", type=int, nargs=2, default=(1920, 1080))
    arguments.add_argument("--images", type=int, default=20)
    arguments.add_argument("--finetuning", action="store_true", help="with a fine-tune running")
    arguments.add_argument("--objects", type=int, default=0, help="begin from so many discs")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, truths = Path(scratch, "frames"), {}
        folder.mkdir()
        frames = zip(range(options.images + 9), examples(options.data / TESTS[0]), strict=False)
        for number, (image, truth) in frames:
            cv2.imwrite(folder / f"{number}.jpg", cv2.resize(image[..., ::-1], options.size))
            truths[f"{number}.jpg"] = truth
        if options.objects:
            add_discs(folder, truths, options)
        measure(folder, truths, options)


def add_discs(folder: Path, truths: dict[str, np.ndarray], options) -> None:
    """As drafts, each with a grid of small objects. The annotator wants the polyp as well."""
    ids, across = np.zeros(options.size[::-1], np.uint16), int((2 * options.objects) ** 0.5)
    pitch = options.size[0] // across
    for number in range(options.objects):
        middle = (np.array(divmod(number, across))[::-1] + 0.5) * pitch
        cv2.circle(ids, middle.astype(int).tolist(), pitch // 5, number + 1, -1)
    with Project.open(folder.with_suffix(".c2fnet"), create=True) as project:
        project.add(folder)
        for name, truth in truths.items():
            project.draft(name, ids)
            truths[name] = cv2.resize(truth.view(np.uint8), options.size).view(bool) | (ids > 0)


def measure(folder: Path, truths: dict[str, np.ndarray], options) -> None:
    window, frames = Window(panel=False), []
    window.pause(1)

    def until_drawn(began: float, done) -> float:
        """Milliseconds until the first frame that shows what `done` asks for."""
        window.wait(done)
        count = len(frames)
        window.wait(lambda: len(frames) > count)
        return (frames[count] - began) * 1000

    def until_next_image() -> float:
        window.pause(LOOKING_SECONDS)
        editor, began = window.controller.editor, time.perf_counter()
        window.press("A", settle=False)
        return until_drawn(began, lambda: window.controller.editor is not editor)

    window.canvas.frameSwapped.connect(lambda: frames.append(time.perf_counter()))
    began = time.perf_counter()
    window.open_panel()
    window.workspace.open(folder)
    layers = window.controller.canvas
    first = until_drawn(began, lambda: layers.render and layers.render.step.ids)
    print(f"panel to first proposal: {first / 1000:.1f} s")
    window.workspace.set_auto(False)
    window.wait(lambda: window.controller.editor.prediction)
    for _ in range(8 * options.finetuning):
        window.press("A")
    waits = {"click": [], "sharper answer": [], "accept to next": []}
    for _ in range(options.images):
        if options.finetuning:
            window.workspace.finetuner.start()
        truth = cv2.resize(truths[window.name].view(np.uint8), options.size).view(bool)
        for _ in range(3):
            click = next_click(window.mask, truth)
            window.pause(LOOKING_SECONDS)
            window.click(click.row, click.column, click.positive, release=False)
            window.pause(PRESS_SECONDS)
            step, began = layers.render.step, time.perf_counter()
            button = LEFT if click.positive else RIGHT
            window.mouse(QEvent.Type.MouseButtonRelease, click.points[0], button, None)
            waits["click"].append(until_drawn(began, lambda s=step: layers.render.step is not s))
            window.settle()
            window.pause(0.1)
            waits["sharper answer"].append((frames[-1] - began) * 1000)
        waits["accept to next"].append(until_next_image())
        assert window.controller.editor.prediction
    window.workspace.set_reviewing(True)
    window.pause(1)
    waits["approve to next"] = [until_next_image() for _ in range(options.images - 1)]
    began, sheet = time.perf_counter(), LabelSheet(window.workspace, window.panel, list(truths))
    window.wait(lambda: sheet.items)
    print(f"a sheet of {len(sheet.items)}: {1000 * (time.perf_counter() - began):.0f} ms")
    for title, times in waits.items():
        print(f"{title}: median {np.median(times):.0f} ms, 95% {np.percentile(times, 95):.0f} ms")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
    window.close()


if __name__ == "__main__":
    main()
