import itertools

import numpy as np
import pytest
from PIL import Image

from napari_c2fnet import Project


@pytest.fixture
def study(tmp_path):
    """Makes projects of distinct random pictures, in `project.path.parent / "images"`."""
    numbers, opened = itertools.count(), []

    def make(*names, shape=(24, 32)):
        folder, random = tmp_path / f"study{next(numbers)}", np.random.default_rng(0)
        for name in names:
            path = folder / "images" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(0, 256, (*shape, 3), np.uint8)).save(path)
        opened.append(Project.open(folder / "study.c2fnet", create=True))
        opened[-1].add(folder / "images")
        return opened[-1]

    yield make
    for project in opened:
        project.close()
