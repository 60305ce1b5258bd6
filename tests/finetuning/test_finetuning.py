import json
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from safetensors.numpy import save_file

from napari_c2fnet import C2FNetError, Details, Project, Segmenter, finetune
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.exchange.importing import import_labels
from napari_c2fnet.finetuning import jobs, worker
from napari_c2fnet.finetuning.attempt import Attempt
from napari_c2fnet.images.masks import read_mask
from napari_c2fnet.inference.segmenter import GRIDS
from napari_c2fnet.network.model import Network
from napari_c2fnet.progress import no_progress
from napari_c2fnet.project.models import Version
from napari_c2fnet.resizing import squash
from napari_c2fnet.training.augmentation import SIDE
from napari_c2fnet.weights.header import BACKBONES, FIRST_RELEASE, SHIPPED, Header

GRID = 10
"""Small, because a test learns as much in a quarter of the time."""


@pytest.fixture
def project(samples, tmp_path):
    with Project.open(tmp_path / "study.c2fnet", create=True) as project:
        project.add(samples)
        yield project


@pytest.fixture
def labelled(project, tmp_path):
    for mask in sorted((tmp_path / "truth").iterdir())[
        5:
    ]:  # Testing a model on each takes seconds.
        mask.unlink()
    import_labels(project, tmp_path / "truth")
    return project


def for_steps(monkeypatch, steps):
    """Trains in this process for a number of steps, so that a slow machine learns as much."""
    monkeypatch.setitem(GRIDS, "fast", GRID)
    monkeypatch.setattr(worker, "NEW_TARGET_GRID", GRID)
    small = tuple((GRID, rounds) for _, rounds in worker.RECIPE.shapes)
    monkeypatch.setattr(worker, "RECIPE", replace(worker.RECIPE, steps=steps, shapes=small))
    return lambda project, **how: worker.finetune(
        project.path, 1e6, False, "cpu", no_progress, **how
    )


def test_a_new_target_is_learned_and_the_model_travels_as_one_file(project, monkeypatch, tmp_path):
    def dark(name):
        return project.image(name).max(2) < 70

    for entry in project.entries()[:11]:
        if "polyp" in entry.name or "colon" in entry.name:
            project.accept(entry.name, dark(entry.name))
    version = for_steps(monkeypatch, 20)(project)
    assert version.passed, version.summary
    assert not set(version.learned_from) & set(version.held_out)
    project.models.save_as(tmp_path / "mine.safetensors")
    with Project.open(tmp_path / "other.c2fnet", create=True) as other:
        other.models.adopt(tmp_path / "mine.safetensors")
        view = Segmenter(other.models.file()).look(project.image("12-polyp.jpg"))
    assert dice(view.propose(), dark("12-polyp.jpg")) > 0.8
    project.models.go_back()
    assert project.models.file() == SHIPPED


def test_empty_images_teach_it_to_propose_nothing(project, monkeypatch):
    for entry in project.entries()[:10]:
        project.accept(entry.name, np.zeros(entry.shape, bool))
    assert for_steps(monkeypatch, 12)(project).passed
    assert not Segmenter(project.models.file()).look(project.image("12-polyp.jpg")).propose().any()


def test_sure_proposals_are_split_between_training_and_the_gate(project, tmp_path):
    names = [entry.name for entry in project.entries()]
    for name in names[:4]:
        project.accept(name, read_mask(tmp_path / "truth" / name.replace(".jpg", ".png")))
    with Attempt.begin(project.path, "cpu", no_progress) as attempt:
        data = attempt.read_labels(10)
    pictures = {squash(project.image(name), SIDE).tobytes(): name for name in names}
    pseudo_labels = {pictures[example.image.tobytes()] for example in data.pseudo_labels}
    assert pseudo_labels
    assert data.reference_masks
    assert pseudo_labels.isdisjoint([*data.reference_masks, *names[:4]])


def test_a_worse_model_from_another_site_is_kept_but_not_used(labelled, tmp_path):
    spoiled = Network.load(SHIPPED)
    spoiled.proposer.coarse.bias.data -= 40
    spoiled.save(tmp_path / "spoiled.safetensors")
    version = jobs.combine(labelled.path, [tmp_path / "spoiled.safetensors"])
    assert not version.passed
    assert version.dice_after < version.dice_before - 0.3
    assert labelled.models.versions()[1:] == [version]
    assert labelled.models.file() == SHIPPED


def test_a_file_of_format_1_counts_as_descended_from_the_first_release(tmp_path):
    header = {"format": 1, "architecture": {"backbone": BACKBONES[0], "ablation": 7}, "terms": ""}
    save_file({}, tmp_path / "old.safetensors", {"c2fnet": json.dumps(header)})
    assert Header.read(tmp_path / "old.safetensors").origin == FIRST_RELEASE


