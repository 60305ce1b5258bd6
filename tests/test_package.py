"""The package as a whole: its layers, its manifest, and what a wheel of it holds."""

import ast
import json
import os
import re
import subprocess
import sys
import zipfile
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from npe2 import PluginManifest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "napari_c2fnet"
# The architecture page lists the packages from top to bottom.
LAYERS = re.findall(r"(?m)^### `(\w+)/`", (ROOT / "docs/architecture.md").read_text("utf-8"))
WINDOWED = {"napari", "qtpy", "magicgui", "superqt", "vispy"}


def python(script, **options):
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_down_the_layers_only():
    assert set(LAYERS) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    faults = []
    for path in (ROOT / "napari_c2fnet").rglob("*.py"):
        layer = path.relative_to(ROOT).parts[1]
        above = set(LAYERS[: LAYERS.index(layer)] if layer in LAYERS else LAYERS)
        above |= {"inference": {"project"}, "project": {"network"}}.get(layer, set())
        for top, *rest in imports(path):
            upward = top == "napari_c2fnet" and rest[0] in above and layer != "__main__.py"
            if upward or (top in WINDOWED and layer != "_qt"):
                faults.append(f"{path.relative_to(ROOT)}: {top}.{'.'.join(rest)}")
    assert not faults


def test_no_modules_import_each_other_in_a_circle():
    paths = {path.relative_to(ROOT).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}
    needs = {
        module: {tuple(name[:end]) for name in imports(path) for end in (None, -1)} & paths.keys()
        for module, path in paths.items()
    }
    assert len(list(TopologicalSorter(needs).static_order())) == len(paths)


def test_only_the_project_touches_its_index_and_store():
    inner = re.compile(r"project\.(index|store)\b|SELECT |sqlite3")
    paths = (
        path for path in PACKAGE.rglob("*.py") if "project" not in path.relative_to(ROOT).parts
    )
    assert [path.name for path in paths if inner.search(path.read_text("utf-8"))] == []


def test_no_class_name_stands_for_two_things():
    sources = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    names = Counter(re.findall(r"(?m)^class _?(\w+)", sources))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_command_and_the_reader_import_nothing_heavy():
    modules = python("import sys, napari_c2fnet.cli; print(*sys.modules)").split()
    assert not {"numpy", "torch", "napari", "zarr"} & set(modules)
    script = """
import sys
from napari_c2fnet._qt.contributions import project_reader
assert project_reader(".") is None
print(*sys.modules)
"""
    assert not {"torch", "onnxruntime", "zarr"} & set(python(script).split())


@pytest.mark.window
def test_the_manifest_is_valid():
    manifest = PluginManifest.from_distribution("napari-c2fnet")
    manifest.validate_imports()
    titles = [widget.display_name for widget in manifest.contributions.widgets]
    assert titles == ["Annotate", "Propose masks", "Correct masks", "Export labels", "Fine-tune"]


def test_the_packages_manifest_is_a_copy_and_no_link_that_windows_would_break():
    inner = ROOT / "napari_c2fnet" / "napari.yaml"
    assert not inner.is_symlink()
    assert inner.read_bytes() == (ROOT / "napari.yaml").read_bytes()


def test_the_runtime_is_told_not_to_report_before_it_loads():
    script = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
import napari_c2fnet.inference.engines.onnx_engine
"""
    environment = {key: x for key, x in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    assert python(script, env=environment).split() == ["1"]
    on_windows = """
import onnxruntime
onnxruntime.disable_telemetry_events = lambda: print("off")
import napari_c2fnet.inference.engines.onnx_engine
"""
    assert python(on_windows).split() == ["off"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT]
    subprocess.run(command, capture_output=True, check=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


@pytest.mark.window
def test_a_wheel_installs_one_package_and_runs_with_the_viewer_opened_before_torch(wheel):
    assert {path.name.split("-")[0] for path in wheel.iterdir()} == {"napari_c2fnet"}
    script = """
import json, sys, napari
viewer = napari.Viewer()
viewer.open_sample("napari-c2fnet", "samples")
viewer.screenshot(flash=False)
assert "torch" not in sys.modules
import napari_c2fnet
segmenter = napari_c2fnet.Segmenter(device="cpu", exact=True)
mask = segmenter.look(viewer.layers[0].data).propose()
import torch
weight = torch.ones(1, requires_grad=True)
weight.sum().backward()
torch.optim.AdamW([weight]).step()
viewer.close()
print(json.dumps([str(segmenter.model), float(mask.mean())]))
"""
    output = python(script, cwd=wheel.parent, env=os.environ | {"PYTHONPATH": str(wheel)})
    weights, covered = json.loads(output.splitlines()[-1])
    assert Path(weights).is_relative_to(wheel)
    assert 0.02 < covered < 0.3
