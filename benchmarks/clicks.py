"""Clicks that a simulated annotator needs to reach an IoU, with our model and with SAM 2.1-tiny.

We start from the proposal and SAM from nothing, as each is used. At most 20 clicks count.
"""

import numpy as np
from sets import OBJECT_TESTS, parser, spread

from napari_c2fnet import Box, Click, Scribble, Segmenter
from napari_c2fnet.evaluation.metrics import iou
from napari_c2fnet.evaluation.simulated_annotator import MAX_CLICKS, corrections, next_click

GOALS = (0.85, 0.9)


def progress(view, truth: np.ndarray) -> list[float]:
    """The IoU before the first click, and after each one up to the higher goal."""
    reached = []
    for mask in corrections(view.correct, view.propose(), truth):
        reached.append(iou(mask, truth))
        if reached[-1] >= max(GOALS):
            break
    return reached


def summary(runs: list[list[float]]) -> str:
    needed = [
        np.mean([next((i for i, x in enumerate(run) if x >= goal), MAX_CLICKS) for run in runs])
        for goal in GOALS
    ]
    failed = np.mean([max(run) < GOALS[0] for run in runs])
    harmful = np.mean(np.concatenate([np.diff(run) for run in runs]) < -0.02)
    return f"{needed[0]:.2f} / {needed[1]:.2f} | {failed:.0%} | {harmful:.1%}"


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


def first_summary(tool, cases, scribbles: bool) -> str:
    reached = {}
    for image, truth in cases:
        view = tool.look(image)
        for kind, mark in first_marks(truth).items():
            if scribbles or kind != "scribble":
                view.last = None
                mask = view.correct(np.zeros_like(truth), [mark])
                reached.setdefault(kind, []).append(iou(mask, truth))
    return " | ".join(f"{kind} {np.mean(values):.2f}" for kind, values in reached.items())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--model")
    arguments.add_argument("--quality", default="careful", help="careful is the viewer's on a CPU")
    arguments.add_argument("--sets", nargs="+", default=OBJECT_TESTS)
    arguments.add_argument("--images", type=int, default=100, help="at most so many from each set")
    arguments.add_argument("--first", action="store_true", help="IoU after one mark on nothing")
    arguments.add_argument("--tools", nargs="+", choices=["ours", "SAM"], default=["ours", "SAM"])
    options, tools = arguments.parse_args(), {}
    if "ours" in options.tools:
        tools["ours"] = Segmenter(options.model, quality=options.quality)
    if "SAM" in options.tools:
        from sam import Sam

        tools["SAM"] = Sam()
    if not options.first:
        print("set | tool | clicks to .85 / .90 | never .85 | clicks that lower IoU by over .02")
    for name in options.sets:
        cases = spread(options.data / name, options.images)
        for title, tool in tools.items():
            if options.first:
                figures = first_summary(tool, cases, title != "SAM")
            else:
                figures = summary([progress(tool.look(image), truth) for image, truth in cases])
            print(f"{name} ({len(cases)}) | {title} | {figures}", flush=True)


if __name__ == "__main__":
    main()
