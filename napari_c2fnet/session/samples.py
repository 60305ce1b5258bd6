"""Where the synthetic samples and their project lie."""

from pathlib import Path

from napari_c2fnet.files import bundled, data_folder

SAMPLES = bundled("sample_data") / "images"


def samples_project() -> Path:
    return data_folder() / "samples.c2fnet"
