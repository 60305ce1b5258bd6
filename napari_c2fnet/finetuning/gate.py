"""Whether a new model may replace the one in use."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.evaluation.simulated_annotator import corrections
from napari_c2fnet.inference.view import View
from napari_c2fnet.plurals import plural

GOOD_ENOUGH = 0.93
"""A label that began as a proposal says only that the proposal was about this good. Agreeing
with it more closely is no merit, or the model that made it could never be beaten."""
MIN_GAIN = 0.001
CLICKS = 2
CLICK_TOLERANCE = 0.02
"""How much Dice after clicks may seem to fall by chance, on a handful of labels."""
MAX_DRIFT = 0.015
"""How much Dice may be lost against proposals of which a trusted model was sure."""
APART = {
    "groups": "from other groups",
    "scenes": "of other scenes in the same groups",
    "copies": "that are near copies of those it learned from",
    "all": "",
}


@dataclass(frozen=True)
class LabelScore:
    """How one model did on one label."""

    proposed: float
    clicked: float
    """The mean Dice after a simulated annotator's clicks, from the proposal and from nothing."""

    @classmethod
    def of(cls, view: View, truth: np.ndarray, from_proposal: bool) -> LabelScore:
        def after_clicks(start: np.ndarray) -> float:
            masks = corrections(lambda mask, marks: next(view.answers(mask, marks)), start, truth)
            return max(dice(mask, truth) for mask in islice(masks, CLICKS + 1))

        ceiling, proposal = GOOD_ENOUGH if from_proposal else 1, view.propose()
        clicked = [min(after_clicks(start), ceiling) for start in (proposal, np.zeros_like(truth))]
        return cls(min(dice(proposal, truth), ceiling), float(np.mean(clicked)))


@dataclass(frozen=True)
class GateResult:
    passed: bool
    before: float
    after: float
    summary: str


def compare_models(
    before: Sequence[LabelScore],
    after: Sequence[LabelScore],
    basis: str,
    kept: Sequence[float] = (),
) -> GateResult:
    """From the two models' scores on the same held-out labels.

    `kept` is the new model's Dice against the old one's sure proposals on unlabelled images.
    A few held-out labels, some of them wrong, can miss harm that these show.
    """
    old, new = (np.array([(m.proposed, m.clicked) for m in scores]) for scores in (before, after))
    gains = new - old
    better, clicks_hold = gains[:, 0].mean() > MIN_GAIN, gains[:, 1].mean() > -CLICK_TOLERANCE
    # A sure proposal is sometimes wrong, and rightly changed, so the worst eighth is not counted.
    losses = sorted(max(GOOD_ENOUGH - x, 0) for x in kept)[: len(kept) - len(kept) // 8]
    steady = sum(losses) <= MAX_DRIFT * len(kept)
    was, now = float(old[:, 0].mean()), float(new[:, 0].mean())
    labels = f"{plural(len(old), 'held-out label')} {APART[basis]}".strip()
    figures = f"Dice {was:.3f} → {now:.3f} on {labels}"
    if not better:
        summary = f"Kept the old model: the new one was no better ({figures})."
    elif not clicks_hold:
        summary = f"Kept the old model: the new one gained ({figures}), but follows clicks worse."
    elif not steady:
        changed = f"{sum(x < GOOD_ENOUGH for x in kept)} of {len(kept)} sure proposals"
        summary = f"Kept the old model: the new one gained ({figures}), but changed {changed}."
    else:
        summary = f"The new model is in use: {figures}. {_sureness(gains[:, 0], basis)}"
    return GateResult(bool(better and clicks_hold and steady), was, now, summary)


def _sureness(gains: np.ndarray, basis: str) -> str:
    resampled = np.random.default_rng(0).choice(gains, (1000, len(gains))).mean(1)
    share = (resampled > 0).mean()
    if basis == "copies" or len(gains) < 4 or share < 0.8:
        return "That is weak evidence."
    return f"That is {'strong' if share >= 0.975 and len(gains) >= 8 else 'fair'} evidence."
