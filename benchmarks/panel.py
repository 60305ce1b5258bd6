"""The panel's actions in projects of many tiny images: `python benchmarks/panel.py [COUNT…]`.

Each cell is the milliseconds until the action is done, and in brackets the longest that the window
did not respond meanwhile. The projects are `scale.py`'s. Run it on a display, or under `xvfb-run`.
"""

import gc
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from qtpy.QtCore import QTimer
from scale import pretend_work, print_table, write_images

from napari_c2fnet import Project
from napari_c2fnet._qt.dialogs.disagreements import DisagreementsDialog
from napari_c2fnet._qt.dialogs.history import HistoryDialog
from napari_c2fnet._qt.dialogs.surest import SurestDialog
from napari_c2fnet._qt.dialogs.versions import VersionsDialog

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from window import Window


def measure(window: Window, home: Path, count: int) -> dict[str, str]:
    write_images(home / "images", count)
    with Project.open(path := home / "study.c2fnet", create=True) as project:
        project.add(home / "images")
        pretend_work(project)
    workspace, panel = window.workspace, window.panel
    panel.tabs.setCurrentWidget(panel.images)
    # The pretended labels have no arrays, so there is nothing to rank them by.
    workspace.finetuner._score = lambda request: None

    def timed(action: Callable[[], object], done: Callable[[object], object]) -> np.ndarray:
        window.pause(0.5)
        beats, clock = [time.perf_counter()], QTimer(interval=2)
        clock.timeout.connect(lambda: beats.append(time.perf_counter()))
        clock.start()
        result = action()
        window.wait(lambda: done(result))
        beats.append(time.perf_counter())
        clock.stop()
        if hasattr(result, "close"):
            result.close()
        return 1000 * np.array([beats[-1] - beats[0], np.diff(beats).max()])

    def listed(_: object) -> bool:
        return "Listing" not in workspace.tasks.running

    def opened(dialog: type) -> Callable[[], object]:
        return lambda: (shown := dialog(workspace, panel), shown.show())[0]

    def accept() -> np.ndarray:
        editor = window.controller.editor
        return timed(
            lambda: window.press("A", settle=False), lambda _: window.controller.editor != editor
        )

    def choose(title: str) -> None:
        panel.images.filter.setCurrentText(title)
        panel.images.filter.textActivated.emit(title)

    times = {
        "open, to the first image": timed(
            lambda: workspace.open(path), lambda _: window.controller.editor
        )
    }
    window.wait(lambda: window.controller.editor.prediction and listed(None))
    workspace.set_auto(False)
    times["accept, to the next image"] = np.median([accept() for _ in range(9)], 0)
    times["filter the list"] = timed(lambda: choose("Accepted"), listed)
    times["possible mistakes"] = timed(lambda: choose("Possible mistakes"), listed)
    timed(lambda: choose("All"), listed)
    times["find by name"] = timed(lambda: panel.images.search.setText("1"), listed)
    panel.images.search.clear()
    times["find by class"] = timed(lambda: panel.images.search.setText("class=object"), listed)
    panel.images.search.clear()
    times["begin a review"] = timed(
        lambda: workspace.set_reviewing(True), lambda _: not window.controller.busy and listed(None)
    )
    workspace.set_reviewing(False)
    times["versions"] = timed(opened(VersionsDialog), lambda dialog: dialog.list.count())
    times["a page of the surest proposals"] = timed(
        opened(SurestDialog), lambda _: not workspace.tasks.running
    )
    for title, dialog in {"history": HistoryDialog, "disagreements": DisagreementsDialog}.items():
        times[title] = timed(opened(dialog), lambda dialog: dialog.list.isEnabled())
    workspace.close()
    return {action: f"{total:,.0f} ({stall:,.0f})" for action, (total, stall) in times.items()}


if __name__ == "__main__":
    window, columns = Window(), {}
    gc.freeze()  # As `c2fnet annotate` does.
    for count in map(int, sys.argv[1:] or [50, 10_000, 100_000]):
        with TemporaryDirectory() as scratch:
            columns[f"{count:,} images"] = measure(window, Path(scratch), count)
    window.close()
    print_table("milliseconds", columns)
