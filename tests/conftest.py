import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from safetensors.numpy import load_file, save_file

from napari_c2fnet import C2FNetError, Segmenter
from napari_c2fnet._qt.display import require_display
from napari_c2fnet.files import bundled
from napari_c2fnet.weights.header import SHIPPED, Header

# The encoder and the compiled models are kept from one run to the next, apart from the user's.
CACHE = Path(os.environ.get("C2FNET_TEST_CACHE") or Path(__file__).parents[1] / ".test_cache")
for variable in ("C2FNET_CACHE", "HF_HOME", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
    os.environ[variable] = str(CACHE / variable.lower())

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "qapp" in item.fixturenames:
            item.add_marker("window")


@cache
def display_problem():
    try:
        require_display()
    except C2FNetError as error:
        return f'{error}; run `python tests/run.py`, or leave windows out with -m "not window"'


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("window") and (problem := display_problem()):
        pytest.fail(problem, pytrace=False)


@pytest.fixture(autouse=True)
def private_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("C2FNET_DATA", str(tmp_path / "user-data"))
    monkeypatch.setenv("C2FNET_AUTHOR", "")  # The panel sets it, and this puts it back.


@pytest.fixture(scope="session")
def real_data():
    """Published images, which may not be copied into the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the published data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def segmenter():
    return Segmenter(device="cpu")


@pytest.fixture(scope="session")
def earlier_weights(tmp_path_factory):
    """A fine-tuned model that began from other shipped weights than today's."""
    path = tmp_path_factory.mktemp("release") / "old.safetensors"
    save_file(load_file(SHIPPED), path, replace(Header.read(SHIPPED), origin="0" * 32).metadata())
    return path


@pytest.fixture
def start_hub(tmp_path, monkeypatch):
    """Makes this a computer that has downloaded nothing yet, beside a hub with the given file."""
    from hub import Hub

    with ExitStack() as stack:

        def start(content):
            hub = stack.enter_context(closing(Hub(content)))
            for name in list(os.environ):
                if name.startswith(("HF_", "C2FNET_BACKBONES")) or name.lower().endswith("_proxy"):
                    monkeypatch.delenv(name)
            monkeypatch.setenv("HF_ENDPOINT", hub.url)
            monkeypatch.setenv("HF_HOME", str(tmp_path / "hub-home"))
            monkeypatch.setenv("C2FNET_CACHE", str(tmp_path / "cache"))
            return hub

        yield start


@pytest.fixture
def c2fnet():
    """Runs the command in a process of its own."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "napari_c2fnet", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def samples(tmp_path):
    """A copy of the sample images, with their true masks in `../truth`."""
    shutil.copytree(bundled("sample_data") / "masks", tmp_path / "truth")
    return shutil.copytree(bundled("sample_data") / "images", tmp_path / "images")


@pytest.fixture
def file_order(monkeypatch):
    """For tests that name the image which comes next."""
    monkeypatch.setattr("napari_c2fnet.queue.ranking.DEFAULT_ORDER", "files")


@pytest.fixture
def window(qapp):
    from window import Window

    window = Window()
    yield window
    window.close()


@pytest.fixture
def empty_window(qapp):
    """napari with none of the plugin's panels open."""
    from window import Window

    window = Window(panel=False)
    yield window
    window.close()


@pytest.fixture
def objects():
    """A ring, an object that touches it, and an object in two parts."""
    mask = np.zeros((24, 32), np.uint8)
    mask[2:14, 2:14], mask[6:10, 6:10] = 1, 0
    mask[4:12, 14:20] = 2
    mask[18:24, 0:6] = mask[18:24, 26:32] = 5
    return mask
