"""Fits `View.quality` on distorted training images, and checks it on the test sets."""

import numpy as np
from scipy.stats import spearmanr
from sets import TESTS, TRAINING, examples, parser

from napari_c2fnet import Segmenter
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.training.augmentation import Augmentation, Example, augment

KNOTS = (0.0, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
# The model knows its training images, so they are distorted more than they were in training.
HARDER = Augmentation(around_object=0, close_up=0, stray=0, warp=1.5, quarter_turns=1, colour=1.8)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--fit", action="store_true", help="print a new table")
    options, segmenter, rng = arguments.parse_args(), Segmenter(), np.random.default_rng(0)
    if options.fit:
        rows = []
        for name in TRAINING:
            for image, truth in examples(options.data / name, 8):
                sample = augment(Example.of(image, truth), 24, HARDER, rng)
                view = segmenter.look(sample.image.permute(1, 2, 0).numpy())
                rows.append(
                    (view.confidence, dice(view.propose()[::2, ::2], sample.truth[0].numpy() > 0.5))
                )
        confidence, scores = np.array(rows).T
        hats = np.array([np.interp(confidence, KNOTS, row) for row in np.eye(len(KNOTS))]).T
        fitted = np.maximum.accumulate(np.linalg.lstsq(hats, scores)[0]).clip(0, 1)
        print(KNOTS, fitted.round(2).tolist(), sep="\n")
        return
    print("set | mean estimate | mean Dice | mean absolute error | Spearman")
    for name in TESTS:
        views = ((segmenter.look(image), truth) for image, truth in examples(options.data / name))
        guess, real = np.array([(v.quality, dice(v.propose(), truth)) for v, truth in views]).T
        figures = guess.mean(), real.mean(), np.abs(guess - real).mean(), spearmanr(guess, real)[0]
        print(name, *(f"{x:.3f}" for x in figures), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
