"""The settings of the training loop, and the presets."""

import math
from dataclasses import dataclass, field
from typing import Literal

from napari_c2fnet.training.augmentation import UNCHANGED, Augmentation


@dataclass(frozen=True)
class Recipe:
    seconds: float = math.inf
    steps: float = math.inf
    """Training ends at whichever of these two and `epochs` comes first."""
    batch: int = 32
    """Images in a step, over all processes."""
    shapes: tuple[tuple[int, int], ...] = ((20, 3), (24, 3), (24, 3), (24, 3), (24, 3), (32, 3))
    """Each step takes one of these pairs: the grid, and how many marks the corrector gets."""
    encoder_rate: float = 3e-4
    proposer_rate: float = 1e-3
    corrector_rate: float = 1.5e-3
    presence_rate: float = 1.5e-3
    """A part whose rate is 0 stays exactly as it is."""
    corrector_weight: float = 2.0
    presence_weight: float = 0.3
    economical: bool = False
    """Leaves the encoder's first layers as they are, which saves a third of a CPU's time."""
    warm_up: float = 0.05
    """The share of the run over which the rates rise. They then fall along a cosine."""
    fixed_norms: bool = False
    """Keeps the batch norms' statistics, which small batches would ruin."""
    augmentation: Augmentation = field(default_factory=Augmentation)
    seed: int = 0
    epochs: float = math.inf
    drop_after: float | None = None
    """In place of warm-up and cosine: steady rates that fall tenfold after so many epochs."""
    optimiser: Literal["adamw", "adax"] = "adamw"
    """AdamW clips the gradient's length to 2; AdaX clamps each of its elements to ±0.5."""
    full_size_loss: bool = False
    """Grades proposals at the image's size, not at half of it."""
    detached: bool = False
    """The corrector learns from the encoder's features, and teaches the encoder nothing."""
    other_objects: float = 0.0
    """The share of the corrector's examples that involve a region that is not the label."""
    mixed_precision: bool = True
    """bfloat16, where that is faster."""
    compiled: bool = False
    """Runs the encoder through `torch.compile`, and on one CUDA card each step as a graph."""

    def pace(self, done: float, epoch: float) -> float:
        """What the rates are multiplied by, when a share of the run is `done`."""
        if self.drop_after is not None:
            return 1.0 if epoch < self.drop_after else 0.1
        return min(1, 0.1 + done / self.warm_up) * (0.51 + 0.49 * math.cos(math.pi * done))


@dataclass(frozen=True)
class Preset:
    encoder: str | None
    """None for a preset that only goes on from existing weights."""
    grid: int | None
    recipe: Recipe
    presence: bool = False
    """Gives the model a presence head, if it has none."""


PRESETS = {
    "default": Preset(
        "dinov2-small",
        None,
        Recipe(
            epochs=20,
            augmentation=Augmentation(
                close_up=0.25, colour=1.1, layout=0.4, video=0.2, paste=0.2, limbs=0.08
            ),
            other_objects=0.22,
        ),
        presence=True,
    ),
    "paper": Preset(
        "res2net50d",
        22,
        Recipe(
            epochs=100,
            batch=30,
            # 352 pixels times 0.75, 1 and 1.25, each to the nearest multiple of 32.
            shapes=((16, 3), (22, 3), (28, 3)),
            encoder_rate=1e-4,
            proposer_rate=1e-4,
            drop_after=30,
            optimiser="adax",
            augmentation=UNCHANGED,
            full_size_loss=True,
            detached=True,
            other_objects=0.38,
        ),
    ),
    "proposals": Preset(
        None,
        None,
        Recipe(
            epochs=15,
            batch=8,
            # A few steps with marks keep in the encoder's features what the corrector needs.
            shapes=((20, 0), (20, 0), (24, 0), (24, 0), (24, 0), (20, 2)),
            encoder_rate=2e-4,
            proposer_rate=3e-4,
            corrector_rate=3e-4,
            corrector_weight=1,
            economical=True,
            warm_up=0.02,
            fixed_norms=True,
            augmentation=Augmentation(colour=1.1, layout=0.4, video=0.2, paste=0.2),
            other_objects=0.22,
        ),
        presence=True,
    ),
    "clicks": Preset(
        None,
        None,
        Recipe(
            epochs=5,
            batch=8,
            shapes=((24, 3), (24, 3), (24, 8)),
            encoder_rate=0,
            proposer_rate=0,
            presence_rate=0,
            corrector_rate=8e-4,
            economical=True,
            fixed_norms=True,
            augmentation=Augmentation(around_object=0.25, close_up=0.3, stray=0.05, limbs=0.1),
            other_objects=0.22,
        ),
    ),
}
