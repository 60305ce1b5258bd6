"""Times our measures beside PySODMetrics, on the same maps, and says how far apart they are.

    pip install scikit-learn && pip install --no-deps pysodmetrics==1.6.2
    python benchmarks/metrics.py [FOLDER OF MASKS]

The predictions are synthetic: each mask shifted, blurred and given noise. Both sides get one
thread. PySODMetrics computes only S, E, F, weighted F and MAE; ours also Dice, IoU and the rest.
"""

import sys
import time
import warnings
from pathlib import Path

import cv2
import numpy as np
import py_sod_metrics as sod

from napari_c2fnet.evaluation.metrics import score, to_levels
from napari_c2fnet.images.masks import read_mask

random = np.random.default_rng(0)


def blob(shape):
    field = cv2.resize(random.normal(size=(5, 5)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    return field > np.quantile(field, 0.85)


def predicted(truth):
    soft = cv2.GaussianBlur(np.roll(truth, 9, axis=1).astype(np.float32), (0, 0), 5)
    return to_levels(np.clip(soft + random.normal(0, 0.02, truth.shape), 0, 1))


def ours(levels, truth):
    values = score(levels, truth, stretch=True).values
    return [values[name] for name in ("s_measure", "weighted_f", "mae", "mean_e", "mean_f")]


def theirs(levels, truth):
    pair = sod.utils.prepare_data(levels, truth * np.uint8(255))
    out = {}
    for kind in sod.Smeasure, sod.WeightedFmeasure, sod.MAE, sod.Emeasure, sod.Fmeasure:
        measure = kind()
        measure.step(*pair, normalize=False)
        out |= measure.get_results()
    return [out["sm"], out["wfm"], out["mae"], out["em"]["curve"].mean(), out["fm"]["curve"].mean()]


def timed(function, pairs):
    """Milliseconds of processor time an image, the best of three, and the scores."""
    times = []
    for _ in range(3):
        start = time.process_time()
        scores = [function(*pair) for pair in pairs]
        times.append(time.process_time() - start)
    return 1000 * min(times) / len(pairs), np.array(scores)


def main():
    warnings.filterwarnings("ignore", "This class will be removed")
    cv2.setNumThreads(1)
    sizes = {(288, 384): 20, (530, 620): 10, (1080, 1920): 3}
    sets = {f"{s[1]} × {s[0]}": [blob(s) for _ in range(n)] for s, n in sizes.items()}
    for folder in map(Path, sys.argv[1:]):
        sets[folder.parent.name] = [read_mask(file) > 0 for file in sorted(folder.iterdir())[:50]]
    print("| masks | PySODMetrics, ms | ours, ms | times as fast | largest difference |")
    print("|---|---|---|---|---|")
    for name, masks in sets.items():
        pairs = [(predicted(truth), truth) for truth in masks]
        (slow, expected), (fast, found) = timed(theirs, pairs), timed(ours, pairs)
        difference = np.abs(expected - found).max()
        print(f"| {name} | {slow:.1f} | {fast:.1f} | {slow / fast:.1f} | {difference:.0e} |")


if __name__ == "__main__":
    main()
