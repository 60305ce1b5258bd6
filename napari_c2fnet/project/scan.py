"""Finding the image files in a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from napari_c2fnet.errors import ImageError

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}


def natural(name: str) -> list[str | int]:
    """A sort key that puts `2.png` before `10.png`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def find_images(source: Path) -> Iterator[Path]:
    """The images below a folder, in natural order and as they are found; or the one file."""
    if source.is_file():
        yield source
    elif not source.is_dir():
        raise ImageError(f"{source}: no such file or folder")
    for folder, subfolders, files in os.walk(source):
        subfolders[:] = sorted((s for s in subfolders if not s.startswith(".")), key=natural)
        for file in sorted(files, key=natural):
            if Path(file).suffix.lower() in SUFFIXES and not file.startswith("."):
                yield Path(folder, file)
