import os
import sys
from pathlib import Path

import pytest
import torch

from napari_c2fnet import C2FNetError, Segmenter
from napari_c2fnet.inference import devices
from napari_c2fnet.inference.doctor import examine


def rows(text):
    return {key: rest.strip() for key, _, rest in (x.partition(":") for x in text.splitlines())}


def test_the_report_has_versions_device_check_speed_and_folders(segmenter, monkeypatch):
    monkeypatch.delenv("C2FNET_DATA")
    report = examine("cpu")
    found = rows(report.text)
    assert report.healthy
    assert f"torch {torch.__version__.partition('+')[0]}" in found["Libraries"]
    assert found["Device"] == "CPU, as you asked; ONNX Runtime in 8 bits"
    assert found["Self-check"].startswith("passed")
    assert found["Speed"].endswith(" ms")
    assert found["Cache"].startswith("$C2FNET_CACHE (")
    assert str(Path.home()) not in report.text


def test_a_failure_is_reported_without_the_users_name(c2fnet, start_hub, tmp_path, monkeypatch):
    start_hub(b"").close()
    monkeypatch.delenv("C2FNET_DATA")
    for variable in ("HOME", "USERPROFILE", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(tmp_path / "a person"))
    monkeypatch.setenv("C2FNET_CACHE", str(tmp_path / "share" / "a person"))
    text = c2fnet("doctor", status=1).stdout
    assert "could not be downloaded" in rows(text)["Failed"]
    assert not any(word in text for word in ("a person", "127.0.0.1", tmp_path.name))


@pytest.mark.parametrize(
    ("build", "cause"), [(None, "built without it"), ("13.0", "update the driver")]
)
def test_a_card_that_torch_cannot_see_gets_its_cause_and_a_command(monkeypatch, build, cause):
    monkeypatch.setattr(devices, "_gpu_driver", lambda: "NVIDIA")
    monkeypatch.setattr(devices, "_gpus", list)
    monkeypatch.setattr(torch.version, "cuda", build)
    with pytest.raises(C2FNetError, match=f"NVIDIA driver.*{cause}.*--torch-backend auto"):
        Segmenter(device="cuda")


@pytest.mark.skipif(sys.platform != "linux", reason="the other systems always have a display")
@pytest.mark.parametrize(
    ("screen", "cause"),
    [({}, "there is no display"), ({"QT_QPA_PLATFORM": "xcb"}, "Qt cannot open a window")],
)
def test_without_a_display_annotate_says_so_in_a_sentence(c2fnet, monkeypatch, screen, cause):
    for variable in {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & set(os.environ):
        monkeypatch.delenv(variable)
    for variable, value in screen.items():
        monkeypatch.setenv(variable, value)
    [line] = c2fnet("annotate", status=1).stderr.splitlines()
    assert cause in line
