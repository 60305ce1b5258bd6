"""Each command from start to exit, on the dozen samples and on a large published folder."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from scale import print_table
from sets import parser

from napari_c2fnet.files import bundled

COMMANDS = {
    "--help": "--help",
    "add": "add study {images}",
    "next": "next study",
    "next --order doubtful": "next study --order doubtful",
    "import": "import study {masks}",
    "status": "status study",
    "classes": "classes study",
    "models": "models study",
    "export": "export study out",
    "export --split": "export study split --format coco --split 80/20",
    "stats": "stats study",
    "evaluate, saved masks": "evaluate out/masks {masks}",
    "split": "split study parts",
    "merge": "merge study parts",
    "disagreements": "disagreements study",
    "check": "check study",
}
START = """
import sys, time
began = time.perf_counter()
import napari, npe2
if {without}:
    npe2.PluginManager.instance().disable("napari-c2fnet")
napari.Viewer()
active = [m.name for m in npe2.PluginManager.instance().iter_manifests(disabled=False)]
assert ("napari-c2fnet" in active) != {without}, active
assert not any(name.startswith("napari_c2fnet.") for name in sys.modules)
print(time.perf_counter() - began)
"""


def measure(folder: Path) -> dict[str, str]:
    times = {}
    with TemporaryDirectory() as scratch:
        for title, line in COMMANDS.items():
            words = [
                w.format(images=folder / "images", masks=folder / "masks") for w in line.split()
            ]
            began = time.perf_counter()
            command = [sys.executable, "-m", "napari_c2fnet", *words]
            subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            times[f"`{title}`"] = f"{time.perf_counter() - began:.2f}"
    return times


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--napari", action="store_true", help="time napari's start instead")
    options = arguments.parse_args()
    if options.napari:
        starts = {False: [], True: []}
        for without in (False, True, True, False) * 5:
            seconds = subprocess.check_output([sys.executable, "-c", START.format(without=without)])
            starts[without].append(float(seconds))
        for without, times in starts.items():
            print("without" if without else "with", f"the plugin: {median(times):.2f} s")
    else:
        folders = bundled("sample_data"), options.data / "polyp/train"
        print_table("seconds", {folder.name: measure(folder) for folder in folders})