def test_models_that_began_from_other_weights_are_not_combined(labelled, earlier_weights):
    with pytest.raises(C2FNetError, match="began from other weights"):
        worker.combine(labelled.path, [earlier_weights], "cpu", no_progress)


def test_a_fresh_start_while_memory_is_short_and_someone_works_on(
    labelled, monkeypatch, earlier_weights
):
    """Three things in one fine-tune, because each takes many seconds."""
    batches, train = [], worker.train
    labelled.models.adopt(earlier_weights)
    assert labelled.models.outdated()

    def hungry(network, data, recipe):
        batches.append(recipe.batch)
        if recipe.batch > 1:
            torch.empty(2**60, dtype=torch.uint8)
        for entry in labelled.entries()[: jobs.CORRECTIONS]:
            labelled.accept(entry.name, np.ones(entry.shape, bool))
        return train(network, data, recipe)

    monkeypatch.setattr(worker, "train", hungry)
    version = for_steps(monkeypatch, 1)(labelled, afresh=True)
    assert batches == [2, 1]
    assert jobs.is_due(labelled)  # The corrections that were made meanwhile count towards the next.
    assert (version.number, version.parent) == (2, 0)
    assert Header.read(labelled.models.file(2)).origin == Header.read(SHIPPED).origin
    labelled.models.use(2)
    assert not labelled.models.outdated()


def test_a_killed_worker_is_reported_and_changes_nothing(labelled):
    def kill(task, done, total):
        for child in psutil.Process().children():
            if "finetuning.worker" in " ".join(child.cmdline()):
                child.kill()

    with pytest.raises(C2FNetError, match="killed"):
        finetune(labelled.path, progress=kill)
    assert len(labelled.models.versions()) == 1


def at_work(caller):
    """Its workers, once they run. On Windows, one that is still being made has a single thread."""
    for child in caller.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if child.num_threads() > 1 and "finetuning" in " ".join(child.cmdline()):
                yield child


def test_the_worker_dies_with_its_caller(labelled):
    command = [sys.executable, "-m", "napari_c2fnet", "finetune", str(labelled.path)]
    with subprocess.Popen(command) as caller:
        while not (workers := list(at_work(psutil.Process(caller.pid)))):
            assert caller.poll() is None
            time.sleep(0.05)
        caller.kill()
    _, alive = psutil.wait_procs(workers, timeout=20)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert len(labelled.models.versions()) == 1


def test_too_few_labels_get_a_message(project, c2fnet):
    assert "needs 4 labels" in c2fnet("finetune", project.path, status=1).stderr


def test_a_project_can_start_without_the_shipped_weights(project):
    worker.start_untrained(project.path, no_progress)
    ours, shipped = (Network.load(path).learned() for path in (project.models.file(), SHIPPED))
    assert Header.read(project.models.file()).terms == ""
    assert not project.models.outdated()
    assert not any(torch.equal(x, shipped[key]) for key, x in ours.items() if x.ndim > 1)


def test_only_corrections_make_a_finetune_due(project):
    for count, entry in enumerate(project.entries()):
        assert jobs.is_due(project) == (count > jobs.CORRECTIONS + 1)
        project.accept(entry.name, np.ones(entry.shape, bool), Details(unchanged=count < 2))


def test_failed_attempts_make_the_next_wait_longer_until_one_passes(project):
    def corrections_until_due(passed):
        project.models.add(SHIPPED, Version(passed=passed))
        time.sleep(0.02)  # Windows' clock must tick before a label is later than the model.
        for count, entry in enumerate(project.entries()):
            if jobs.is_due(project):
                return count
            project.accept(entry.name, np.ones(entry.shape, bool))
        return None

    assert list(map(corrections_until_due, (False, False, True))) == [8, None, 8]


def test_a_simulation_counts_clicks_and_plots_them(samples, tmp_path, c2fnet):
    (tmp_path / "truth").rename(tmp_path / "masks")
    out = tmp_path.parent / f"{tmp_path.name}-simulation"
    options = "--seeds", 1, "--arms", "off,queue", "--goal", 0.82, "--quality", "fast"
    c2fnet("simulate", tmp_path, "--out", out, *options)
    off, queue = json.loads((out / "runs.json").read_text())
    assert len(off["clicks"]) == 12
    assert off["clicks"] == queue["clicks"]
    assert list(off["clicks"])[:9] != list(queue["clicks"])[:9]
    assert list(off["clicks"])[9:] == list(queue["clicks"])[9:]
    assert 0 < sum(off["clicks"].values()) < 60
    assert off["dice"][0][1] > 0.8
    assert (out / "simulation.png").read_bytes().startswith(b"\x89PNG")
