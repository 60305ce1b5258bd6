"""Outlines, missed objects and false alarms, and whether they depend on a recorder's layout."""

from itertools import cycle

import numpy as np
from sets import OBJECT_TESTS, VALIDATION, examples, parser

from napari_c2fnet import Segmenter
from napari_c2fnet.evaluation.metrics import dice, iou
from napari_c2fnet.training.augmentation import Example
from napari_c2fnet.training.layouts import cropped_out, pasted_into

EMPTY = "polyp/free-test"
MISSED = 0.05
"""An object is missed if the IoU is lower."""


def row(segmenter: Segmenter, cases) -> str:
    found, alarms = [], []
    for image, truth in cases:
        view = segmenter.look(image)
        proposal = view.propose()
        if truth.any():
            outline = proposal | view.hint()
            missed = iou(proposal, truth) < MISSED, iou(outline, truth) < MISSED
            found.append((dice(outline, truth), dice(proposal, truth), *missed))
        else:
            alarms.append(proposal.any())
    figures = "{:.3f} | {:.3f} | {:.1%} | {:.1%}".format(*np.mean(found, 0)) if found else " | | |"
    return f"{len(found)} | {figures} | " + (
        f"{np.mean(alarms):.1%} of {len(alarms)}" if alarms else ""
    )


def moved(data, name: str, into: str | None):
    """A set's pictures cropped out of their layouts, or put into those of another set."""
    hosts = cycle([Example.of(*case) for case in examples(data / into, 7)] if into else [None])
    for host, case in zip(hosts, examples(data / name, 2), strict=False):
        example = pasted_into(host, Example.of(*case)) if host else cropped_out(Example.of(*case))
        yield example.image, example.mask > 127


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--model")
    arguments.add_argument("--quality", default="fast")
    arguments.add_argument("--exact", action="store_true", help="float32, not 8 bits")
    arguments.add_argument("--sets", nargs="+", default=[EMPTY, *OBJECT_TESTS])
    arguments.add_argument("--validation", action="store_true", help="the images held out")
    arguments.add_argument("--layouts", action="store_true", help="move pictures between layouts")
    options = arguments.parse_args()
    segmenter, data = (
        Segmenter(options.model, None, options.quality, exact=options.exact),
        options.data,
    )
    rows = {name: examples(data / name) for name in options.sets}
    if options.validation:
        rows = {name: examples(data / name, 1, held) for name, held in VALIDATION.items()}
    if options.layouts:
        rows = {}
        for name in (EMPTY, "polyp/polypgen-test", "polyp/colondb-part", "polyp/neopolyp-test"):
            other = "polyp/colondb-part" if name == EMPTY else EMPTY
            rows[name] = examples(data / name, 2)
            rows[f"{name}, cropped out"] = moved(data, name, None)
            rows[f"{name}, in the layout of {other}"] = moved(data, name, other)
    print("set | objects | Dice, with hints | Dice | missed | missed, with hints | false alarms")
    for name, cases in rows.items():
        print(f"{name} | {row(segmenter, cases)}", flush=True)


if __name__ == "__main__":
    main()
