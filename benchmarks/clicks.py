"""Clicks that a simulated annotator needs to reach an IoU, with our model and with SAM 2.1-tiny.

We start from the proposal and SAM from nothing, as each is used. At most 20 clicks count.
"""

import numpy as np
from sam import Sam
from sets import TESTS, examples, parser

from napari_c2fnet import Box, Click, Scribble, Segmenter
from napari_c2fnet.evaluation.metrics import iou
from napari_c2fnet.evaluation.simulated_annotator import MAX_CLICKS, corrections, next_click

GOALS = (0.85, 0.9)


def needed(view, truth: np.ndarray) -> list[int]:
    reached = []
    for mask in corrections(view.correct, view.propose(), truth):
        reached.append(iou(mask, truth))
        if reached[-1] >= max(GOALS):
            break
    return [next((i for i, x in enumerate(reached) if x >= goal), MAX_CLICKS) for goal in GOALS]


def first_marks(truth: np.ndarray) -> dict[str, Click | Scribble | Box]:
    """A click in the middle, a stroke through it to 70% of the way to each side, a loose box."""
    click = next_click(np.zeros_like(truth), truth)
    outside = np.flatnonzero(~np.pad(truth[click.row], 1)) - 1 - click.column
    ends = (outside[outside < 0].max() + 1, outside[outside > 0].min() - 1)
    stroke = Scribble(tuple((click.row, click.column + int(0.7 * end)) for end in ends))
    return {
        "click": click,
        "scribble": stroke,
        "box": Box.around(truth).grown(0.03, 0, truth.shape),
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--quality", default="careful", help="careful is the viewer's on a CPU")
    arguments.add_argument("--every", type=int, default=1, help="take one image in so many")
    arguments.add_argument("--first", action="store_true", help="IoU after one mark on nothing")
    arguments.add_argument("--no-peer", action="store_true")
    options = arguments.parse_args()
    tools = {"ours": Segmenter(quality=options.quality)} | (
        {} if options.no_peer else {"SAM": Sam()}
    )
    for name in TESTS:
        results = {}
        for image, truth in examples(options.data / name, options.every):
            for title, tool in tools.items():
                if not options.first:
                    results.setdefault(title, []).append(needed(tool.look(image), truth))
                    continue
                view = tool.look(image)
                for kind, mark in first_marks(truth).items():
                    if title == "SAM" and kind == "scribble":
                        continue
                    view.last = None
                    mask = view.correct(np.zeros_like(truth), [mark])
                    results.setdefault(f"{title}, {kind}", []).append([iou(mask, truth)])
        for title, rows in results.items():
            figures = " / ".join(f"{x:.2f}" for x in np.mean(rows, 0))
            print(f"{name} ({len(rows)}) | {title} | {figures}", flush=True)


if __name__ == "__main__":
    main()
