"""Choosing where the network runs."""

import ctypes
import platform
import re
import sys
from pathlib import Path

from napari_c2fnet.errors import ModelError

REINSTALL = (
    "pip install uv, and then: uv pip install --reinstall torch torchvision --torch-backend auto"
)
"""uv picks the build of torch that suits the driver."""


def choose_device(wanted: str | None = None) -> str:
    """ "cpu", "mps", "cuda" or "cuda:N": the one wanted, or else the fastest there is."""
    wanted = (wanted or "auto").lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise ModelError(f"unknown device {wanted!r}: use cpu, cuda, cuda:N or mps")
    gpus = [] if wanted == "cpu" else _gpus()
    if wanted == "auto":
        return gpus[0] if gpus else "cpu"
    if wanted not in ("cpu", *gpus):
        raise ModelError(f"device {wanted} is not available here. {about_gpus()}")
    return wanted


def device_name(device: str) -> str:
    if device.startswith("cuda"):
        import torch

        return torch.cuda.get_device_name(device)
    return {"cpu": "CPU", "mps": "Apple GPU"}[device]


def about_gpus() -> str:
    """Which GPUs there are, or why there is none and what would fix that."""
    if not (maker := _gpu_driver()):
        return "No GPU driver was found."
    import torch

    if gpus := _gpus():
        return f"Found {', '.join(f'{gpu} ({device_name(gpu)})' for gpu in gpus[1:] or gpus)}."
    if maker == "Apple":
        return (
            f"torch finds no Apple GPU. It needs an Apple chip, a recent macOS and an arm64 "
            f"Python; this Python is {platform.machine()}."
        )
    build = torch.version.cuda if maker == "NVIDIA" else torch.version.hip
    if build is None:
        return f"There is an {maker} driver, but this torch was built without it. Run {REINSTALL}"
    return (
        f"There is an {maker} driver, but torch (built for version {build}) finds no card. "
        f"If there is one, update the driver, or run {REINSTALL}"
    )


def _gpus() -> list[str]:
    if not _gpu_driver():
        return []  # A laptop without a GPU is spared torch: seconds, and half a gigabyte.
    import torch

    if torch.cuda.is_available():
        return ["cuda", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    return ["mps"] if torch.backends.mps.is_available() else []


def _gpu_driver() -> str:
    """Its maker; empty if there is none."""
    if sys.platform == "darwin":
        return "Apple"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "AMD" if Path("/dev/kfd").exists() else ""
    return "NVIDIA"
