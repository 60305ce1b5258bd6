"""The CPU's runtime: ONNX Runtime, on graphs compiled once for each model and grid."""

import shutil
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnxruntime

from napari_c2fnet.errors import ModelError
from napari_c2fnet.files import cache_folder, fingerprint
from napari_c2fnet.inference.engines.base import Engine, Tensors
from napari_c2fnet.processes import run_in_process
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.weights.backbones import sha256

onnxruntime.disable_telemetry_events()  # Its Windows build ignores the environment's switch.

STAGES = ("encode", "propose", "prepare", "correct")
KEPT = 8
"""Compiled models that stay in the cache, about 40 MB each."""
RECIPE = 2
"""Raise it when the same weights would compile to other graphs."""


def compiled_folder(weights: Path, grid: int) -> Path:
    name = f"{fingerprint(weights)}-{grid}-{RECIPE}-{version('onnxruntime')}"
    return cache_folder() / "compiled" / name


def whole_graph(folder: Path, stage: str) -> Path | None:
    """A stage's graph, unless it is missing or damaged: its name ends in its hash."""
    return next((g for g in folder.glob(f"{stage}-*.onnx") if g.stem.endswith(sha256(g))), None)


class OnnxEngine(Engine):
    method = "ONNX Runtime in 8 bits"

    def __init__(self, weights: Path, grid: int, progress: Progress = no_progress) -> None:
        self.grid, folder = grid, compiled_folder(weights, grid)
        try:
            self._sessions = _sessions(folder)
        except ModelError:
            # Exporting needs torch and holds the interpreter for seconds, so it is done apart.
            target = "napari_c2fnet.inference.engines.onnx_export:export"
            run_in_process(target, progress, weights=weights, grid=grid)
            self._sessions = _sessions(folder)
        with suppress(OSError):  # Another process may be tidying too.
            folder.touch()
            for stale in sorted(folder.parent.iterdir(), key=lambda p: p.stat().st_mtime)[:-KEPT]:
                shutil.rmtree(stale)

    def run(self, stage: str, *inputs: Any) -> Tensors:
        session = self._sessions[stage]
        # The exporter drops inputs that a stage does not use, so they are named by position.
        return session.run(None, {i.name: inputs[int(i.name[1:])] for i in session.get_inputs()})


def _sessions(folder: Path) -> dict[str, Any]:
    options = onnxruntime.SessionOptions()
    # Idle threads would spin, and take the cores from the next stage and from the viewer.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 3
    sessions = {}
    for stage in STAGES:
        if not (graph := whole_graph(folder, stage)):
            raise ModelError(f"{folder}: the compiled model is missing or damaged")
        sessions[stage] = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return sessions
