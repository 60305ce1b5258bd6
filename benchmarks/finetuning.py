"""One fine-tune with 20 labels from colondb-part, gate included, as `c2fnet finetune` runs it.

Cases: `frames` scores the other frames. `videos` labels four of the seven videos, and scores the
other frames of those and the other three apart. `dark` has all that is dark as its target, and
`darkest` the darkest seventh of the endoscope's field, whose edge often follows nothing visible.
`wrong` gives a third of the labels another frame's mask, or none.
"""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from sets import parser

from napari_c2fnet import Project, Segmenter, finetune
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.evaluation.simulated_annotator import click_until
from napari_c2fnet.images.masks import read_mask

LABELS = 20


def dark_regions(image: np.ndarray, case: str) -> np.ndarray:
    grey = cv2.GaussianBlur(image.max(2), (0, 0), 5)
    if case == "dark":
        return grey < 70
    field = cv2.erode((grey > 12).view(np.uint8), np.ones((25, 25), np.uint8)).view(bool)
    return field & (grey <= np.percentile(grey[field], 100 / 7))


def run(folder: Path, case: str, seed: int, clicks: bool, project: Project) -> None:
    project.add(folder / "images")
    entries, rng = project.entries(), np.random.default_rng(seed)

    def truth(name: str) -> np.ndarray:
        if case in ("dark", "darkest"):
            return dark_regions(project.image(name), case)
        return read_mask(folder / "masks" / f"{Path(name).stem}.png") > 0

    unseen = rng.permutation(sorted({e.group for e in entries}))[: 3 * (case == "videos")]
    names = rng.permutation([e.name for e in entries if e.group not in unseen]).tolist()
    for place, name in enumerate(names[:LABELS]):
        wrong = case == "wrong" and place % 3 == 0
        project.accept(name, truth(names[-1 - place]) & bool(place % 2) if wrong else truth(name))
    began = time.monotonic()
    version = finetune(project.path)
    print(f"{case}, seed {seed}, {time.monotonic() - began:.0f} s: {version.summary}")
    parts = {
        "other frames": names[LABELS:],
        "other videos": [e.name for e in entries if e.group in unseen],
    }
    for title, part in parts.items():
        figures = []
        for number in dict.fromkeys((0, project.models.current())) if part else ():
            segmenter, rows = Segmenter(project.models.file(number)), []
            for name in part:
                view, mask = segmenter.look(project.image(name)), truth(name)
                spent = (
                    click_until(view.correct, view.propose(), mask, 0.85)[0] if clicks else np.nan
                )
                rows.append((dice(view.propose(), mask), spent))
            figures.append(np.mean(rows, 0))
        if figures:
            (before, spent_before), (after, spent_after) = figures[0], figures[-1]
            removed = (after - before) / (1 - before)
            line = f"Dice {before:.3f} → {after:.3f}, {removed:.0%} of the error"
            print(
                f"    {title}: {line}"
                + f"; clicks {spent_before:.2f} → {spent_after:.2f}" * clicks,
                flush=True,
            )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "cases", nargs="+", choices=("frames", "videos", "dark", "darkest", "wrong")
    )
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments.add_argument("--clicks", action="store_true", help="count clicks to IoU 0.85 too")
    options = arguments.parse_args()
    for case in options.cases:
        for seed in options.seeds:
            with (
                tempfile.TemporaryDirectory() as scratch,
                Project.open(scratch, create=True) as project,
            ):
                run(options.data / "polyp/colondb-part", case, seed, options.clicks, project)


if __name__ == "__main__":
    main()
