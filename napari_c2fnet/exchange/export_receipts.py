"""`cache/exports/`: which folders are a project's exports, still exactly as it wrote them.

Names cannot tell: a data set of true masks has `images/` and `masks/` too.
"""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from napari_c2fnet.files import stamp
from napari_c2fnet.project.project import Project

IGNORED = re.compile(r"Thumbs\.db|desktop\.ini|\.DS_Store|\._.*")


def keep_receipt(project: Project, folder: Path) -> None:
    with suppress(OSError):  # Without one, the export is only safe from being overwritten.
        receipt = _receipt(project, folder)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


def has_receipt(project: Project, folder: Path) -> bool:
    return _receipt(project, folder).exists()


def contents(folder: Path, pattern: str = "[!.]*") -> list[Path]:
    """What lies in a folder, less what systems leave there. Hidden files on top stay put."""
    return sorted(path for path in folder.glob(pattern) if not IGNORED.fullmatch(path.name))


def _receipt(project: Project, folder: Path) -> Path:
    digest, left = hashlib.sha256(), contents(folder)
    while left:
        if (path := left.pop()).is_dir():
            left += contents(path, "*")
        else:
            digest.update(ascii((path.relative_to(folder).as_posix(), stamp(path))).encode())
    return project.path / "cache" / "exports" / digest.hexdigest()[:32]
