"""Training as one of the processes that `torchrun` starts. Alone, all of this does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

from napari_c2fnet.inference.devices import choose_device

TIMEOUT = timedelta(hours=2)
"""How long the others wait while the first process validates and saves."""


@contextmanager
def process_group(wanted: str | None) -> Iterator[torch.device]:
    """Joins the other processes, if there are any, and yields this one's device."""
    device = torch.device(choose_device(wanted))
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield device
        return
    if device.type == "cuda":
        device = torch.device(choose_device(f"cuda:{os.environ['LOCAL_RANK']}"))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=TIMEOUT)
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def rank_and_size() -> tuple[int, int]:
    """This process's number, and how many there are."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def all_gather(value: float, device: torch.device) -> list[float]:
    """The `value` of each process. All must ask at the same point."""
    rank, processes = rank_and_size()
    if processes == 1:
        return [value]
    values = torch.zeros(processes, dtype=torch.float64, device=device)
    values[rank] = value
    distributed.all_reduce(values)
    return values.tolist()
