"""The viewer's memory over one long sitting: every training image, with a click on each tenth.

Run it on a display, or under `xvfb-run`. Ranking runs as it does by default, and Auto is off.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import psutil
from sets import TRAINING, parser

from napari_c2fnet.session.model import Model

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from window import Window


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--images", type=int, default=2000)
    arguments.add_argument("--quality", help="by default the viewer's")
    options = arguments.parse_args()
    Model.load = partial(Model.load, quality=options.quality)
    with tempfile.TemporaryDirectory() as scratch:
        window, path = Window(), Path(scratch, "sitting.c2fnet")
        first, *others = (options.data / name / "images" for name in TRAINING)
        window.workspace.open(first, path)
        for folder in (*others, None):
            window.wait(lambda: "Adding images" not in window.workspace.tasks.running)
            if folder:
                window.workspace.add(folder)
        window.wait(lambda: window.controller.editor and window.controller.editor.prediction)
        window.workspace.set_auto(False)
        print("images | the viewer, MB | the project's cache, MB")
        for done in range(1, options.images + 1):
            if done % 10 == 0:
                window.click(*(side // 2 for side in window.mask.shape))
            window.press("A")
            if done % (options.images // 8) == 0:
                cache = sum(file.stat().st_size for file in path.glob("cache/**/*"))
                memory = psutil.Process().memory_info().rss
                print(f"{done} | {memory / 1e6:.0f} | {cache / 1e6:.1f}", flush=True)
        assert len(window.workspace.project.labels()) == options.images
        window.close()


if __name__ == "__main__":
    main()
