import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from safetensors.torch import load_file as load_tensors
from scipy.ndimage import label

from napari_c2fnet import Box, C2FNetError, Click, Scribble, Segmenter, read_image
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.evaluation.simulated_annotator import click_until
from napari_c2fnet.files import bundled, cache_folder
from napari_c2fnet.images.masks import read_mask
from napari_c2fnet.images.pairing import labelled_images
from napari_c2fnet.inference.engines.onnx_engine import compiled_folder
from napari_c2fnet.network.model import Network
from napari_c2fnet.weights.backbones import backbone_file
from napari_c2fnet.weights.header import BACKBONES, SHIPPED, Architecture, Header


def sample(stem):
    folder = bundled("sample_data")
    return read_image(folder / f"images/{stem}.jpg"), read_mask(folder / f"masks/{stem}.png") > 0


@pytest.fixture(scope="module")
def two_polyps(segmenter):
    image, truth = sample("05-two-polyps")
    return segmenter.look(image), truth


@pytest.fixture(scope="module")
def exact():
    return Segmenter(device="cpu", exact=True)


def test_the_compiled_model_agrees_with_float32(segmenter, exact):
    for stem in ("01-polyp", "07-moth"):
        image, truth = sample(stem)
        fast, slow = segmenter.look(image).propose(), exact.look(image).propose()
        assert dice(fast, slow) > 0.98
        assert dice(fast, truth) > 0.9


def test_a_batch_gives_what_its_images_give_alone(exact, monkeypatch):
    images = [sample("01-polyp")[0], sample("06-healthy-colon")[0], sample("09-frog")[0][:300]]
    monkeypatch.setattr(exact, "quality", "careful")
    alone = [exact.look(image) for image in images]
    monkeypatch.setattr(exact.engine, "batch", 3)
    for one, other in zip(alone, exact.look_at_all(images), strict=True):
        np.testing.assert_allclose(one.probabilities(), other.probabilities(), atol=1e-3)
    assert dice(*(view.correct(view.propose(), [Click(50, 50)]) for view in (one, other))) > 0.999


def test_real_polyps_are_found(segmenter, real_data):
    pairs = labelled_images(real_data / "polyp/kvasir-test")[::8]
    scores = [dice(segmenter.look(read_image(i)).propose(), read_mask(m) > 0) for i, m in pairs]
    assert np.median(scores) > 0.93


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (200, 300, 3)])
@pytest.mark.parametrize("quality", ["fast", "careful"])
def test_a_blank_frame_holds_nothing_and_can_be_clicked(shape, quality):
    view = Segmenter(quality=quality).look(np.zeros(shape, np.uint8))
    assert view.propose().shape == shape[:2]
    assert view.probabilities().max() < 0.5
    assert view.correct(view.propose(), [Click(0, 0)])[0, 0]


@given(
    st.lists(
        st.builds(Click, st.integers(0, 383), st.integers(0, 511), st.booleans()),
        min_size=1,
        max_size=2,
    )
)
def test_a_click_moves_one_region_that_holds_it_to_its_own_side(two_polyps, clicks):
    view, mask = two_polyps[0], two_polyps[0].propose()
    for count, click in enumerate(clicks, 1):
        before, mask = mask, view.correct(mask, clicks[:count])
        changed = before != mask
        assert mask[click.row, click.column] == click.positive
        assert (mask[changed] == click.positive).all()
        changed[click.row, click.column] = True
        assert label(changed, np.ones((3, 3)))[1] == 1


def test_one_click_adds_the_missed_polyp_and_leaves_the_other(two_polyps):
    view, truth = two_polyps
    proposal = view.propose()
    mask = view.correct(proposal, [Click(130, 345)])
    assert dice(mask, truth) > dice(proposal, truth) + 0.05
    np.testing.assert_array_equal(mask[:, :280], proposal[:, :280])


def test_marks_given_all_at_once_are_all_followed(two_polyps):
    view, truth = two_polyps
    parts, count = label(truth)
    clicks = [Click(*np.argwhere(parts == i + 1).mean(0).astype(int)) for i in range(count)]
    assert dice(view.correct(np.zeros_like(truth), clicks), truth) > 0.9


def test_a_later_click_overrules_an_earlier_one_on_the_same_pixel(two_polyps):
    view, _ = two_polyps
    marks = [Click(130, 345), Click(130, 345, positive=False), Click(300, 100)]
    assert not view.correct(view.propose(), marks)[130, 345]


