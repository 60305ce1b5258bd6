"""`c2fnet train` on a ResNet-18 at 64 pixels. As a script, this is the command at that size."""

import csv
import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from napari_c2fnet import Project
from napari_c2fnet.cli import main
from napari_c2fnet.errors import CancelledError
from napari_c2fnet.evaluation.dataset import Dataset
from napari_c2fnet.files import fingerprint
from napari_c2fnet.training.corpus import read_corpus
from napari_c2fnet.training.recipes import PRESETS
from napari_c2fnet.training.runs import Plan, from_preset, run
from napari_c2fnet.weights.header import ENCODERS, Architecture, Header


def small(name, **changes):
    recipe = replace(PRESETS[name].recipe, batch=2, shapes=((4, 1), (4, 2)), **changes)
    preset = PRESETS[name]
    return replace(preset, encoder=preset.encoder and "resnet18", grid=4, recipe=recipe)


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones")
    torch.manual_seed(0)
    weights = timm.create_model("resnet18", zero_init_last=False).state_dict()
    save_file(weights, folder / f"{ENCODERS['resnet18']}.safetensors")
    return folder


@pytest.fixture(autouse=True)
def small_presets(monkeypatch, backbones):
    monkeypatch.setenv("C2FNET_BACKBONES", str(backbones))
    for name in PRESETS:
        monkeypatch.setitem(PRESETS, name, small(name))


@pytest.fixture
def data(tmp_path):
    """Four videos of two frames."""
    rng, folder = np.random.default_rng(0), tmp_path / "data"
    for name in (f"case{case}_{frame}.png" for case in range(4) for frame in range(2)):
        image = rng.integers(256, size=(48, 64, 3), dtype=np.uint8)
        mask = np.pad(np.full((20, 30), 255, np.uint8), ((8, 20), (4, 30)))
        for kind, pixels in (("images", image), ("masks", mask)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / kind / name)
    return folder


def command(*arguments):
    with pytest.raises(SystemExit) as end:
        main(["train", *map(str, arguments)])
    return end.value.code


def test_a_run_leaves_weights_and_curves_and_reports_the_bad_files(data, tmp_path, capsys):
    (data / "images" / "case0_0.png").write_bytes(b"cut short")
    Image.new("L", (64, 40)).save(data / "masks" / "case1_0.png")
    out = tmp_path / "out"
    options = "--preset paper --ablation 5 --epochs 1 --every 1 --validation 0.3 --terms Ours"
    assert command(data, "--out", out, *options.split()) == 1
    problems = capsys.readouterr().err.splitlines()
    assert ["case0_0" in problems[0], "case1_0" in problems[1], len(problems)] == [True, True, 2]
    architecture = Architecture(ENCODERS["resnet18"], 5, 4)
    for file in (out / "model.safetensors", out / "best.safetensors"):
        assert Header.read(file) == Header(architecture, "Ours", fingerprint(file))
    rows = list(csv.DictReader((out / "history.csv").read_text().splitlines()))
    assert [row["images"] for row in rows] == ["2", "4"]
    assert len(json.loads((out / "run.json").read_text())["held out"]) == 2
    with Image.open(out / "curves.png") as curves:
        assert curves.width > curves.height

    assert "holds a run already" in command(data, "--out", out, *options.split())
    assert "changed: seed" in command(data, "--out", out, *options.split(), "--resume", "--seed", 1)
    assert "no checkpoint" in command(data, "--out", tmp_path / "new", "--resume")


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(data, tmp_path, preset):
    architecture, recipe = from_preset(preset, ablation=1, steps=3)
    plan = Plan(Header(architecture), recipe, validation=0, every=2)

    def interrupt(task, done, total):
        if (tmp_path / "broken" / "checkpoint.safetensors").exists():
            raise CancelledError

    whole = run([data], tmp_path / "whole", plan, device="cpu")
    with pytest.raises(CancelledError):
        run([data], tmp_path / "broken", plan, device="cpu", progress=interrupt)
    resumed = run([data], tmp_path / "broken", plan, device="cpu", resume=True)
    assert [p.loss for p in resumed.history] == [p.loss for p in whole.history]
    a, b = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "broken"))
    torch.testing.assert_close(a, b, rtol=0, atol=0)


