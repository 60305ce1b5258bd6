"""What one person has chosen for all of their projects, such as their name and their keys."""

import json
from contextlib import suppress
from typing import Any

from napari_c2fnet.files import atomic_write, data_folder

FILE = "preferences.json"


def preferences() -> dict[str, Any]:
    """Empty if the file is missing or damaged: it holds nothing that cannot be chosen again."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((data_folder() / FILE).read_bytes()))
    return {}


def prefer(key: str, value: object) -> None:
    with suppress(OSError):  # Then it is asked for again at the next start.
        data_folder().mkdir(parents=True, exist_ok=True)
        with atomic_write(data_folder() / FILE) as partial:
            partial.write_text(json.dumps(preferences() | {key: value}, indent=1), "ascii")
