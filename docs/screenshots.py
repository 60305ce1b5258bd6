"""Goes through the tutorial in a real window, and saves its pictures in `docs/pictures`.

Run it again when the panel changes:

    xvfb-run -s "-screen 0 1366x768x24" python docs/screenshots.py
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from qtpy.QtTest import QTest

from napari_c2fnet.session.samples import SAMPLES, samples_project

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from clips import panned, record
from window import LEFT, NONE, SHIFT, Window

PICTURES = Path(__file__).parent / "pictures"


def follow_the_tutorial(window: Window, home: Path) -> None:
    def shoot(name: str) -> None:
        window.pause(0.7)
        picture = Image.fromarray(window.viewer.window.screenshot(flash=False)).convert("RGB")
        picture.save(PICTURES / f"{name}.webp", quality=85)

    def choose(name: str) -> None:
        images = window.panel.images
        images.table.scrollTo(row := images.rows.index(images.images.listing.rows[name], 0))
        QTest.mouseClick(images.table.viewport(), LEFT, pos=images.table.visualRect(row).center())
        window.wait(lambda: window.name == name and window.controller.editor.prediction)
        window.settle()

    window.workspace.open(SAMPLES, samples_project())
    window.wait(lambda: window.controller.editor and window.controller.editor.prediction)
    window.finished("Adding images")
    window.workspace.messages.clear()
    window.panel.tabs.setCurrentWidget(window.panel.images)
    choose("01-polyp.jpg")
    shoot("proposal")
    window.press("A")
    choose("05-two-polyps.jpg")
    window.click(130, 345)
    shoot("click")
    window.press("A")
    choose("06-healthy-colon.jpg")
    window.press("N")
    choose("03-lizard.jpg")
    window.press("A")
    form = window.choose("Export labels")
    form.target.value = home / "export"
    QTest.mouseClick(form.start.native, LEFT)
    window.finished("Exporting")
    shoot("export")
    window.viewer.window.remove_dock_widget(form)
    window.open(record(home / "clip.mp4", panned([*range(20), *[None] * 8, *range(20, 40)])[0]))
    timeline = window.controller.timeline
    window.wait(lambda: timeline.overview and timeline.follower.segmenter)
    timeline.seek(0)
    for key, modifiers in (("Down", NONE), ("A", NONE), *[("Right", NONE)] * 12, ("A", SHIFT)):
        window.wait(lambda: not (timeline.moving or window.controller.busy))
        window.press(key, modifiers)
    window.wait(lambda: timeline.overview.scanned.all())
    shoot("timeline")


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="tutorial-") as home:
        os.environ.update(C2FNET_DATA=home, C2FNET_AUTHOR="annotator")
        window = Window()
        follow_the_tutorial(window, Path(home))
        window.close()
