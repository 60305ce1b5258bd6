"""Tracking, and the time that a simulated annotator needs for a clip.

python benchmarks/video.py follow|annotate [--tool ours] [--tool sam] [--tool 0.1.0] [--validation]

`follow` gives the true mask of the first frame where the object covers 1% of the picture, and
scores the next 20. `--validation` uses the clips that the settings were chosen on.
"""

import json
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from types import ModuleType

import numpy as np
from sets import clips, parser
from video_annotator import SECONDS, annotate, minutes

from napari_c2fnet import Project, Segmenter, dice, read_image, read_mask
from napari_c2fnet.project.clips import Clip
from napari_c2fnet.tracking.follower import Flag, Follower

POLYPS = ("polyp/polypgen-test", "polyp/colondb-part")
FRAMES, LEAST_AREA, EMPTY_RUN = 20, 0.01, 4


class Ours:
    """Through a project, as in the viewer."""

    def __init__(self):
        self.segmenter, self.files, self._stack = Segmenter(), [], ExitStack()

    def begin(self):
        self._stack.close()
        scratch = self._stack.enter_context(tempfile.TemporaryDirectory())
        self.project = self._stack.enter_context(Project.open(Path(scratch, "p"), create=True))
        self.project.add(self.files)
        self.follower = Follower(Clip(self.project, self.project.entries()), self.segmenter)
        self.at, self.seconds = -1, []

    def see(self, image):
        self.image, self.at, start = image, self.at + 1, time.perf_counter()
        ids = self.follower.result(self.at).ids.array()
        self.seconds.append(time.perf_counter() - start)
        self.sure = bool(self.follower.flags[self.at] & Flag.SURE)
        return ids > 0

    def corrector(self, mask):
        return self.segmenter.look(self.image).correct

    def label(self, mask):
        self.project.accept(self.follower.clip.name_of(self.at), mask)
        self.follower.reload(self.at)


class Released:
    """Release 0.1.0's carrying, from the last commit that has it, at the viewer's quality."""

    def __init__(self):
        file = "757d967:napari_c2fnet/tracking/propagation.py"
        self.segmenter, self.old = Segmenter(quality="careful"), ModuleType("propagation")
        exec(
            subprocess.check_output(["git", "show", file], cwd=Path(__file__).parent),
            vars(self.old),
        )

    def begin(self):
        self.last = None

    def see(self, image):
        self.view = self.segmenter.look(image)
        ids = self.last and self.old.propagate(*self.last, self.view)
        return self.view.propose() if ids is None else ids > 0

    def corrector(self, mask):
        return self.view.correct

    def label(self, mask):
        self.last = self.view, mask.view(np.uint8)


def make(name):
    if name == "sam":
        from sam_video import SamVideo

        return SamVideo()
    return Released() if name == "0.1.0" else Ours()


def follow(tool, files, truths, most):
    """The masks after the first frame, and the seconds that each took."""
    tool.files = files[: most + 1]
    tool.begin()
    tool.see(read_image(files[0]))
    tool.label(truths[0])
    images, start = [read_image(file) for file in files[1 : most + 1]], time.perf_counter()
    return [tool.see(image) for image in images], (time.perf_counter() - start) / len(images)


def following(tools, chosen, whole):
    plain = Segmenter()
    for folder, name, pairs in chosen:
        truths = [read_mask(mask) > 0 for _, mask in pairs]
        at = next(i for i, truth in enumerate(truths) if truth.mean() >= LEAST_AREA)
        files, truths = [image for image, _ in pairs[at:]], truths[at:]
        proposals = (plain.look(read_image(file)).propose() for file in files[1 : FRAMES + 1])
        row = {"proposals": np.mean(list(map(dice, proposals, truths[1:], strict=False)))}
        holds = [truth.any() for truth in truths]
        runs = (list(run) for _, run in groupby(range(1, len(truths)), holds.__getitem__))
        empty = [
            i for run in runs if len(run) >= EMPTY_RUN and not truths[run[0]].any() for i in run
        ]
        for title, tool in tools.items():
            masks, seconds = follow(tool, files, truths, len(files) if whole and empty else FRAMES)
            row[title] = np.mean(list(map(dice, masks[:FRAMES], truths[1:], strict=False)))
            row[f"{title} seconds"] = seconds
            if whole and empty:
                row |= {
                    "empty": len(empty),
                    f"{title} left": sum(masks[i - 1].any() for i in empty),
                }
        print(
            folder,
            name,
            json.dumps({key: round(float(x), 3) for key, x in row.items()}),
            flush=True,
        )


def annotating(tools, chosen):
    for title, tool in tools.items():
        total = Counter()
        for _, name, pairs in chosen:
            tool.files = [image for image, _ in pairs]
            frames = ((read_image(image), read_mask(mask) > 0) for image, mask in pairs)
            counts = annotate(tool, frames, plays=title != "0.1.0")
            # Playback waits for our tracker. SAM is charged no waiting.
            waits = (max(x - SECONDS["played"], 0) for x in getattr(tool, "seconds", ()))
            total += (counts := counts + Counter(waited=sum(waits)))
            print(title, name, json.dumps(counts), flush=True)
        quality = total["dice"] / total["objects"]
        print(f"{title}: {minutes(total):.1f} minutes, Dice {quality:.3f}, {dict(total)}")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("task", choices=["follow", "annotate"])
    arguments.add_argument("--tool", action="append", choices=["ours", "sam", "0.1.0"])
    arguments.add_argument("--clips", default=r"(?!stills).*", help="a pattern for their names")
    arguments.add_argument("--validation", action="store_true")
    arguments.add_argument("--whole", action="store_true", help="follow through the empty runs too")
    options = arguments.parse_args()
    folders = POLYPS + ("objects/clips-test",) * (options.task == "follow")
    folders = ["polyp/polypgen-train"] if options.validation else folders
    chosen = [(x, *clip) for x in folders for clip in clips(options.data / x, options.clips)]
    tools = {name: make(name) for name in options.tool or ["ours"]}
    if options.task == "follow":
        following(tools, chosen, options.whole)
    else:
        annotating(tools, chosen)


if __name__ == "__main__":
    main()
