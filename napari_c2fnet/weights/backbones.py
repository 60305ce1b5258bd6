"""The pretrained encoders' files: which ones are meant, and where they lie on this computer."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from napari_c2fnet.errors import ModelError
from napari_c2fnet.files import cache_folder, data_folder
from napari_c2fnet.processes import run_in_process
from napari_c2fnet.progress import Progress, no_progress


class Pin(NamedTuple):
    """One exact `model.safetensors` on the Hugging Face hub."""

    revision: str
    sha256: str
    size: int


PINS = {
    "vit_small_patch14_dinov2.lvd142m": Pin(
        "4610ca143709d58a633b6397a74412c2c3842454",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
        88_240_510,
    ),
    "vit_base_patch14_dinov2.lvd142m": Pin(
        "4685c99dabffe5affac90bd99dbffd25801ae58d",
        "55cbb5d887b336d430e649c277b85a1429e724871f9d02ac16203235886d8c7b",
        346_334_872,
    ),
    "resnet50.a1_in1k": Pin(
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        102_469_840,
    ),
    "resnet18.a1_in1k": Pin(
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        46_807_446,
    ),
}
"""By timm's name. An encoder that has no pin is checked against the hash that the hub gives."""


def copied_folder() -> Path:
    """Where a user without a network puts the files."""
    return Path(os.environ.get("C2FNET_BACKBONES") or data_folder() / "backbones")


def backbone_file(name: str, progress: Progress = no_progress) -> Path:
    """The backbone's weights: put in place by hand, downloaded before, or downloaded now."""
    copied = copied_folder() / f"{name}.safetensors"
    downloaded = cache_folder() / "backbones" / copied.name
    if copied.is_file():
        return copied
    if not downloaded.is_file():
        # In a process of its own, Cancel works even while a server does not answer.
        target = "napari_c2fnet.weights.download:download"
        run_in_process(
            target, progress, name=name, pin=PINS.get(name), path=downloaded, copied=copied
        )
    return downloaded


def check_backbone(name: str, path: Path) -> None:
    if sha256(path) != PINS[name].sha256:
        raise ModelError(f"{path}: damaged, or not the weights of {name}; delete it and try again")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
