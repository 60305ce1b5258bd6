"""A simulated annotator who goes through a clip once, and mends each bad frame on seeing it."""

from collections import Counter

import numpy as np

from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.evaluation.simulated_annotator import click_until

BAD, GOAL = 0.8, 0.85
"""A frame below this Dice is corrected, by clicks, until it has this IoU."""
SECONDS = {"looks": 1.0, "clicks": 1.5, "keys": 0.3, "played": 0.1, "thumbnails": 0.25, "waited": 1}
OVERSHOOT = 4
"""Frames that play before the annotator has paused, and that are then stepped back over."""


def annotate(tool, frames, *, plays):
    """Counts of actions and results. A tool that `plays` has the keys for stretches."""
    counts, playing = Counter(), False
    tool.begin()
    for image, truth in frames:
        mask = tool.see(image)
        bad = dice(mask, truth) < BAD
        if not plays:
            counts.update(looks=1, keys=1)
        elif playing:
            counts.update(played=1)
            if bad:  # Pause, step back, accept the stretch, look, and accept this frame.
                counts.update(played=OVERSHOOT, keys=OVERSHOOT + 3, looks=1)
        else:  # After a correction the next frame stands still: it is mended too, or played from.
            counts.update(looks=1, keys=1)
        playing = not bad
        if bad and truth.any():
            clicks, mask = click_until(tool.corrector(mask), mask, truth, GOAL)
            counts.update(clicks=clicks)
        mask = mask & truth.any()
        if bad or not plays:
            tool.label(mask)
        elif not mask.any():
            counts.update(thumbnails=int(getattr(tool, "sure", False)))
        counts.update(frames=1, corrected=int(bad))
        if truth.any():
            counts.update(objects=1, dice=dice(mask, truth))
    return counts + Counter(keys=int(plays))


def minutes(counts, seconds=SECONDS):
    return float(np.sum([counts[action] * cost for action, cost in seconds.items()])) / 60
