"""The first start, with the hub client's default settings."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from hub import REVISION

from napari_c2fnet import C2FNetError, Segmenter
from napari_c2fnet.errors import CancelledError
from napari_c2fnet.files import cache_folder
from napari_c2fnet.weights.backbones import PINS, backbone_file
from napari_c2fnet.weights.header import BACKBONES

NAME = BACKBONES[0]
CONTENT = np.random.default_rng(0).bytes(3_000_000)


@pytest.fixture
def hub(start_hub, monkeypatch):
    hub = start_hub(CONTENT)
    monkeypatch.setitem(PINS, NAME, hub.pin)
    return hub


def cancel_at_a_third(hub):
    def progress(task, done, total):
        if done == hub.stalls_at:
            assert (task, total) == ("Downloading the encoder", len(CONTENT))
            raise CancelledError

    hub.stalls_at = 1_000_000
    with pytest.raises(CancelledError):
        backbone_file(NAME, progress)
    hub.stalls_at = None


def test_the_pinned_revision_is_downloaded_once(hub):
    assert backbone_file(NAME).read_bytes() == backbone_file(NAME).read_bytes() == CONTENT
    assert hub.asked == [f"/timm/{NAME}/resolve/{REVISION}/model.safetensors"]


def test_a_stalled_download_can_be_cancelled_and_goes_on_where_it_stopped(hub):
    cancel_at_a_third(hub)
    assert backbone_file(NAME).read_bytes() == CONTENT
    assert 900_000 < hub.starts[1] <= 1_000_000


def test_a_server_that_cannot_resume_sends_the_whole_file_again(hub):
    cancel_at_a_third(hub)
    hub.honours_ranges = False
    assert backbone_file(NAME).read_bytes() == CONTENT


def test_a_broken_connection_keeps_what_has_arrived(hub):
    hub.stalls_at = 1_000_000
    hub.hang_up.set()
    with pytest.raises(C2FNetError, match="Check the network"):
        backbone_file(NAME)
    hub.stalls_at = None
    assert backbone_file(NAME).read_bytes() == CONTENT
    assert hub.starts == [0, 1_000_000]


@pytest.mark.parametrize("other", [b"<html>Please log in</html>", CONTENT[::-1]], ids=len)
def test_another_file_is_never_used_and_does_not_spoil_the_next_try(hub, other):
    hub.content = other
    with pytest.raises(C2FNetError, match="Another file arrived"):
        backbone_file(NAME)
    hub.content = CONTENT
    assert backbone_file(NAME).read_bytes() == CONTENT


def test_an_encoder_without_a_pin_is_checked_against_the_hubs_hash(hub):
    hub.content = CONTENT[::-1]
    with pytest.raises(C2FNetError, match="Another file arrived"):
        backbone_file("res2net50d.in1k")
    hub.content = CONTENT
    assert backbone_file("res2net50d.in1k").read_bytes() == CONTENT


def test_a_copy_in_the_hubs_own_cache_needs_no_network(hub, tmp_path):
    snapshot = tmp_path / f"hub-home/hub/models--timm--{NAME}/snapshots/{REVISION}"
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").write_bytes(CONTENT)
    assert backbone_file(NAME).read_bytes() == CONTENT
    assert hub.asked == []


def test_with_no_network_the_file_can_be_saved_where_the_message_says(hub):
    hub.close()
    with pytest.raises(C2FNetError, match=f"Check the network.*/resolve/{REVISION}/") as failure:
        backbone_file(NAME)
    copied = Path(str(failure.value).partition("save it here as ")[2])
    copied.write_bytes(CONTENT)
    assert backbone_file(NAME) == copied


def test_a_proxy_that_refuses_is_named(hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", hub.url.replace("http", "https"))
    monkeypatch.setenv("HTTPS_PROXY", hub.url)
    with pytest.raises(C2FNetError, match=r"the proxy.*407 Proxy Authentication Required"):
        backbone_file(NAME)


@pytest.mark.skipif(sys.platform != "linux", reason="needs the device that is always full")
def test_a_full_disk_is_named(hub):
    (folder := cache_folder() / "backbones").mkdir(parents=True)
    (folder / f"{NAME}.{hub.pin.sha256[:8]}.part").symlink_to("/dev/full")
    with pytest.raises(C2FNetError, match="is full"):
        backbone_file(NAME)


def test_a_changed_encoder_is_refused_where_it_would_give_wrong_masks(tmp_path, monkeypatch):
    copy = Path(shutil.copy(backbone_file(NAME), tmp_path))
    with copy.open("r+b") as file:
        file.seek(50_000_000)
        file.write(bytes(1000))
    monkeypatch.setenv("C2FNET_BACKBONES", str(tmp_path))
    with pytest.raises(C2FNetError, match="damaged, or not the weights of"):
        Segmenter(exact=True)
