"""SAM 2.1-tiny's video predictor, going forward through one clip after another."""

import numpy as np
import torch
import torch.nn.functional as F
from sam import MEAN, SIDE, STD, Sam
from transformers import Sam2VideoInferenceSession, Sam2VideoModel


class SamVideo:
    def __init__(self):
        name = "facebook/sam2.1-hiera-tiny"
        self.model, self.still = Sam2VideoModel.from_pretrained(name).float().eval(), Sam()

    def begin(self):
        self.session, self.at = None, -1

    def see(self, image):
        """The next frame's mask. There is none until a frame has been labelled."""
        self.image, self.at = image, self.at + 1
        if self.session is None:
            return np.zeros(image.shape[:2], bool)
        logits = F.interpolate(self._run(), image.shape[:2], mode="bilinear")
        return logits[0, 0].numpy() > 0

    def corrector(self, mask):
        """Clicks on this frame begin from the tracked mask."""
        view = self.still.look(self.image)
        if mask.any():
            view.last = 20 * _squashed(torch.tensor(mask)[None, None].float(), SIDE // 4) - 10
        return view.correct

    def label(self, mask):
        self.session = self.session or Sam2VideoInferenceSession(dtype=torch.float32)
        given = _squashed(torch.tensor(mask)[None, None].float(), SIDE) >= 0.5
        self.session.add_mask_inputs(self.session.obj_id_to_idx(1), self.at, given.float())
        self.session.obj_with_new_inputs = [1]
        self._run()

    def _run(self):
        pixels = _squashed(torch.tensor(self.image).permute(2, 0, 1)[None] / 255, SIDE)
        logits = self.model(self.session, self.at, (pixels - MEAN) / STD).pred_masks
        self.session.processed_frames[self.at] = None  # 12 MB each, and never read again.
        return logits


def _squashed(pixels, side):
    return F.interpolate(pixels, (side, side), mode="bilinear", antialias=True)
