"""Small synthetic projects, and ways to look at all that one holds."""

from contextlib import suppress

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from napari_c2fnet import Project
from napari_c2fnet.cli import main
from napari_c2fnet.weights.header import Architecture, Header

SHAPE = (12, 16)
NAMES = ["a.png", "b.png", "c.png", "d.png"]


def picture(path, seed, shape=SHAPE):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)).save(path)


def link(path, target):
    """Skips the test where there are no symbolic links. Windows allows them only to some users."""
    with suppress(OSError):
        path.symlink_to(target)
    if not path.is_symlink():
        pytest.skip("may not make symbolic links")


def blob(size):
    mask = np.zeros(SHAPE, np.uint8)
    mask[1 : 1 + size, 2:6] = 1
    return mask


def study(folder, names=NAMES):
    for seed, name in enumerate(names):
        picture(folder / "images" / name, seed)
    project = Project.open(folder / "study.c2fnet", create=True)
    project.add(folder / "images")
    return project


def weights(path, value=1.0):
    save_file({"w": np.full(64, value, np.float32)}, path, Header(Architecture()).metadata())
    return path


def contents(path):
    with Project.open(path) as project:
        entries = project.entries()
        return {
            "entries": entries,
            "classes": project.classes.all(),
            "labels": {label.name: label.key for label in project.labels()},
            "newest": [project.index.newest(entry.name) for entry in entries],
            "revisions": {
                r.key: (r, r.details.follows, project.read(r).tobytes(), project.work(r))
                for r in project.index.revisions()
            },
        }


def command(capsys, *arguments):
    """The exit status, or the message in its place, and all that was printed."""
    try:
        main(list(map(str, arguments)))
    except SystemExit as end:
        return end.code or 0, "".join(capsys.readouterr())
    raise AssertionError("the command did not exit")
