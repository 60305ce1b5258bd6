"""Choosing where the network runs."""

import ctypes
import re
import sys
from pathlib import Path

from napari_c2fnet.errors import ModelError


def choose_device(wanted: str | None = None) -> str:
    """ "cpu", "mps", "cuda" or "cuda:N": the one wanted, or else the fastest there is."""
    wanted = (wanted or "auto").lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise ModelError(f"unknown device {wanted!r}: use cpu, cuda, cuda:N or mps")
    gpus = [] if wanted == "cpu" else _gpus()
    if wanted == "auto":
        return gpus[0] if gpus else "cpu"
    if wanted not in ("cpu", *gpus):
        raise ModelError(f"device {wanted} is not available here")
    return wanted


def device_name(device: str) -> str:
    if device.startswith("cuda"):
        import torch

        return torch.cuda.get_device_name(device)
    return {"cpu": "CPU", "mps": "Apple GPU"}[device]


def _gpus() -> list[str]:
    if not _has_gpu_driver():
        return []  # A laptop without a GPU is spared torch: seconds, and half a gigabyte.
    import torch

    if torch.cuda.is_available():
        return ["cuda", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    return ["mps"] if torch.backends.mps.is_available() else []


def _has_gpu_driver() -> bool:
    if sys.platform == "darwin" or Path("/dev/kfd").exists():  # Apple's, or AMD's.
        return True
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
