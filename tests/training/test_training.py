from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
import torch

from napari_c2fnet.marks import Box, Click, Scribble, draw_prompts, pixels_of
from napari_c2fnet.network.model import Network
from napari_c2fnet.training.adax import AdaX
from napari_c2fnet.training.augmentation import UNCHANGED, Example, augment
from napari_c2fnet.training.batches import TrainingData, batches
from napari_c2fnet.training.click_simulation import clicked
from napari_c2fnet.training.curves import validate
from napari_c2fnet.training.layouts import cropped_out, pasted_into
from napari_c2fnet.training.limbs import with_limbs
from napari_c2fnet.training.loop import TrainingState, train
from napari_c2fnet.training.mistakes import mistake
from napari_c2fnet.training.mixing import with_patch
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
    steps = islice(train(network, TrainingData(DISCS[:4]), recipe, state=state), 2)
    rates = [state.optimiser.param_groups[0]["lr"] for _ in steps]
    assert rates == pytest.approx([1e-4, 1e-5])


def test_the_papers_batches_are_the_plain_images_at_three_scales():
    recipe = replace(PRESETS["paper"].recipe, batch=1, other_objects=0)
    steps = islice(batches(TrainingData(DISCS[:1]), recipe), 20)
    images = [batch.image[0].numpy() for batch, _ in steps]
    assert {len(image) for image in images} == {256, 352, 448}
    for image in images:
        assert cv2.absdiff(image, cv2.resize(DISCS[0].image, image.shape[:2])).mean() < 0.25


@pytest.mark.filterwarnings("ignore:'pin_memory'", "ignore:This process .* is multi-threaded")
def test_workers_prepare_the_batches_that_the_training_process_would():
    recipe = replace(PRESETS["default"].recipe, batch=3, shapes=((4, 1), (6, 0)))
    alone, helped = (
        [*islice(batches(TrainingData(DISCS, workers=n), recipe, 5), 4)] for n in (0, 1)
    )
    torch.testing.assert_close(alone, helped, rtol=0, atol=0)


def test_the_simulated_click_lands_in_the_thickest_error_and_is_drawn_as_a_real_one():
    mask, target = np.zeros((2, 64, 64), bool)
    target[5:60, 5:8], mask[30:39, 40:49] = True, True  # A long thin error, and a thick one.
    window, earlier = Box(0, 0, 64, 64), Click(33, 43)

    def after(mask, liking=1):
        prompts = torch.from_numpy(draw_prompts(mask, [earlier], window, 64) > 0)[None]
        return clicked(prompts, torch.from_numpy(target)[None, None], liking)[0].numpy()

    expected = draw_prompts(mask, [earlier, Click(34, 44, False)], window, 64)
    np.testing.assert_array_equal(after(mask), expected)
    np.testing.assert_array_equal(after(mask, 0), draw_prompts(mask, [earlier], window, 64))
    np.testing.assert_array_equal(after(target), draw_prompts(target, [earlier], window, 64))


def test_simulated_marks_are_true_and_strokes_keep_to_the_error():
    rng, strokes = np.random.default_rng(0), 0
    sample = augment(DISCS[0], 12, UNCHANGED, rng)
    for wrong in (mistake(sample, 0, rng) for _ in range(300)):
        for mark in (mark for mark in wrong.marks if not isinstance(mark, Box)):
            assert (wrong.target[pixels_of(mark, (96, 96))] == mark.positive).mean() > 0.7
            strokes += isinstance(mark, Scribble) and len(mark.points) > 3
    assert strokes > 3


def test_what_is_pasted_or_drawn_in_is_in_the_mask_too():
    rng, grown = np.random.default_rng(0), []
    for new in (with_patch(DISCS[0], DISCS[1], rng) for _ in range(12)):
        red, mask = new.image[..., 0] > 125, new.mask > 127
        assert (red ^ mask).sum() < 0.05 * mask.sum()
        grown.append(mask.sum() > 1.01 * (DISCS[0].mask > 127).sum())
    assert set(grown) == {True, False}
    legged = with_limbs(DISCS[0], rng)
    limbs = (legged.mask > 250) & (DISCS[0].mask == 0)
    assert legged.clicks_only
    assert np.median(legged.image[limbs, 0]) > 150


def test_training_learns_to_find_what_it_has_not_seen():
    network = untrained(5)
    before = validate(network, DISCS[8:]).dice
    recipe = replace(PAPER, steps=25, shapes=((4, 0),), encoder_rate=1e-3, proposer_rate=1e-3)
    assert len(list(train(network, TrainingData(DISCS[:8]), recipe))) == 25
    assert before < 0.4 < 0.7 < validate(network, DISCS[8:]).dice


def test_the_corrector_learns_without_touching_the_papers_network():
    alone, together = untrained(), untrained()
    list(train(alone, TrainingData(DISCS), replace(PAPER, shapes=((4, 0),))))
    list(train(together, TrainingData(DISCS), PAPER))
    a, b = alone.state_dict(), together.state_dict()
    assert {key.split(".")[0] for key in a if not a[key].equal(b[key])} == {"corrector"}


def test_a_fine_tune_moves_a_resnet_gently_and_keeps_its_norms(tmp_path):
    untrained().save(tmp_path / "a.safetensors")
    network = Network.load(tmp_path / "a.safetensors")
    network.encoder.freeze_early_layers(half=False)
    before = {key: x.clone() for key, x in network.encoder.state_dict().items()}
    recipe = Recipe(steps=2, batch=2, shapes=((4, 1),), encoder_rate=6e-4, fixed_norms=True)
    list(train(network, TrainingData(DISCS), recipe))
    moved = {k: (x - before[k]).abs().max() for k, x in network.encoder.state_dict().items()}
    assert 0 < max(moved.values()) < 6e-5
    assert not any(moved[key] for key in moved if "running" in key or "layer2" in key)


def test_with_a_presence_head_empty_images_teach_the_proposer_nothing():
    network = Network(Header(Architecture(ENCODERS["resnet18"], 5, 4, True)), pretrained=False)
    blank = Example(DISCS[0].image, 0 * DISCS[0].mask)
    list(
        train(
            network,
            TrainingData([blank]),
            replace(PAPER, steps=12, shapes=((4, 0),), presence_rate=0.01),
        )
    )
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
    targets = [mistake(sample, 1, rng).target for _ in range(20)]
    assert {(x[35, 95], x[95, 25]) for x in targets} >= {(True, False), (True, True)}
    assert other_region(augment(Example.of(image * 0, mask), 16, UNCHANGED, rng), rng) is None
