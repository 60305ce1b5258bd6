"""The model, ready to look at images."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path

import numpy as np

from napari_c2fnet.errors import GpuError, ModelError
from napari_c2fnet.files import current_fingerprint
from napari_c2fnet.images.rgb import to_rgb
from napari_c2fnet.inference.devices import choose_device
from napari_c2fnet.inference.engines.base import Engine
from napari_c2fnet.inference.proposing import propose
from napari_c2fnet.inference.tiles import with_tiles
from napari_c2fnet.inference.view import View
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.weights.header import SHIPPED, Header

GRIDS = {"fast": 24, "careful": 24, "best": 32}
"""The encoder's token grid at each quality."""


def known_quality(quality: str) -> str:
    if quality not in GRIDS:
        raise ModelError(f"unknown quality {quality!r}: use {', '.join(GRIDS)}")
    return quality


class Segmenter:
    """Safe to share between threads. Raises `ModelError` if the model cannot be had or run.

    `model` is a weights file; by default the shipped one.
    `device` is "cpu", "cuda", "cuda:N" or "mps"; by default the fastest there is.
    `quality` is "fast" (one pass; the default on a CPU), "careful" (mirrored and cropped passes
    too) or "best" (the same on a finer grid; the default on a GPU).
    `exact` runs plain float32 PyTorch, in place of 8 bits on a CPU or float16 on a GPU.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        device: str | None = None,
        quality: str | None = None,
        *,
        exact: bool = False,
        progress: Progress = no_progress,
    ) -> None:
        self.model = Path(model or SHIPPED)
        try:
            self._start(choose_device(device), quality, exact, progress)
        except GpuError:  # The user has been told why.
            self._start("cpu", quality, exact, progress)
        self.fingerprint = current_fingerprint(self.model)
        """Of its weights file."""

    @property
    def device(self) -> str:
        """Where it runs now. A GPU that fails hands over to the CPU."""
        return self.engine.device

    def quick(self) -> Segmenter:
        """The same model, with one pass for each image."""
        other = copy(self)
        other.quality = "fast"
        return other

    def look(self, image: np.ndarray, tile: int | None = None) -> View:
        """The slow step, once for each image: (rows, columns) or (rows, columns, channels).

        With `tile`, it also looks for small objects in overlapping squares of so many pixels.
        """
        return self.look_at_all([image], tile)[0]

    def look_at_all(self, images: Sequence[np.ndarray], tile: int | None = None) -> list[View]:
        """As `look`, in batches where the device gains by them."""
        images, size = [to_rgb(image) for image in images], self.engine.batch
        batches = (images[start : start + size] for start in range(0, len(images), size))
        proposals = (p for b in batches for p in propose(self.engine, b, self.quality != "fast"))
        return [
            View(image, proposal if tile is None else with_tiles(proposal, image, tile))
            for image, proposal in zip(images, proposals, strict=True)
        ]

    def _start(self, device: str, quality: str | None, exact: bool, progress: Progress) -> None:
        self.quality = known_quality(quality or ("fast" if device == "cpu" else "best"))
        architecture = Header.read(self.model).architecture
        architecture.fetch(progress)
        grid = architecture.grid or GRIDS[self.quality]
        self.engine: Engine
        if exact:
            from napari_c2fnet.inference.engines.torch_engine import TorchEngine
            from napari_c2fnet.network.model import Network

            self.engine = TorchEngine(Network.load(self.model), grid, device)
        elif device == "cpu":
            from napari_c2fnet.inference.engines.onnx_engine import OnnxEngine

            self.engine = OnnxEngine(self.model, grid, progress)
        else:
            from napari_c2fnet.inference.engines.gpu_engine import GpuEngine

            self.engine = GpuEngine(self.model, grid, device, progress)
