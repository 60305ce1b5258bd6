"""What training must know about the device that it runs on."""

import os

import psutil
import torch

from napari_c2fnet.errors import ModelError
from napari_c2fnet.inference.devices import REINSTALL
from napari_c2fnet.network.model import Network


def move_to(network: Network, device: torch.device) -> None:
    """Raises `ModelError` for a card that this build of torch has no kernels for."""
    try:
        torch.ones(1, device=device).add_(1)
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        cause = str(error).partition("\n")[0]
        raise ModelError(f"{device}: {cause}. Use --device cpu, or run {REINSTALL}") from error
    network.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels last is faster, but breaks batch norm's backward pass on an Apple GPU."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def half_precision(device: torch.device) -> bool:
    """Whether bfloat16 is faster here. Where it is emulated, it is far slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def spare_cores(device: torch.device) -> int:
    """How many can prepare batches for this process. Only a CUDA card needs that many batches."""
    if device.type != "cuda":
        return 0
    cores = os.process_cpu_count() or 1
    return min(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 16) - 1


def free_memory(gpu: torch.device) -> int:
    """In bytes. Windows and macOS do not fail beyond it, but swap and become very slow."""
    if gpu.type == "cuda":
        return torch.cuda.mem_get_info(gpu.index)[0]
    return min(torch.mps.recommended_max_memory(), psutil.virtual_memory().available)


def is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has an error of its own for it.
    return isinstance(error, MemoryError) or any(
        words in str(error) for words in ("out of memory", "allocate memory", "not enough memory")
    )
