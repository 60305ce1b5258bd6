"""A small animal in a picture of 25 megapixels: one look, tiles, and a search on the screen.

The pictures are made up. Each is a test image amid a patchwork of the empty parts of the others.
"""

import time

import cv2
import numpy as np
from sets import parser, spread

from napari_c2fnet import Box, Segmenter
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.evaluation.simulated_annotator import next_click

SHAPE, PATCH = (4080, 6120), 340


def scene(image: np.ndarray, truth: np.ndarray, patches: list, rng: np.random.Generator):
    rows, columns = np.array(SHAPE) // PATCH
    chosen = rng.integers(len(patches), size=(rows, columns))
    large = np.vstack([np.hstack([patches[i] for i in row]) for row in chosen])
    corner = rng.integers(300, np.subtract(SHAPE, 1000))
    place, mask = Box(*corner, *(corner + truth.shape)), np.zeros(SHAPE, bool)
    large[place.slices], mask[place.slices] = image, truth
    return large, mask, place.grown(0.25, 0, SHAPE)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--model")
    arguments.add_argument("--images", type=int, default=12)
    options, rng = arguments.parse_args(), np.random.default_rng(0)
    cases = spread(options.data / "camouflage/cod10k-part", 100)
    corners = [image[:200, :200] for image, truth in cases if not truth[:200, :200].any()]
    patches = [cv2.resize(x, (PATCH, PATCH)) for x in corners]
    segmenter, results = Segmenter(options.model), {}
    for image, truth in cases[:: len(cases) // options.images][: options.images]:
        large, mask, seen = scene(image, truth, patches, rng)
        view, nothing = segmenter.look(large), np.zeros(SHAPE, bool)
        click = [next_click(nothing, mask)]
        ways = {
            "one look": lambda: segmenter.look(large).propose(),  # noqa: B023
            "tiles of 1024": lambda: segmenter.look(large, 1024).propose(),  # noqa: B023
            "a search, zoomed in": lambda: view.search(seen),  # noqa: B023
            "a click": lambda: view.correct(nothing, click),  # noqa: B023
            "a click, zoomed in": lambda: [*view.answers(nothing, click, seen)][-1],  # noqa: B023
        }
        for way, work in ways.items():
            began, found = time.perf_counter(), work()
            seconds, near = time.perf_counter() - began, dice(found[seen.slices], mask[seen.slices])
            found[seen.slices] = False
            results.setdefault(way, []).append((near, found.mean(), seconds))
    print("way | Dice around the animal | share of the picture marked elsewhere | seconds")
    for way, rows in results.items():
        print("{} | {:.2f} | {:.2%} | {:.1f}".format(way, *np.mean(rows, 0)))


if __name__ == "__main__":
    main()
