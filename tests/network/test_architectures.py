import json
from typing import get_args

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from napari_c2fnet.cli.train import EncoderName
from napari_c2fnet.errors import ModelError
from napari_c2fnet.inference.engines.onnx_engine import OnnxEngine
from napari_c2fnet.inference.engines.onnx_export import export
from napari_c2fnet.inference.engines.torch_engine import TorchEngine
from napari_c2fnet.network import blocks, model
from napari_c2fnet.network.folding import fold_norms
from napari_c2fnet.network.loss import structure_loss
from napari_c2fnet.network.model import Network
from napari_c2fnet.network.proposer import Proposer, VitProposer
from napari_c2fnet.weights.header import ENCODERS, SHIPPED, Architecture, Header

TABLE_III = {  # How many ACFMs, DGCMs, MSCAs, MRBs and RFBs each row has.
    1: (0, 0, 0, 0, 3),
    2: (2, 0, 2, 0, 3),
    3: (0, 2, 4, 0, 3),
    4: (0, 0, 0, 2, 6),
    5: (2, 2, 6, 0, 3),
    6: (2, 2, 0, 0, 3),
    7: (2, 2, 6, 2, 6),
}


def untrained(encoder, ablation=7):
    torch.manual_seed(0)
    return Network(Header(Architecture(ENCODERS[encoder], ablation, 4)), pretrained=False).eval()


@pytest.mark.parametrize("vit", [False, True])
@pytest.mark.parametrize("ablation", TABLE_III)
def test_each_ablation_has_its_modules_and_uses_them_all(ablation, vit):
    proposer = VitProposer(8, ablation) if vit else Proposer([8] * 5, ablation)
    taps = [torch.rand(2, 8, side, side) for side in ([4] * 4 if vit else [16, 16, 8, 4, 2])]
    coarse, final = proposer([torch.rand(2, 3, 64, 64), *taps])
    assert (coarse.shape, final.shape) == ((2, 1, 8, 8), (2, 1, 32, 32))
    kinds = blocks.ACFM, blocks.DGCM, blocks.MSCA, blocks.MRB, blocks.RFB
    counts = tuple(sum(isinstance(m, kind) for m in proposer.modules()) for kind in kinds)
    assert counts == TABLE_III[ablation]
    final.sum().backward()
    assert [name for name, p in proposer.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize("encoder", ["res2net50", "res2net50d", "resnet50"])
def test_the_papers_encoders_give_its_five_levels(encoder):
    network = untrained(encoder)
    with torch.no_grad():
        features = network.encoder(torch.rand(1, 3, 64, 64))
        logits = network.corrector(network.corrector.prepare(features), torch.rand(1, 5, 32, 32))
        assert logits.shape == network.proposer(features)[1].shape == (1, 1, 32, 32)
    levels = [tuple(x.shape[1:3]) for x in features[1:]]
    assert levels == [(64, 16), (256, 16), (512, 8), (1024, 4), (2048, 2)]


def test_the_loss_is_boundary_weighted_cross_entropy_plus_iou():
    torch.manual_seed(0)
    logits, truth = torch.randn(1, 1, 64, 64), F.pad(torch.ones(1, 1, 20, 30), (4, 30, 24, 20))
    weight, p = 1 + 5 * (F.avg_pool2d(truth, 31, 1, 15) - truth).abs(), logits.sigmoid()
    entropy = -(weight * torch.where(truth > 0, p, 1 - p).log()).sum() / weight.sum()
    both = (weight * p * truth).sum()
    iou = (both + 1) / ((weight * (p + truth)).sum() - both + 1)
    torch.testing.assert_close(structure_loss(logits, truth, 31)[0], entropy + 1 - iou)


def test_a_resnets_file_is_whole_and_exact_and_needs_no_download(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "backbone_file", lambda *_: pytest.fail("asked for a backbone"))
    network = untrained("resnet18", 5)
    network.encoder.resnet.bn1.running_var[:2] = torch.tensor([1e6, 1e-9])
    network.encoder.freeze_early_layers(half=False)
    network.save(tmp_path / "a.safetensors")
    loaded = Network.load(tmp_path / "a.safetensors")
    assert loaded.header.architecture == network.header.architecture
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)


def scrambled(network):
    """With norms that do something, as trained ones do."""
    for norm in (m for m in network.modules() if isinstance(m, torch.nn.BatchNorm2d)):
        for values in (norm.running_mean, norm.running_var, norm.weight.data):
            values.uniform_(0.5, 1)
    return network


def test_folding_leaves_no_norm_and_the_same_answers():
    network, image = scrambled(untrained("res2net50d")), torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        before = network.encoder(image)
        proposal = network.propose(before)
        after = fold_norms(network).encoder(image)
        torch.testing.assert_close(after, before, rtol=1e-3, atol=1e-3)
        torch.testing.assert_close(network.propose(after), proposal, rtol=1e-3, atol=1e-3)
    assert not any(isinstance(m, torch.nn.BatchNorm2d) for m in network.modules())


def test_a_second_model_is_compiled_without_exporting_and_answers_as_torch_does(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("C2FNET_CACHE", str(tmp_path))
    header = Header(Architecture(ENCODERS["resnet18"], 5, 4, presence=True))
    torch.manual_seed(0)
    for weights in (tmp_path / "a.safetensors", tmp_path / "b.safetensors"):
        scrambled(Network(header, pretrained=False)).save(weights)
        export(weights, 4)
        monkeypatch.setattr(torch.onnx, "export", lambda *_, **__: pytest.fail("exported again"))
    rng = np.random.default_rng(0)
    image, prompts = rng.integers(256, size=(1, 64, 64, 3), dtype="u1"), rng.random((1, 5, 32, 32))

    def answers(engine):
        features = engine.run("encode", image)
        corrected = engine.run("correct", prompts.astype("f4"), *engine.run("prepare", *features))
        return [engine.fetch(x) for x in (*engine.run("propose", *features), *corrected)]

    compiled = answers(OnnxEngine(weights, 4))
    exact = answers(TorchEngine(Network.load(weights), 4, "cpu"))
    for ours, reference in zip(compiled, exact, strict=True):
        np.testing.assert_allclose(ours, reference, rtol=1e-3, atol=0.01 * np.ptp(reference))


def test_a_header_that_names_only_its_backbone_is_the_whole_network():
    assert Header.read(SHIPPED).architecture == Architecture(ENCODERS["dinov2-small"], 7, None)


@pytest.mark.parametrize(
    "fields", [{"backbone": "other"}, {"ablation": 8}, {"grid": 21}, {"grid": 22.0}, {"grid": 9000}]
)
def test_a_file_cannot_name_an_unknown_architecture(tmp_path, fields):
    metadata = {"c2fnet": json.dumps({"format": 1, "architecture": fields})}
    save_file({}, tmp_path / "odd.safetensors", metadata)
    with pytest.raises(ModelError, match=rf"odd\.safetensors.*{next(iter(fields))}"):
        Header.read(tmp_path / "odd.safetensors")


def test_the_command_offers_every_encoder():
    assert get_args(EncoderName) == tuple(ENCODERS)
