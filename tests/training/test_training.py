from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
import torch

from napari_c2fnet.network.model import Network
from napari_c2fnet.training.adax import AdaX
from napari_c2fnet.training.augmentation import UNCHANGED, Example, augment
from napari_c2fnet.training.batches import batches
from napari_c2fnet.training.click_simulation import ClickSequence
from napari_c2fnet.training.curves import validate
from napari_c2fnet.training.layouts import cropped_out, pasted_into
from napari_c2fnet.training.loop import TrainingState, train
from napari_c2fnet.training.recipes import PRESETS, Recipe
from napari_c2fnet.training.unlabelled_regions import other_region
from napari_c2fnet.weights.header import ENCODERS, Architecture, Header

PAPER = replace(PRESETS["paper"].recipe, batch=2, steps=2, shapes=((4, 1),))


def disc(seed):
    centre = np.random.default_rng(seed).integers(30, 98, 2).tolist()
    mask = cv2.circle(np.zeros((128, 128), np.uint8), centre, 28, 1, -1)
    return Example.of(np.uint8([[30, 90, 40], [220, 60, 60]])[mask], mask)


DISCS = [disc(seed) for seed in range(12)]


def untrained(ablation=7):
    torch.manual_seed(0)
    return Network(Header(Architecture(ENCODERS["resnet18"], ablation, 4)), pretrained=False)


def test_adax_follows_its_published_formula():
    gradients = np.random.default_rng(0).normal(size=(200, 5)) * np.geomspace(1, 0.01, 200)[:, None]
    expected, mean, square = np.ones(5), 0, 0
    weight = torch.ones(5, dtype=torch.float64, requires_grad=True)
    optimiser = AdaX([weight], lr=0.01, weight_decay=0.05)
    for t, g in enumerate(gradients, 1):
        mean, square = 0.9 * mean + 0.1 * g, 1.0001 * square + 1e-4 * g**2
        expected = expected * (1 - 0.01 * 0.05) - 0.01 * mean / np.sqrt(square / (1.0001**t - 1))
        weight.grad = torch.from_numpy(g)
        optimiser.step()
    np.testing.assert_allclose(weight.detach(), expected, rtol=1e-8)


def test_the_papers_rate_falls_tenfold_after_thirty_epochs():
    network, recipe = untrained(1), replace(PAPER, steps=100, shapes=((4, 0),))
    state = TrainingState.start(network, recipe)
    state.step = 59  # Of two steps an epoch.
    steps = islice(train(network, DISCS[:4], recipe, state=state), 2)
    rates = [state.optimiser.param_groups[0]["lr"] for _ in steps]
    assert rates == pytest.approx([1e-4, 1e-5])


def test_the_papers_batches_are_the_plain_images_at_three_scales():
    recipe = replace(PRESETS["paper"].recipe, batch=1, other_objects=0)
    samples = [batch.samples[0] for batch in islice(batches(DISCS[:1], recipe, None), 20)]
    assert {sample.image.shape[-1] for sample in samples} == {256, 352, 448}
    for sample in samples:
        plain = cv2.resize(DISCS[0].image, sample.image.shape[1:]) / 255
        assert np.abs(sample.image.permute(1, 2, 0).numpy() - plain).mean() < 1e-3


def test_training_learns_to_find_what_it_has_not_seen():
    network = untrained(5)
    before = validate(network, DISCS[8:]).dice
    recipe = replace(PAPER, steps=25, shapes=((4, 0),), encoder_rate=1e-3, proposer_rate=1e-3)
    assert len(list(train(network, DISCS[:8], recipe))) == 25
    assert before < 0.4 < 0.7 < validate(network, DISCS[8:]).dice


def test_the_corrector_learns_without_touching_the_papers_network():
    alone, together = untrained(), untrained()
    list(train(alone, DISCS, replace(PAPER, shapes=((4, 0),))))
    list(train(together, DISCS, PAPER))
    a, b = alone.state_dict(), together.state_dict()
    assert {key.split(".")[0] for key in a if not a[key].equal(b[key])} == {"corrector"}


def test_a_fine_tune_moves_a_resnet_gently_and_keeps_its_norms(tmp_path):
    untrained().save(tmp_path / "a.safetensors")
    network = Network.load(tmp_path / "a.safetensors")
    network.encoder.freeze_early_layers(half=False)
    before = {key: x.clone() for key, x in network.encoder.state_dict().items()}
    recipe = Recipe(steps=2, batch=2, shapes=((4, 1),), encoder_rate=6e-4, fixed_norms=True)
    list(train(network, DISCS, recipe))
    moved = {k: (x - before[k]).abs().max() for k, x in network.encoder.state_dict().items()}
    assert 0 < max(moved.values()) < 6e-5
    assert not any(moved[key] for key in moved if "running" in key or "layer2" in key)


def test_with_a_presence_head_empty_images_teach_the_proposer_nothing():
    network = Network(Header(Architecture(ENCODERS["resnet18"], 5, 4, True)), pretrained=False)
    blank = Example(DISCS[0].image, 0 * DISCS[0].mask)
    list(train(network, [blank], replace(PAPER, steps=12, shapes=((4, 0),), presence_rate=0.01)))
    assert not any(p.grad.any() for p in network.proposer.parameters())
    assert validate(network, [blank]).false_alarms == 0


def test_a_picture_moves_between_layouts_with_its_mask():
    frame = np.zeros((128, 128, 3), np.uint8)
    frame[:, 48:], frame[80:, :48] = (180, 90, 70), (45, 185, 150)  # Tissue, and a green panel.
    host = Example.of(frame, frame[..., 0] * 0)
    assert np.median(cropped_out(host).image[:, 5:], (0, 1)).tolist() == [180, 90, 70]
    assert cropped_out(host).image[:, 5:, 0].min() > 170
    pasted = pasted_into(host, DISCS[0])
    np.testing.assert_array_equal(pasted.image[:, :185], host.image[:, :185])
    disc, mask = pasted.image[..., 0] > 200, pasted.mask > 127
    assert (disc & mask).sum() > 0.9 * (disc | mask).sum() > 1000


def test_other_regions_follow_edges_and_become_the_correctors_targets():
    image, mask = np.full((128, 128, 3), 90, np.uint8), np.zeros((128, 128), bool)
    image[10:60, 70:120], mask[80:110, 10:40] = (200, 200, 20), True
    rng = np.random.default_rng(0)
    sample = augment(Example.of(image, mask), 16, UNCHANGED, rng)
    other, square = other_region(sample, rng), image[..., 0] == 200
    assert (other & square).sum() / (other | square).sum() > 0.8
    targets = {ClickSequence.with_other(mask, other, mask, rng).target.tobytes() for _ in range(30)}
    assert targets == {x.tobytes() for x in (other, mask | other, mask & ~other)}
    assert other_region(augment(Example.of(image * 0, mask), 16, UNCHANGED, rng), rng) is None
