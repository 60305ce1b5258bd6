"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from napari_c2fnet import Project
from napari_c2fnet.cli import main

ROOT = Path(__file__).parents[1]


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


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("[!.]*/*.md")]:
        links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
        for file, heading in links:
            target = page.parent / file if file else page
            pattern = rf"(?im)^#+ {heading.replace('-', '.{1,3}')}$"
            if not target.exists() or (
                heading and not re.search(pattern, target.read_text("utf-8"))
            ):
                broken.append(f"{page.name}: {file}#{heading}")
    assert not broken
