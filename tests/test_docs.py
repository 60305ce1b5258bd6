"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from runpy import run_path

import av
import numpy as np
import pytest
import typer

import napari_c2fnet
from napari_c2fnet import Project, import_labels
from napari_c2fnet.cli import app, main

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
OWN_TESTS = {"python.md", "project-format.md", "teams.md"}


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_python_examples_run(clone):
    exec(blocks("python.md", "python"), {})
    assert len(list((clone / "dataset/masks").glob("*.png"))) == 12
    assert len(list((clone / "predictions").glob("*.png"))) == 12


@pytest.mark.parametrize(
    "page", [p.name for p in PAGES if p.name not in OWN_TESTS and blocks(p.name, "python")]
)
def test_the_other_pages_examples_run_on_a_labelled_study(clone, page):
    with Project.open("study.c2fnet", create=True) as project:
        project.add("sample_data/images")
        import_labels(project, "sample_data/masks")
    with av.open("clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 25, width=64, height=48)
        for level in range(125):
            picture = np.full((48, 64, 3), 2 * level, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    exec(blocks(page, "python"), {})
    with Project.open("study.c2fnet") as project:
        assert len(project.labels()) == 12


def test_every_command_line_in_the_manual_has_only_options_that_exist():
    commands = typer.main.get_command(app).commands
    text = "".join(page.read_text("utf-8") for page in [*PAGES, ROOT / "README.md"])
    lines = re.findall(r"(?<![\w.-])c2fnet ([a-z]+)([^`\n]*)", text)
    assert len(lines) > 50
    for name, rest in lines:
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", rest)) <= known, name + rest


def test_the_command_examples_run(clone):
    for line in filter(None, blocks("commands.md", "sh").splitlines()):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(line)[1:])
        assert ended.value.code == 0, line
    with Project.open("study.c2fnet") as project:
        assert (project.counts()["accepted"], project.counts()["empty"]) == (11, 1)
        assert project.classes.names() == ["neoplastic", "hyperplastic"]
        assert len(project.models.versions()) == 2
    assert (clone / "ours.safetensors").is_file()


def test_the_manual_builds_with_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    assert (tmp_path / "docs/tutorial.html").is_file()


def test_the_generated_parts_match_the_code():
    filled = run_path(ROOT / "docs/generate.py")["filled"]
    stale = [page.name for page in PAGES if filled(page) != page.read_text("utf-8")]
    assert not stale, "run `python docs/generate.py`"


def test_every_source_file_that_the_manual_names_exists():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = set(re.findall(r"`(\w+/[\w/]+\.py)`", text))
    assert len(names) > 10
    assert not [n for n in names if not any((ROOT / f / n).exists() for f in ("", "napari_c2fnet"))]


@pytest.mark.parametrize(
    "release", sorted((ROOT / "tests/releases").glob("*.json")), ids=lambda p: p.stem
)
def test_every_name_and_option_of_a_release_is_still_there(release):
    promised, commands = json.loads(release.read_bytes()), typer.main.get_command(app).commands
    assert all(getattr(napari_c2fnet, name) for name in promised["names"])
    for name, options in promised["commands"].items():
        assert set(options) <= {option for p in commands[name].params for option in p.opts}, name
