"""On a real cluster of processes, which listens on this machine only."""

import os
from contextlib import suppress

import numpy as np
import psutil
import pytest
from PIL import Image

from napari_c2fnet import C2FNetError, Project, read_image
from napari_c2fnet.batch.predict import predict
from napari_c2fnet.errors import CancelledError
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.files import fingerprint
from napari_c2fnet.queue.score_images import score_project
from napari_c2fnet.weights.header import SHIPPED

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(segmenter, tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as cluster:
        yield cluster


def test_a_worker_killed_mid_run_costs_no_mask(cluster, samples, segmenter, tmp_path):
    def kill_a_busy_worker(task, done, total):
        if task == "Predicting" and not killed:
            busy = next(w for w in cluster.scheduler.workers.values() if w.processing)
            killed.append(busy.pid)
            psutil.Process(busy.pid).kill()

    killed, out = [], tmp_path / "out"
    (samples / "bad.jpg").write_text("not an image")
    result = predict(samples, out, scheduler=cluster.scheduler_address, progress=kill_a_busy_worker)
    assert killed
    assert os.getpid() not in killed
    assert (result.written, len(list(out.iterdir()))) == (12, 12)
    assert ["bad.jpg" in problem for problem in result.problems] == [True]
    local = segmenter.look(read_image(samples / "12-polyp.jpg")).propose()
    assert np.array_equal(Image.open(out / "12-polyp.png"), local * 255)
    assert predict(samples, out, device="cpu").kept == 12


def test_scoring_resumes_and_agrees_with_a_local_run(cluster, samples, segmenter, tmp_path):
    def stop(task, done, total):
        if done == 2:
            raise CancelledError

    for path in sorted(samples.iterdir())[5:]:
        path.unlink()
    with Project.open(tmp_path / "p", create=True) as project:
        project.add(samples)
        project.accept("01-polyp.jpg", np.array(Image.open(tmp_path / "truth/01-polyp.png")) > 0)
        with suppress(CancelledError):
            score_project(project.path, scheduler=cluster.scheduler_address, progress=stop)
        assert score_project(project.path, scheduler=cluster.scheduler_address).count == 3
        assert len(project.scores.done(fingerprint(SHIPPED))) == 5
        local = segmenter.look(project.image("01-polyp.jpg"))
        agreement = dice(local.propose(), project.mask("01-polyp.jpg") > 0)
        [remote] = project.scores.named(["01-polyp.jpg"])
    assert remote.agreement == pytest.approx(agreement)
    assert remote.confidence == pytest.approx(local.confidence)


def test_a_workers_failure_to_start_the_model_is_one_message(cluster, samples, tmp_path):
    with pytest.raises(C2FNetError, match=r"worker .*cuda:99 is not available"):
        predict(samples, tmp_path / "out", device="cuda:99", scheduler=cluster.scheduler_address)
