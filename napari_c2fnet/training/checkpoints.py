"""A run's exact state in one safetensors file: float32 weights, moments, and JSON."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save_file

from napari_c2fnet.errors import ModelError
from napari_c2fnet.files import atomic_write
from napari_c2fnet.network.model import Network
from napari_c2fnet.training.loop import TrainingState


def save_checkpoint(
    path: Path, network: Network, state: TrainingState, settings: dict[str, Any], history: list[Any]
) -> None:
    tensors = network.learned()
    for name, weight in network.named_parameters():
        moments = state.optimiser.state.get(weight, {})
        tensors |= {f"{name}/{key}": x for key, x in moments.items()}
    notes = {"step": state.step, "seconds": state.seconds, "settings": settings, "history": history}
    with atomic_write(path) as partial:
        tensors = {key: x.contiguous().cpu() for key, x in tensors.items()}
        save_file(tensors, partial, {"checkpoint": json.dumps(notes)})


def load_checkpoint(
    path: Path, network: Network, state: TrainingState, settings: dict[str, Any]
) -> list[Any]:
    """Restores `network` and `state`, and returns the history. `settings` must be as saved."""
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {})["checkpoint"])
        # Read, not mapped: Windows could not replace the file while its tensors are in use.
        tensors = load(path.read_bytes())
    except (KeyError, OSError, SafetensorError, ValueError) as error:
        raise ModelError(f"{path}: not a readable checkpoint ({error})") from error
    now = json.loads(json.dumps(settings))
    if changed := [key for key in now if now[key] != notes["settings"].get(key)]:
        raise ModelError(f"{path}: cannot resume, as these have changed: {', '.join(changed)}")
    network.load_state_dict({key: tensors.pop(key) for key in network.learned()}, strict=False)
    weights, fused = dict(network.named_parameters()), state.optimiser.defaults.get("fused")
    for key, x in tensors.items():
        name, moment = key.split("/")
        weight = weights[name]
        if moment != "step":  # Fused optimisers need it laid out in memory as its weight is.
            x = torch.empty_like(weight).copy_(x)
        state.optimiser.state[weight][moment] = x.to(weight.device) if fused else x
    state.step, state.seconds = notes["step"], notes["seconds"]
    return notes["history"]
