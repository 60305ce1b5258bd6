"""Whether a fast way of running the network gives the answers of the plain one."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from napari_c2fnet.errors import ModelError
from napari_c2fnet.files import bundled
from napari_c2fnet.inference.engines.base import Engine
from napari_c2fnet.marks import Box, Click, draw_prompts

TOLERANCE = 0.1
"""Of a difference, relative to the answer's own size. Float16 and 8 bits stay well below it."""


def sample_image() -> np.ndarray:
    with Image.open(bundled("sample_data") / "images" / "01-polyp.jpg") as image:
        return np.array(image)


def sample_answers(engine: Engine) -> list[np.ndarray]:
    """A proposal and the answer to a click on one sample, which takes every stage."""
    image = sample_image()
    rows, columns = image.shape[:2]
    nothing, click = np.zeros((rows, columns), bool), Click(rows // 2, columns // 2)
    prompts = draw_prompts(nothing, [click], Box(0, 0, rows, columns), 8 * engine.grid)
    features = engine.run("encode", engine.squash([image]))
    corrected = engine.run("correct", prompts[None], *engine.run("prepare", *features))
    logits, _, summary = engine.run("propose", *features)
    return [engine.fetch(x) for x in (logits, summary, *corrected)]


def require_alike(answers: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """The largest relative difference. Raises `ModelError` if it is past the tolerance."""
    pairs = zip(answers, expected, strict=True)
    worst = np.max([np.linalg.norm(a - b) / (np.linalg.norm(b) + 1) for a, b in pairs])
    if not np.isfinite(worst):
        raise ModelError("its answers are not numbers")
    if worst > TOLERANCE:
        raise ModelError(f"its answers are off by {worst:.0%}")
    return float(worst)