def test_training_goes_on_from_weights_with_a_presence_head_and_then_on_clicks(data, tmp_path):
    empty = shutil.copytree(data, tmp_path / "empty")
    for file in empty.glob("masks/*"):
        Image.new("L", (64, 48)).save(file)
    a, b, c = (tmp_path / name / "model.safetensors" for name in "abc")
    assert command(data, "--out", a.parent, "--steps", 1, "--terms", "Ours.") == 0
    options = [data, empty, "--steps", 2, "--hold-out", "case0_*", "--hold-out", "empty/case1_0.*"]
    assert command(*options, "--from", a, "--out", b.parent, "--share", 3, "--share", 1) == 0
    assert command(*options, "--from", b, "--out", c.parent, "--preset", "clicks") == 0

    assert Header.read(c).architecture.presence
    assert Header.read(c).terms.startswith("Ours.")
    assert len(json.loads((b.parent / "run.json").read_text())["held out"]) == 5
    [row] = csv.DictReader((b.parent / "history.csv").read_text().splitlines())
    assert float(row["false_alarms"]) in (0, 1 / 3, 2 / 3, 1)
    a, b, c = map(load_file, (a, b, c))
    key = "proposer.coarse.weight"
    assert 0 < (a[key] - b[key]).abs().max() < 1e-3
    assert {key.split(".")[0] for key in b if not b[key].equal(c[key])} == {"corrector"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--preset clicks", "--from"),
        ("--clicks-only elsewhere", "not among the sources"),
        ("--share 1 --share 2", "one --share for each"),
        ("--hold-out case9_*", "matches no image"),
        ("--hold-out *", "no image to train on"),
    ],
)
def test_options_that_cannot_be_met_are_named(data, tmp_path, options, cause):
    assert cause in command(data, "--out", tmp_path / "out", *options.split())


def test_no_video_or_near_copy_lies_on_both_sides(data, tmp_path):
    copies = tmp_path / "copies"
    shutil.copytree(data, copies)
    for file in list(copies.glob("*/*.png")):
        with Image.open(file) as image:
            image.save(file.with_name(f"{'abcd'[int(file.name[4])]}{file.name[6]}.jpg"), quality=98)
        file.unlink()
    corpus = read_corpus(
        [Dataset.of_folder(data), Dataset.of_folder(copies)], tmp_path / "scratch", 0.25
    )
    held = [item.name for item in corpus.validation.items]
    case = int(held[0][4])
    assert held == [f"case{case}_{i}.png" for i in "01"] + [f"{'abcd'[case]}{i}.jpg" for i in "01"]
    assert len(corpus.training) == 12


def test_a_project_gives_its_labels_and_not_its_drafts(data, tmp_path):
    with Project.open(tmp_path / "study.c2fnet", create=True) as project:
        project.add(data / "images")
        project.accept("case0_0.png", np.ones((48, 64), bool))
        project.accept("case1_0.png", np.zeros((48, 64), bool))
        project.draft("case2_0.png", np.ones((48, 64), bool))
        corpus = read_corpus(
            [Dataset.of_project(project), Dataset.of_folder(data)], tmp_path / "scratch", 0, [1]
        )
        assert [corpus.training[i].clicks_only for i in (1, 2)] == [False, True]
        assert [corpus.training[i].mask.mean() for i in range(2)] == [255, 0]
        assert corpus.training.odds([1, 1]) == [1 / 2] * 2 + [1 / 8] * 8


@pytest.mark.skipif(sys.platform == "win32", reason="needs a loopback interface named lo or lo0")
def test_two_processes_find_the_gradient_that_one_does(data, tmp_path, monkeypatch):
    # Each process would otherwise normalise by the statistics of its own images.
    monkeypatch.setitem(PRESETS, "paper", small("paper", fixed_norms=True))
    options = [data, "--preset=paper", "--steps=1", "--float32", "--device=cpu", "--out"]
    assert command(*options, tmp_path / "one") == 0
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    result = subprocess.run(
        [sys.executable, *torchrun.split(), __file__, "train", *options, tmp_path / "two"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("1 steps, 2 images") == 1
    one, two = (load_file(tmp_path / name / "checkpoint.safetensors") for name in ("one", "two"))
    means = [key for key in one if key.endswith("/mean") and not key.startswith("corrector")]
    one, two = (torch.cat([x[key].flatten() for key in means]) for x in (one, two))
    assert (one - two).norm() < 1e-3 * one.norm()


if __name__ == "__main__":
    PRESETS["paper"] = small("paper", fixed_norms=True)
    try:
        main()
    finally:
        assert not {"napari", "qtpy"} & sys.modules.keys()
