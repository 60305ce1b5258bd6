"""What carrying a label gains over the plain proposal.

python benchmarks/video.py DATA [--quality fast|careful]

DATA holds polyp/colondb-part, polyp/kvasir-test and camouflage/camo-test. Where carrying declines,
the proposal counts, as it is what the annotator then sees.
"""

import argparse
import time
from collections import defaultdict
from itertools import groupby, islice, pairwise
from pathlib import Path

import cv2
import numpy as np

from napari_c2fnet import Segmenter, read_image
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.tracking.carry import propagate_along
from napari_c2fnet.tracking.propagation import propagate
from napari_c2fnet.tracking.sequences import REACH

SEQUENCES = "colondb-part, all"
UNTUNED = "colondb-part, not tuned on"


def tuned_on(stem):
    return stem[:4] in ("seq1", "seq3", "seq4", "seq7") or "seq6" <= stem <= "seq6-310"


def examples(folder):
    masks = {path.stem: path for path in (folder / "masks").iterdir()}
    for path in sorted((folder / "images").iterdir()):
        yield path.stem, read_image(path), read_image(masks[path.stem])[..., 0] > 127


def clip(image, mask, rng):
    """A synthetic camera that drifts, turns and closes in, with changing light and noise."""
    rows, columns = mask.shape
    drift = rng.uniform(-0.006, 0.006, 2) * (columns, rows)
    for step in range(REACH + 1):
        move = cv2.getRotationMatrix2D((columns / 2, rows / 2), 0.8 * step, 1 + 0.012 * step)
        move[:, 2] += step * drift
        frame = cv2.warpAffine(image, move, (columns, rows)) * (1 - 0.01 * step)
        frame = (frame + rng.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8)
        yield frame, cv2.warpAffine(mask * np.uint8(255), move, (columns, rows)) > 127


def outcome(view, truth, ids):
    plain = dice(view.propose(), truth)
    return plain, plain if ids is None else dice(ids > 0, truth), ids is not None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--quality", default="fast")
    parser.add_argument("--clips", type=int, default=4, help="from each of the two test sets")
    options = parser.parse_args()
    segmenter, rows, seconds = Segmenter(quality=options.quality), defaultdict(list), []

    def in_pairs(frames):
        seen = ((stem, segmenter.look(image), mask) for stem, image, mask in frames)
        for (_, source, label), (stem, target, truth) in pairwise(seen):
            start = time.perf_counter()
            ids = propagate(source, label, target)
            seconds.append(time.perf_counter() - start)
            yield stem, outcome(target, truth, ids)

    for name, frames in groupby(examples(options.data / "polyp/colondb-part"), lambda x: x[0][:4]):
        for stem, result in in_pairs(frames):
            for row in (name, SEQUENCES, *[UNTUNED] * (not tuned_on(stem))):
                rows[row].append(result)
    for folder in (options.data / "polyp/kvasir-test", options.data / "camouflage/camo-test"):
        rng = np.random.default_rng(0)
        for _, image, mask in islice(examples(folder), options.clips):
            first, *rest = [(segmenter.look(f), truth) for f, truth in clip(image, mask, rng)]
            carried = propagate_along(*first, (view for view, _ in rest))
            rows[f"clips of {folder.name}"] += [outcome(*x, next(carried, None)) for x in rest]
        # At one size, as frames would be: otherwise that alone would stop the carrying.
        unrelated = (
            (stem, cv2.resize(image, (512, 512)), cv2.resize(mask.view(np.uint8), (512, 512)) > 0)
            for stem, image, mask in islice(examples(folder), 41)
        )
        rows[f"unrelated, {folder.name}"] = [result for _, result in in_pairs(unrelated)]

    print(f"{'':28}{'frames':>7}{'carried':>9}{'Dice before':>13}{'after':>7}{'error lost':>12}")
    for name, results in sorted(rows.items()):
        before, after, share = np.mean(results, 0)
        lost = (after - before) / (1 - before)
        print(f"{name:28}{len(results):7}{share:9.0%}{before:13.3f}{after:7.3f}{lost:12.0%}")
    median, slow = 1000 * np.percentile(seconds, [50, 95])
    print(f"One carry takes {median:.0f} ms; {slow:.0f} ms at the 95th percentile.")


if __name__ == "__main__":
    main()
