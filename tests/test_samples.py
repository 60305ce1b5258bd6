import runpy

import numpy as np
import pytest

from napari_c2fnet import Click, Project, read_image
from napari_c2fnet.files import bundled
from napari_c2fnet.images.masks import read_mask

SAMPLES = bundled("sample_data")


def sample(name, folder=SAMPLES):
    mask = read_mask(folder / "masks" / f"{name}.png") > 0
    return read_image(folder / "images" / f"{name}.jpg"), mask


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def test_there_are_a_dozen_small_ungrouped_images_with_masks(tmp_path):
    with Project.open(tmp_path / "p.c2fnet", create=True) as project:
        project.add(SAMPLES / "images")
        entries = project.entries()
    assert len(entries) == 12
    for entry in entries:
        assert entry.group == ""
        assert sample(entry.name.removesuffix(".jpg"))[1].shape == entry.shape
    assert sum(file.stat().st_size for file in SAMPLES.rglob("*.*")) < 700_000


@pytest.mark.parametrize("name", ["01-polyp", "03-lizard"])
def test_the_script_draws_the_shipped_files(tmp_path, name):
    runpy.run_path(str(SAMPLES / "make.py"))["save"](name, tmp_path)
    (image, mask), (shipped, shipped_mask) = sample(name, tmp_path), sample(name)
    assert np.abs(image.astype(int) - shipped).mean() < 1
    assert dice(mask, shipped_mask) > 0.995


def test_the_first_proposal_is_good(segmenter):
    image, truth = sample("01-polyp")
    assert dice(segmenter.look(image).propose(), truth) > 0.95


def test_one_click_adds_the_polyp_that_is_missed(segmenter):
    image, truth = sample("05-two-polyps")
    view = segmenter.look(image)
    proposal = view.propose()
    assert truth[130, 345]
    assert not proposal[130, 345]
    assert dice(view.correct(proposal, [Click(row=130, column=345, positive=True)]), truth) > 0.94


def test_the_healthy_colon_has_an_empty_proposal(segmenter):
    image, truth = sample("06-healthy-colon")
    assert not truth.any()
    assert not segmenter.look(image).propose().any()
