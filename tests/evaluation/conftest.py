import json

import numpy as np
import pytest
from PIL import Image

from napari_c2fnet.cli import main


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes pictures, by name, into a folder below the working one."""
    monkeypatch.chdir(tmp_path)

    def write(folder, pictures):
        for name, pixels in pictures.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(path)

    return write


@pytest.fixture
def figures(capsys):
    """Runs a command with --json. Gives what it printed, or the message that it stopped with."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments), "--json"])
        if isinstance(stop.value.code, str):
            return stop.value.code
        assert stop.value.code == status
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run
