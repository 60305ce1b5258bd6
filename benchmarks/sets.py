"""The published data sets that the benchmarks run on. `--data` names the folder that holds them."""

import argparse
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from napari_c2fnet import read_image
from napari_c2fnet.images.masks import read_mask
from napari_c2fnet.images.pairing import labelled_images

TESTS = ("polyp/kvasir-test", "polyp/clinicdb-test", "polyp/colondb-part", "camouflage/camo-test")
OBJECT_TESTS = ("camouflage/cod10k-part", "polyp/polypgen-test", "polyp/neopolyp-test", *TESTS)
VALIDATION = {
    "polyp/neopolyp-train": "0.*",
    "polyp/polypgen-train": "stills[18]_.*",
    "polyp/free-train": "free(2|16)_.*",
    "camouflage/train": "COD10K.*[05]",
}
"""The images that the shipped model was not trained on, and that settings are chosen on."""


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    return arguments


def examples(
    folder: Path, every: int = 1, stems: str = ".*"
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Images with their true bool masks."""
    for image, mask in labelled_images(folder)[::every]:
        if re.fullmatch(stems, image.stem):
            yield read_image(image), read_mask(mask) > 0


def spread(folder: Path, most: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """At most so many of the `examples` that hold an object, evenly spaced."""
    pairs = [(image, mask) for image, mask in labelled_images(folder) if read_mask(mask).any()]
    chosen = np.unique(np.linspace(0, len(pairs) - 1, most).round().astype(int))
    return [(read_image(pairs[i][0]), read_mask(pairs[i][1]) > 0) for i in chosen]


def clips(folder: Path, names: str = ".*") -> Iterator[tuple[str, list[tuple[Path, Path]]]]:
    """Each clip's name, and its images with their masks, in order."""
    pairs = sorted(labelled_images(folder), key=lambda pair: pair[0].stem)
    for name, frames in groupby(pairs, lambda pair: re.sub(r"[-_]\d+$", "", pair[0].stem)):
        if re.fullmatch(names, name):
            yield name, list(frames)
