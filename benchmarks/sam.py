"""SAM 2.1-tiny as annotation tools use it, behind the same two calls as our segmenter."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from platformdirs import user_cache_path
from safetensors.torch import load_file, save_file
from transformers import Sam2Model

if TYPE_CHECKING:
    from napari_c2fnet import Box, Click

SIDE = 1024
MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
STD = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


class Sam:
    def __init__(self) -> None:
        name = "facebook/sam2.1-hiera-tiny"
        self.model = Sam2Model.from_pretrained(name, dtype=torch.float32).eval()

    @torch.inference_mode()
    def encode(self, image: np.ndarray) -> list[torch.Tensor]:
        pixels = torch.tensor(image).permute(2, 0, 1)[None] / 255
        pixels = F.interpolate(pixels, (SIDE, SIDE), mode="bilinear", antialias=True)
        return self.model.get_image_embeddings((pixels - MEAN) / STD)

    def look(self, image: np.ndarray) -> SamView:
        """Embeddings take seconds and never change, so they are kept on disk, 16 MB an image."""
        folder = user_cache_path("napari-c2fnet-benchmarks", ensure_exists=True)
        path = folder / f"{hashlib.sha256(image.tobytes()).hexdigest()}.safetensors"
        if not path.exists():
            save_file({str(i): x.contiguous() for i, x in enumerate(self.encode(image))}, path)
        embeddings = [x for _, x in sorted(load_file(path).items())]
        return SamView(self.model, embeddings, image.shape[:2])


class SamView:
    """The best of three masks on a first click; after that its last logits are fed back."""

    def __init__(
        self, model: Sam2Model, embeddings: list[torch.Tensor], shape: tuple[int, ...]
    ) -> None:
        self.model, self.embeddings, self.shape = model, embeddings, shape
        self.last = None

    def propose(self) -> np.ndarray:
        return np.zeros(self.shape, bool)

    @torch.inference_mode()
    def correct(self, mask: np.ndarray, marks: Sequence[Click | Box]) -> np.ndarray:
        down, across = SIDE / self.shape[0], SIDE / self.shape[1]
        prompts = {}
        if clicks := [m for m in marks if hasattr(m, "row")]:
            points = [[(c.column + 0.5) * across, (c.row + 0.5) * down] for c in clicks]
            prompts["input_points"] = torch.tensor([[points]])
            prompts["input_labels"] = torch.tensor([[[int(c.positive) for c in clicks]]])
        for box in (m for m in marks if hasattr(m, "top")):
            corners = [box.left * across, box.top * down, box.right * across, box.bottom * down]
            prompts["input_boxes"] = torch.tensor([[corners]])
        result = self.model(
            image_embeddings=self.embeddings,
            input_masks=self.last,
            multimask_output=len(marks) == len(clicks) == 1,
            **prompts,
        )
        self.last = result.pred_masks[:, 0, result.iou_scores[0, 0].argmax()][:, None]
        self.last = self.last.clamp(-32, 32)
        return F.interpolate(self.last, self.shape, mode="bilinear")[0, 0].numpy() > 0
