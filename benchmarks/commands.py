"""Each command from start to exit, on the dozen samples and on a large published folder."""

import os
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


def measure(folder: Path, versions: list[str], only: list[str]) -> dict[str, str]:
    """Each command runs in each version in turn, on a project of that version's own."""
    times = {}
    with TemporaryDirectory() as scratch:
        for title, line in COMMANDS.items():
            if only and title not in ("add", *only):
                continue
            words = [
                w.format(images=folder / "images", masks=folder / "masks") for w in line.split()
            ]
            now, *earlier = (
                seconds_of(words, Path(scratch, str(i)), code) for i, code in enumerate(versions)
            )
            ratios = [f" ({seconds:.2f}: {seconds / now:.1f}×)" for seconds in earlier]
            times[f"`{title}`"] = f"{now:.2f}" + "".join(ratios)
    return times


def seconds_of(words: list[str], folder: Path, code: str) -> float:
    folder.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "napari_c2fnet", *words]
    environment = os.environ | {"PYTHONPATH": code}
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--napari", action="store_true", help="time napari's start instead")
    arguments.add_argument("--beside", type=Path, help="a checkout of another version")
    arguments.add_argument("--only", nargs="+", choices=COMMANDS, default=[])
    options = arguments.parse_args()
    if options.napari:
        starts = {False: [], True: []}
        for without in (False, True, True, False) * 5:
            seconds = subprocess.check_output([sys.executable, "-c", START.format(without=without)])
            starts[without].append(float(seconds))
        for without, times in starts.items():
            print("without" if without else "with", f"the plugin: {median(times):.2f} s")
    else:
        folders = bundled("sample_data"), options.data.resolve() / "polyp/train"
        roots = filter(None, [Path(__file__).parents[1], options.beside])
        versions = [str(root.resolve()) for root in roots]
        print_table("seconds", {f.name: measure(f, versions, options.only) for f in folders})