def test_a_box_and_a_scribble_start_an_object_from_nothing(segmenter):
    image, truth = sample("01-polyp")
    view, box, nothing = segmenter.look(image), Box.around(truth), np.zeros_like(truth)
    row, column = np.mean(box.points, 0).astype(int)
    for mark in (box, Scribble(((row, column - 15), (row, column + 15)))):
        assert dice(view.correct(nothing, [mark]), truth) > 0.9


def test_a_click_in_a_box_stays_in_it_and_one_outside_extends_the_object(segmenter):
    image, truth = sample("01-polyp")
    view, whole = segmenter.look(image), Box.around(truth)
    row, column = np.mean(whole.points, 0).astype(int)
    half, nothing = Box(whole.top, whole.left, whole.bottom, column), np.zeros_like(truth)
    marks = [half, Click(row, column - 10)]
    boxed = view.correct(nothing, marks)
    assert boxed.sum() == boxed[half.slices].sum() > 0.3 * truth.sum()
    assert dice(view.correct(boxed, [*marks, Click(row, column + 20)]), truth) > 0.9


def test_clicks_outline_an_object_of_another_kind(segmenter):
    from skimage import data

    coins = data.coins()
    rows, columns = np.indices(coins.shape)
    coin = np.hypot(rows - 186, columns - 347) < 31
    assert click_until(segmenter.look(coins).correct, np.zeros_like(coin), coin, 0.85)[0] <= 4


def test_a_wrong_mask_or_mark_is_named(two_polyps):
    view, truth = two_polyps
    with pytest.raises(C2FNetError, match="the mask is"):
        view.correct(truth.T, [Click(1, 1)])
    with pytest.raises(C2FNetError, match="outside the image"):
        view.correct(truth, [Click(-1, 1)])


@pytest.mark.parametrize("sure", [True, False])
def test_an_outline_is_proposed_only_if_the_presence_head_believes_it(tmp_path, sure):
    network = Network(Header(Architecture(grid=12, presence=True)))
    network.load_state_dict(load_tensors(SHIPPED), strict=False)
    network.presence.score[-1].bias.data.fill_(9 if sure else -9)
    network.save(tmp_path / "a.safetensors")
    segmenter = Segmenter(tmp_path / "a.safetensors", "cpu", "careful", exact=True)
    assert segmenter.look(sample("01-polyp")[0]).propose().any() == sure


def test_bad_weights_and_devices_are_named(tmp_path):
    (tmp_path / "pickle.pt").write_bytes(b"\x80\x04not safetensors")
    tensors, metadata = load_file(SHIPPED), Header.read(SHIPPED).metadata()
    save_file(tensors, tmp_path / "foreign.safetensors")
    save_file(dict(list(tensors.items())[1:]), tmp_path / "short.safetensors", metadata)
    newer = {"c2fnet": json.dumps(json.loads(metadata["c2fnet"]) | {"format": 99})}
    save_file(tensors, tmp_path / "newer.safetensors", newer)
    for name, cause in {
        "pickle.pt": "not a readable",
        "foreign.safetensors": "not a weights file",
        "short.safetensors": "do not fit",
        "newer.safetensors": "newer",
        "absent": "no such file",
    }.items():
        with pytest.raises(C2FNetError, match=f"{name}: .*{cause}"):
            Segmenter(tmp_path / name, exact=True)
    with pytest.raises(C2FNetError, match="not available"):
        Segmenter(device="cuda:99")


def test_a_damaged_compiled_model_is_made_again(segmenter, tmp_path, monkeypatch):
    monkeypatch.setenv("C2FNET_BACKBONES", str(backbone_file(BACKBONES[0]).parent))
    shutil.copytree(cache_folder() / "templates", tmp_path / "templates")
    original = compiled_folder(SHIPPED, segmenter.engine.grid)
    monkeypatch.setenv("C2FNET_CACHE", str(tmp_path))
    shutil.copytree(original, compiled_folder(SHIPPED, segmenter.engine.grid))
    image, _ = sample("01-polyp")
    graph = next(compiled_folder(SHIPPED, segmenter.engine.grid).glob("propose-*.onnx"))
    graph.write_bytes(graph.read_bytes()[:-5000] + bytes(5000))
    again = Segmenter(device="cpu")
    np.testing.assert_array_equal(again.look(image).propose(), segmenter.look(image).propose())
