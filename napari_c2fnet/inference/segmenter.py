"""The model, ready to look at images."""

from pathlib import Path

import numpy as np

from napari_c2fnet.inference.devices import choose_device
from napari_c2fnet.inference.engine import Engine
from napari_c2fnet.inference.view import View
from napari_c2fnet.pixels import to_rgb
from napari_c2fnet.pretrained import SHIPPED, Header, backbone_file
from napari_c2fnet.progress import Progress, quietly


class Segmenter:
    def __init__(
        self,
        model: str | Path | None = None,
        device: str | None = None,
        *,
        quality: str | None = None,
        exact: bool = False,
        grid: int = 24,
        progress: Progress = quietly,
    ) -> None:
        self.model = Path(model or SHIPPED)
        self.device = choose_device(device)
        self.grid = grid
        backbone_file(Header.read(self.model).architecture.backbone, progress)
        self.engine: Engine
        if self.device == "cpu" and not exact:
            from napari_c2fnet.inference.onnx_engine import OnnxEngine

            self.engine = OnnxEngine(self.model, grid, progress)
        else:
            from napari_c2fnet.inference.torch_engine import TorchEngine

            self.engine = TorchEngine(self.model, grid, self.device)

    def look(self, image: np.ndarray) -> View:
        return View(self.engine, to_rgb(image))
