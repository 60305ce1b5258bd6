"""Compiles the PyTorch network to the graphs that `OnnxEngine` runs.

Exporting a graph takes ten seconds, and every fine-tune of a model has the same graph. So each
graph is exported once, without its weights, as a template that later models fill in.
"""

import hashlib
import logging
import tempfile
import warnings
from pathlib import Path

import onnx
import timm
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from napari_c2fnet.files import atomic_write, cache_folder
from napari_c2fnet.inference.engines.onnx_engine import RECIPE, STAGES, compiled_folder, whole_graph
from napari_c2fnet.network.folding import fold_norms
from napari_c2fnet.network.model import Network
from napari_c2fnet.network.stages import Stage, with_examples
from napari_c2fnet.progress import Progress, no_progress


def export(weights: str | Path, grid: int, progress: Progress = no_progress) -> None:
    task = "Preparing the model for this computer"
    progress(task, 0, len(STAGES) + 1)
    network, folder = fold_norms(Network.load(Path(weights))), compiled_folder(Path(weights), grid)
    kind = repr((network.header.architecture, grid, RECIPE, timm.__version__))
    templates = cache_folder() / "templates" / hashlib.sha256(kind.encode()).hexdigest()[:16]
    for done, (name, stage, example) in enumerate(with_examples(network, grid), 1):
        progress(task, done, len(STAGES) + 1)
        if name == "encode":
            _transpose_linears(stage)
        if not (template := whole_graph(templates, name)):
            template = _save(_template(stage, example), templates, name)
        graph, tensors = onnx.load(template), stage.state_dict()
        for slot in graph.graph.initializer:
            if slot.name in tensors:
                slot.CopyFrom(onnx.numpy_helper.from_array(tensors[slot.name].numpy(), slot.name))
        _save(_quantised(graph) if name == "encode" else graph, folder, name)


class Product(nn.Module):
    """A linear layer whose weight needs no transposing: only those can be quantised."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(linear.weight.T.contiguous()), linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


def _transpose_linears(stage: Stage) -> None:
    for name, module in list(stage.named_modules()):
        if isinstance(module, nn.Linear):
            stage.set_submodule(name, Product(module).eval())


def _template(stage: Stage, example: tuple[Tensor, ...]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    names = [f"x{i}" for i in range(len(example))]
    with warnings.catch_warnings(action="ignore"):
        # Optimising would work these weights into the graph. ONNX Runtime optimises as it loads.
        program = torch.onnx.export(
            stage, example, input_names=names, dynamo=True, optimize=False, verbose=False
        )
    assert program is not None
    graph, tensors = program.model_proto, stage.state_dict()
    for slot in graph.graph.initializer:
        if slot.name in tensors:
            slot.ClearField("raw_data")
    for node in graph.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with this computer's paths.
    return graph


def _quantised(graph: onnx.ModelProto) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "graph.onnx")
        # Seven-bit weights cannot overflow the 16-bit sums of CPUs without VNNI.
        quantize_dynamic(graph, path, ["MatMul"], per_channel=True, reduce_range=True)
        return onnx.load(path)


def _save(graph: onnx.ModelProto, folder: Path, stage: str) -> Path:
    content = graph.SerializeToString()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stage}-{hashlib.sha256(content).hexdigest()}.onnx"
    with atomic_write(path) as partial:
        partial.write_bytes(content)
    return path
