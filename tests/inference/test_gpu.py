"""The GPU paths on fake devices, and with `pytest -m gpu` on this computer's own."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from fake_gpu import FakeGpu

from napari_c2fnet import Click, Project, Segmenter, import_labels, read_image, read_mask
from napari_c2fnet.errors import ModelError
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.files import bundled
from napari_c2fnet.finetuning import worker
from napari_c2fnet.finetuning.attempt import FinetuneData, LabelledImage
from napari_c2fnet.finetuning.holdout import LabelInfo
from napari_c2fnet.inference.devices import choose_device
from napari_c2fnet.inference.engines.cuda_engine import CudaEngine
from napari_c2fnet.inference.engines.gpu_engine import engines_for
from napari_c2fnet.inference.segmenter import GRIDS
from napari_c2fnet.network.model import Network
from napari_c2fnet.notices import notify
from napari_c2fnet.progress import no_progress
from napari_c2fnet.training.augmentation import Example
from napari_c2fnet.training.batches import TrainingData
from napari_c2fnet.training.hardware import move_to
from napari_c2fnet.training.loop import train
from napari_c2fnet.training.recipes import PRESETS
from napari_c2fnet.weights.header import ENCODERS, SHIPPED, Architecture, Header

STEMS = ("01-polyp", "07-moth", "02-polyp")
IMAGES = [read_image(bundled("sample_data") / f"images/{stem}.jpg") for stem in STEMS]
MASKS = [read_mask(bundled("sample_data") / f"masks/{stem}.png") for stem in STEMS]
EXAMPLES = list(map(Example.of, IMAGES, MASKS, strict=True))
FREE_OF_4_GB = 2_200_000_000
"""The screen, the viewer's model and two processes' CUDA contexts take the rest."""


@pytest.fixture(params=["cuda", "mps", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request, monkeypatch):
    """The name of a device."""
    if request.param == "real":
        if (device := choose_device()) == "cpu":
            pytest.skip("needs a GPU")
        yield device
    else:
        with fake(request.param, monkeypatch):
            yield request.param


@pytest.fixture
def card(monkeypatch):
    with fake("cuda", monkeypatch) as card:
        yield card


def fake(name, monkeypatch):
    """At a small size, because a CPU is slow in float16."""
    monkeypatch.setitem(GRIDS, "best", 10)
    monkeypatch.setattr(CudaEngine, "batch", 3)
    monkeypatch.setattr("napari_c2fnet.inference.engines.cuda_engine.WARM_UPS", 1)
    monkeypatch.setattr(worker, "GPU_SHAPES", ((8, 2),))
    notify.cache_clear()
    return FakeGpu(name).plugged_in()


def work(view):
    proposal = view.propose()
    return proposal, view.correct(np.zeros_like(proposal), [Click(*np.argwhere(proposal).mean(0))])


def test_the_fast_path_passes_its_check_and_gives_the_cpus_masks(gpu, caplog):
    fast, plain = Segmenter(), Segmenter(device="cpu", quality="best", exact=True)
    # Two are a batch that is not full. All are made first: none may overwrite another's features.
    views = [*fast.look_at_all(IMAGES[:2]), fast.look(IMAGES[2][::-1])]
    for view in views:
        for ours, expected in zip(work(view), work(plain.look(view.image)), strict=True):
            assert dice(ours, expected) > 0.97
    assert (fast.device, fast.engine.method) == (gpu, engines_for(gpu)[0].method)
    assert not caplog.messages


def test_a_fine_tune_learns_and_is_judged_on_the_gpu(gpu, samples, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(worker, "RECIPE", replace(worker.RECIPE, steps=2))
    monkeypatch.setattr(worker, "GPU_BATCH", 2)
    monkeypatch.setitem(GRIDS, "fast", 10)
    with Project.open(tmp_path / "study.c2fnet", create=True) as project:
        project.add(sorted(samples.glob("*-polyp.jpg"))[:5])
        import_labels(project, tmp_path / "truth")
        version = worker.finetune(project.path, 1e3, False, None, no_progress)
        tuned = Network.load(project.models.file(version.number)).learned()
    shipped = Network.load(SHIPPED).learned()
    assert any(not x.equal(shipped[key]) for key, x in tuned.items() if key.startswith("encoder"))
    assert version.dice_after > version.dice_before - 0.2
    assert not caplog.messages


@pytest.mark.parametrize(
    ("preset", "encoder"), [("proposals", "dinov2-small"), ("paper", "resnet18")]
)
def test_a_training_step_has_the_loss_that_it_has_on_the_cpu(gpu, preset, encoder):
    recipe = replace(PRESETS[preset].recipe, steps=2, batch=2, shapes=((6, 2),))
    losses = []
    for device in (gpu, "cpu"):
        torch.manual_seed(0)
        architecture = Architecture(ENCODERS[encoder], presence=PRESETS[preset].presence)
        network = Network(Header(architecture), pretrained=False)
        move_to(network, torch.device(device))
        losses.append(
            [
                x
                for _, x in train(
                    network, TrainingData(EXAMPLES), replace(recipe, mixed_precision=False)
                )
            ]
        )
    assert losses[0] == pytest.approx(losses[1], rel=0.05)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_steps_that_are_replayed_as_graphs_learn_what_plain_ones_do(monkeypatch):
    monkeypatch.setattr("napari_c2fnet.network.encoder.VitEncoder.compile_blocks", lambda _: None)
    recipe = replace(PRESETS["default"].recipe, steps=6, batch=3, shapes=((8, 2), (10, 0)))
    losses = []
    for compiled in (False, True):
        torch.manual_seed(0)
        move_to(network := Network(Header(Architecture(presence=True))), torch.device("cuda"))
        steps = train(network, TrainingData(EXAMPLES), replace(recipe, compiled=compiled))
        losses.append([loss for _, loss in steps])
    assert losses[0] == pytest.approx(losses[1], rel=0.1)


def test_a_fine_tune_fits_a_card_of_4_gb():
    recipe = worker.gpu_recipe(FREE_OF_4_GB)
    assert recipe.batch > 1
    for shape in recipe.shapes[1:]:  # The largest grid, and the one with marks.
        with FakeGpu("cuda").plugged_in() as card:
            move_to(network := Network.load(SHIPPED), torch.device("cuda"))
            resting = card.used
            list(
                train(
                    network,
                    TrainingData(EXAMPLES),
                    replace(recipe, shapes=(shape,), steps=1, batch=1),
                )
            )
        assert resting + recipe.batch * (card.peak - resting) < 0.9 * FREE_OF_4_GB


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_fine_tune_reserves_no_more_than_a_real_card_of_4_gb_has_free():
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before, recipe = torch.cuda.memory_reserved(), worker.gpu_recipe(FREE_OF_4_GB)
    move_to(network := Network.load(SHIPPED), torch.device("cuda"))
    list(train(network, TrainingData(EXAMPLES), replace(recipe, steps=12, mixed_precision=False)))
    assert torch.cuda.max_memory_reserved() - before < FREE_OF_4_GB


def overflow(operator, outputs):
    """As some cards do in float16."""
    if "conv" in operator.name() and outputs[0].dtype == torch.float16:
        outputs[0].fill_(torch.nan)


def no_kernels(operator, outputs):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\n…")


def wrong_sums(operator, outputs):
    if "conv" in operator.name():
        outputs[0].mul_(0.7)


def test_a_fast_path_that_differs_gives_way_to_the_plain_one_and_says_so_once(card, caplog):
    card.fault = overflow
    for segmenter in (Segmenter(), Segmenter()):
        assert (segmenter.device, segmenter.engine.method) == ("cuda", "PyTorch in float32")
    assert dice(segmenter.look(IMAGES[0]).propose(), MASKS[0] > 0) > 0.9
    [message] = caplog.messages
    assert "slower way" in message
    assert "not numbers" in message


def test_a_graph_that_does_not_replay_is_caught(card, monkeypatch):
    monkeypatch.setattr("fake_gpu.Graph.replay", lambda graph: None)
    assert Segmenter().engine.method == "PyTorch in float32"


@pytest.mark.parametrize(("fault", "cause"), [(no_kernels, "no kernel"), (wrong_sums, "off by")])
def test_a_card_that_cannot_run_the_model_gives_way_to_the_cpu(card, caplog, fault, cause):
    card.fault = fault
    segmenter = Segmenter()
    assert (segmenter.device, segmenter.quality) == ("cpu", "fast")
    assert dice(segmenter.look(IMAGES[0]).propose(), MASKS[0] > 0) > 0.9
    [message] = caplog.messages
    assert "runs on the CPU" in message
    assert cause in message


def test_training_names_a_card_without_kernels(card):
    card.fault = no_kernels
    with pytest.raises(ModelError, match=r"no kernel image.*--device cpu"):
        move_to(torch.nn.Linear(1, 1), torch.device("cuda"))


def test_a_fine_tune_that_fails_on_the_card_goes_on_on_the_cpu(card, monkeypatch, caplog):
    def no_backward(operator, outputs):
        if "backward" in operator.name():
            raise RuntimeError("CUDA error: an illegal instruction was encountered")

    monkeypatch.setattr(worker, "RECIPE", replace(worker.RECIPE, steps=1, shapes=((6, 0),)))
    labels = [
        LabelledImage(None, LabelInfo("", "", None, 0.8, False, True, False), x) for x in EXAMPLES
    ]
    data, card.fault = FinetuneData(labels, 0, True, {}, []), no_backward
    recipe = replace(worker.gpu_recipe(2**31), seconds=1e3)
    tuned = worker._trained(SHIPPED, labels, data, recipe, "cuda", no_progress).learned()
    assert any(not x.equal(tuned[key]) for key, x in Network.load(SHIPPED).learned().items())
    assert "illegal instruction" in caplog.messages[0]


def test_a_card_that_fills_up_hands_its_batch_and_its_open_image_to_the_cpu(card, caplog):
    segmenter = Segmenter()
    earlier, engine = segmenter.look(IMAGES[2]), segmenter.engine
    pixels, plain = engine.squash(IMAGES[:2]), Segmenter(device="cpu", quality="best")
    plain.quality = "fast"
    card.memory = 0
    logits = engine.fetch(engine.run("propose", *engine.run("encode", pixels))[0])
    for ours, image in zip(logits, IMAGES, strict=False):
        assert dice(ours[0] > 0, plain.look(image).logits > 0) > 0.97
    assert dice(work(earlier)[1], MASKS[2] > 0) > 0.85
    assert segmenter.device == "cpu"
    assert "out of memory" in caplog.messages[0]


def test_the_fake_devices_refuse_what_the_real_ones_do():
    with FakeGpu("mps").plugged_in():
        norm, x = torch.nn.BatchNorm2d(2).to("mps"), torch.ones(1, 2, 3, 3, device="mps")
        with pytest.raises(RuntimeError, match="same device"):
            norm(x.cpu())
        with pytest.raises(TypeError, match="main memory"):
            x.numpy()
        with pytest.raises(TypeError, match="float64"):
            x.double()
        with pytest.raises(NotImplementedError, match="fractional_max_pool2d"):
            torch.nn.functional.fractional_max_pool2d(x, 2, 1)
        with pytest.raises(RuntimeError, match="channels last"):
            norm(x.contiguous(memory_format=torch.channels_last)).sum().backward()
        norm(x).sum().backward()
        with pytest.raises(RuntimeError, match="foreach"):
            torch.nn.utils.clip_grad_norm_(norm.parameters(), 1, foreach=True)
