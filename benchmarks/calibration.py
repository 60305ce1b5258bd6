"""Fits `View.quality` on the validation images, and checks it on the test sets."""

import numpy as np
from scipy.stats import spearmanr
from sets import OBJECT_TESTS, VALIDATION, examples, parser

from napari_c2fnet import Segmenter
from napari_c2fnet.evaluation.metrics import dice

KNOTS = (0.0, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--fit", action="store_true", help="print a new table")
    options, segmenter = arguments.parse_args(), Segmenter()
    if options.fit:
        rows = []
        for name, held in VALIDATION.items():
            for image, truth in examples(options.data / name, 1, held):
                if (proposal := (view := segmenter.look(image)).propose()).any():
                    rows.append((view.confidence, dice(proposal, truth)))
        confidence, scores = np.array(rows).T
        hats = np.array([np.interp(confidence, KNOTS, row) for row in np.eye(len(KNOTS))]).T
        fitted = np.maximum.accumulate(np.linalg.lstsq(hats, scores)[0]).clip(0, 1)
        print(KNOTS, fitted.round(2).tolist(), sep="\n")
        return
    print("set | mean estimate | mean Dice | mean absolute error | Spearman")
    for name in OBJECT_TESTS:
        views = ((segmenter.look(image), truth) for image, truth in examples(options.data / name))
        pairs = [(v.quality, dice(v.propose(), truth)) for v, truth in views if v.propose().any()]
        guess, real = np.array(pairs).T
        figures = guess.mean(), real.mean(), np.abs(guess - real).mean(), spearmanr(guess, real)[0]
        print(name, *(f"{x:.3f}" for x in figures), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
