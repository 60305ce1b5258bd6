"""Compiles the PyTorch network to the graphs that `OnnxEngine` runs."""

import logging
import shutil
import sys
import warnings
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic

from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.files import fingerprint
from napari_c2fnet.network.model import Network
from napari_c2fnet.network.stages import with_examples


def export(weights: Path, grid: int, folder: Path) -> None:
    """Each graph's name ends in its fingerprint, so a half-written or damaged one is noticed."""
    network = Network.load(weights)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, stage, example in with_examples(network, grid):
        graph = folder / f"{name}.onnx"
        names = [f"x{i}" for i in range(len(example))]
        with warnings.catch_warnings(action="ignore"):
            # The tracing exporter takes a quarter of the time of the one built on torch.export.
            torch.onnx.export(stage, example, graph, input_names=names, dynamo=False)
        if name == "encode":
            # Seven-bit weights cannot overflow the 16-bit sums of CPUs without VNNI.
            quantize_dynamic(graph, graph, ["MatMul"], per_channel=True, reduce_range=True)
        graph.rename(folder / f"{name}-{fingerprint(graph)}.onnx")


if __name__ == "__main__":
    logging.disable()
    try:
        export(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
    except C2FNetError as error:
        sys.exit(str(error))
