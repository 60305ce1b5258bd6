"""A step of the paper's recipe against plain eager float32: `python benchmarks/training.py`.

The encoder starts from random weights, so nothing is downloaded. Images are in memory.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from napari_c2fnet.inference.devices import choose_device, device_name
from napari_c2fnet.network.model import Network
from napari_c2fnet.training.augmentation import Example
from napari_c2fnet.training.batches import TrainingData
from napari_c2fnet.training.hardware import half_precision, spare_cores
from napari_c2fnet.training.loop import train
from napari_c2fnet.training.recipes import PRESETS, Recipe
from napari_c2fnet.weights.header import RESNETS, Architecture, Header


def steps(encoder: str, device: str, recipe: Recipe) -> Iterator[object]:
    """Without mixed precision, also without the tuning that `c2fnet train` does."""
    tuned = recipe.mixed_precision
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = tuned
    network = Network(Header(Architecture(RESNETS[encoder])), pretrained=False)
    network.to(device, memory_format=torch.channels_last if tuned else torch.contiguous_format)
    if not tuned:
        network.encoder.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    image = np.random.default_rng(0).integers(256, size=(512, 512, 3), dtype=np.uint8)
    examples = [Example.of(image, np.pad(np.ones((200, 200)), 156))]
    return train(network, TrainingData(examples, workers=spare_cores(torch.device(device))), recipe)


def seconds(running: Iterator[object], count: int) -> float:
    """Of one step, once warm. Each step waits for its loss, so a GPU has finished too."""
    list(islice(running, 2))
    start = time.perf_counter()
    list(islice(running, count))
    return (time.perf_counter() - start) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", choices=RESNETS, default="res2net50d")
    parser.add_argument("--device")
    parser.add_argument("--batch", type=int, help="by default 30, or 4 on a CPU")
    parser.add_argument("--steps", type=int, help="by default 20, or 3 on a CPU")
    parser.add_argument("--compile", action="store_true", help="always done on a CUDA GPU")
    options = parser.parse_args()
    device = choose_device(options.device)
    batch, count = (4, 3) if device == "cpu" else (30, 20)
    batch, count = options.batch or batch, options.steps or count
    paper = replace(PRESETS["paper"].recipe, batch=batch, epochs=np.inf, shapes=((22, 0),))
    recipes = {
        "plain eager float32": replace(paper, mixed_precision=False),
        "`c2fnet train`": paper,
        "`c2fnet train`, with the corrector": replace(paper, shapes=((22, 3),)),
    }
    if options.compile or device.startswith("cuda"):
        recipes["`c2fnet train --compile`"] = replace(paper, compiled=True)
    half = "bfloat16" if half_precision(torch.device(device)) else "no fast bfloat16"
    print(f"{options.encoder}, {batch} images of 352², {device_name(device)} ({half})\n")
    print("| step | ms | speed-up |\n|---|---|---|")
    times = []
    for name, recipe in recipes.items():
        times.append(seconds(steps(options.encoder, device, recipe), count))
        print(f"| {name} | {1000 * times[-1]:,.0f} | {times[0] / times[-1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
