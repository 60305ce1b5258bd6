"""The model as a session uses it: with its version, and with proposals that are ready to edit."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.marks import Box
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.models import Models
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.session.editor import Prediction
from napari_c2fnet.session.undo import Step


@dataclass(frozen=True)
class Model:
    segmenter: Segmenter
    version: int = 0

    @classmethod
    def load(
        cls,
        source: Models | Path | None,
        device: str | None = None,
        quality: str | None = None,
        progress: Progress = no_progress,
    ) -> Model:
        """A project's model in use, a weights file, or else the shipped model."""
        version = source.current() if isinstance(source, Models) else 0
        weights = source.file(version) if isinstance(source, Models) else source
        segmenter = Segmenter(weights, device, quality, progress=progress)
        if not quality and segmenter.device == "cpu":
            # Nobody waits for a proposal that is made ahead, and the grid is the same.
            segmenter.quality = "careful"
        return cls(segmenter, version)

    def quick(self) -> Model:
        return Model(self.segmenter.quick(), self.version)

    def predict(self, image: np.ndarray, area: Box | None = None) -> Prediction:
        """With an `area`, the model is shown only that."""
        if area and area.shape != image.shape[:2]:
            view = self.segmenter.look(image[area.slices]).placed(image, area)
        else:
            view = self.segmenter.look(image)
        view.embedding.context  # noqa: B018  Made now, so that the first click does not wait.
        hint = RunLengths.of(doubted) if (doubted := view.hint()).any() else None
        proposal, weights = Step.proposed(view.objects()), self.segmenter.fingerprint
        return Prediction(view, proposal, self.version, weights, hint)
