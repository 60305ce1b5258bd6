"""A report on this installation, to paste into a bug report. It names no image and no person."""

import os
import platform
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from statistics import median

import psutil
from packaging.requirements import Requirement

from napari_c2fnet.errors import CancelledError
from napari_c2fnet.files import APP, cache_folder, data_folder, is_writable
from napari_c2fnet.inference.devices import about_gpus, device_name
from napari_c2fnet.inference.engines.self_check import (
    TOLERANCE,
    require_alike,
    sample_answers,
    sample_image,
)
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.marks import Click
from napari_c2fnet.notices import Listener, log
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.weights.backbones import copied_folder

FOLDER_VARIABLES = ("C2FNET_BACKBONES", "C2FNET_CACHE", "C2FNET_DATA")
SYSTEM_VARIABLES = ("XDG_CACHE_HOME", "XDG_DATA_HOME", "LOCALAPPDATA")
OPTIONAL = ("PyQt6", "PyQt5", "PySide6", "pydicom", "distributed")
TIMINGS = 5


@dataclass(frozen=True)
class Report:
    text: str
    healthy: bool
    """Whether the model runs, and passes the self-check."""


def examine(device: str | None = None, progress: Progress = no_progress) -> Report:
    """Loads the shipped model, and downloads its encoder if need be. A failure is reported."""
    rows, healthy = [*_system(), *_folders()], True
    log.addHandler(listener := Listener(lambda notice: rows.append(("Warning", notice))))
    try:
        for row in _model(device, progress):
            rows.append(row)
    except CancelledError:
        raise
    except Exception as error:  # A broken installation can fail in any way.
        rows.append(("Failed", f"{type(error).__name__}: {error}"))
        healthy = False
    finally:
        log.removeHandler(listener)
    return Report(_anonymous("\n".join(f"{key + ':':<12}{text}" for key, text in rows)), healthy)


def _system() -> Iterator[tuple[str, str]]:
    yield "Plugin", f"{APP} {metadata.version(APP)}"
    yield "System", f"{platform.platform()}, Python {platform.python_version()}"
    memory = psutil.virtual_memory()
    free = f"{memory.available / 1e9:.1f} of {memory.total / 1e9:.1f} GB of memory free"
    yield "Computer", f"{os.cpu_count()} cores, {free}"
    needed = [r.name for r in map(Requirement, metadata.requires(APP) or ()) if not r.marker]
    found = (next(iter(metadata.distributions(name=name)), None) for name in (*needed, *OPTIONAL))
    yield (
        "Libraries",
        ", ".join(f"{library.name} {library.version}" for library in found if library),
    )


def _folders() -> Iterator[tuple[str, str]]:
    folders = {"Cache": cache_folder(), "Data": data_folder()}
    if copied_folder().exists():  # Otherwise the encoders are in the cache.
        folders["Encoders"] = copied_folder()
    for title, folder in folders.items():
        folder = folder.absolute()
        nearest = next((path for path in (folder, *folder.parents) if path.exists()), folder)
        state = "cannot be written"
        if is_writable(nearest):
            state = f"{shutil.disk_usage(nearest).free / 1e9:.1f} GB free"
        yield title, f"{folder} ({state})"


def _model(device: str | None, progress: Progress) -> Iterator[tuple[str, str]]:
    yield "GPU", about_gpus()
    segmenter = Segmenter(device=device, progress=progress)
    asked = ", as you asked" * (device == segmenter.device)
    yield "Device", f"{device_name(segmenter.device)}{asked}; {segmenter.engine.method}"

    image, proposing, clicking = sample_image(), [], []
    for done in range(TIMINGS):
        progress("Timing the model", done, TIMINGS)
        began = time.perf_counter()
        mask = (view := segmenter.look(image)).propose()
        proposing.append((proposed := time.perf_counter()) - began)
        next(view.answers(mask, [Click(50, 50)]))
        clicking.append(time.perf_counter() - proposed)
    proposal, click = (f"{1000 * median(seconds):.0f} ms" for seconds in (proposing, clicking))
    yield "Speed", f"a proposal at quality {segmenter.quality} takes {proposal}, a click {click}"

    progress("Checking the model", 0, 0)
    plain = Segmenter(device="cpu", quality=segmenter.quality, exact=True)
    off = require_alike(sample_answers(segmenter.engine), sample_answers(plain.engine))
    yield (
        "Self-check",
        f"passed; the answers are within {off:.1%} of float32 on the CPU (limit {TOLERANCE:.0%})",
    )


def _anonymous(text: str) -> str:
    """A path may hold a person's name, so each folder is called by what it is."""
    places = {os.environ.get(name): f"${name}" for name in FOLDER_VARIABLES + SYSTEM_VARIABLES}
    places |= {str(Path(__file__).parents[2]): "<installation>", sys.prefix: "<environment>"}
    places |= {tempfile.gettempdir(): "<temporary>", str(Path.home()): "~"}
    names = {Path(path).absolute(): name for path, name in places.items() if path}
    for path in sorted(names, key=lambda path: -len(path.parts)):
        if path.name:  # Errors quote Windows' paths with each backslash doubled.
            pattern = re.escape(str(path)).replace(r"\\", r"\\+")
            text = re.sub(pattern + r"(?![\w.-])", names[path], text)
    return re.sub(r"https?://(?!huggingface\.co/)[^\s/]+", "<server>", text)
