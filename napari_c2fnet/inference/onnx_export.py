"""Compiles the PyTorch network to the graphs that `OnnxEngine` runs."""

import tempfile
import warnings
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic

from napari_c2fnet.files import fingerprint
from napari_c2fnet.inference.onnx_engine import STAGES, compiled_folder
from napari_c2fnet.network.model import Network
from napari_c2fnet.network.stages import with_examples
from napari_c2fnet.progress import Progress, quietly


def export(weights: str | Path, grid: int, progress: Progress = quietly) -> None:
    """Each graph's name ends in its fingerprint, so that a damaged one is noticed."""
    task = "Preparing the model for this computer"
    progress(task, 0, len(STAGES) + 1)
    network, folder = Network.load(Path(weights)), compiled_folder(Path(weights), grid)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for done, (name, stage, example) in enumerate(with_examples(network, grid), 1):
            progress(task, done, len(STAGES) + 1)
            graph = Path(scratch, f"{name}.onnx")
            names = [f"x{i}" for i in range(len(example))]
            with warnings.catch_warnings(action="ignore"):
                # This exporter takes a quarter of the time of the one built on torch.export.
                torch.onnx.export(stage, example, graph, input_names=names, dynamo=False)
            if name == "encode":
                # Seven-bit weights cannot overflow the 16-bit sums of CPUs without VNNI.
                quantize_dynamic(graph, graph, ["MatMul"], per_channel=True, reduce_range=True)
            graph.replace(folder / f"{name}-{fingerprint(graph)}.onnx")
