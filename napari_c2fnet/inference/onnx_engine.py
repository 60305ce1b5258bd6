"""The CPU's runtime: ONNX Runtime, on graphs compiled once for each model and grid."""

import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from filelock import FileLock

from napari_c2fnet.errors import ModelError
from napari_c2fnet.files import cache_folder, fingerprint
from napari_c2fnet.inference.engine import Tensors
from napari_c2fnet.progress import Progress, quietly

STAGES = ("encode", "propose", "prepare", "correct")
KEPT = 8
"""Compiled models that stay in the cache, about 45 MB each."""
RECIPE = 1
"""Raise it when the same weights would compile to other graphs."""


def compiled_folder(weights: Path, grid: int) -> Path:
    name = f"{fingerprint(weights)}-{grid}-{RECIPE}-{version('onnxruntime')}"
    return cache_folder() / "compiled" / name


class OnnxEngine:
    batch = 1

    def __init__(self, weights: Path, grid: int, progress: Progress = quietly) -> None:
        folder = compiled_folder(weights, grid)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / "compiling.lock"):
            try:
                self._sessions = _sessions(folder)
            except Exception:  # Absent or damaged; ONNX Runtime's errors share no other base.
                _compile(weights, grid, folder, progress)
                self._sessions = _sessions(folder)
            folder.touch()
            by_age = sorted(folder.parent.glob("*/"), key=lambda path: path.stat().st_mtime)
            for stale in by_age[:-KEPT]:
                shutil.rmtree(stale, ignore_errors=True)

    def run(self, stage: str, *inputs: Any) -> Tensors:
        session = self._sessions[stage]
        # The exporter drops inputs that a stage does not use, so they are named by position.
        return session.run(None, {i.name: inputs[int(i.name[1:])] for i in session.get_inputs()})

    def fetch(self, tensor: Any) -> np.ndarray:
        return tensor


def _sessions(folder: Path) -> dict[str, Any]:
    options = onnxruntime.SessionOptions()
    # Idle threads would spin, and take the cores from the next stage and from the viewer.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 4
    sessions = {}
    for stage in STAGES:
        [graph] = folder.glob(f"{stage}-*.onnx")
        if graph.stem != f"{stage}-{fingerprint(graph)}":
            raise ModelError(f"{graph}: damaged")
        sessions[stage] = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return sessions


def _compile(weights: Path, grid: int, folder: Path, progress: Progress) -> None:
    """In a process of its own: tracing holds the interpreter for seconds, and needs torch."""
    module = "napari_c2fnet.inference.onnx_export"
    command = [sys.executable, "-P", "-m", module, str(weights), str(grid), str(folder)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as process:
        try:
            errors = None
            while errors is None:
                progress("Preparing the model for this computer (once)", 0, 0)
                with suppress(subprocess.TimeoutExpired):
                    errors = process.communicate(timeout=0.2)[1]
        finally:
            process.kill()
    if process.returncode:
        raise ModelError((errors.strip() or f"{weights}: could not be prepared").splitlines()[-1])
