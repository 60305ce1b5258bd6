"""A folder that appears whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from napari_c2fnet.files import remove_if_possible, rename

PREFIX = ".c2fnet-partial-"


@contextmanager
def staged(target: Path, replacing: Sequence[Path] = ()) -> Iterator[Path]:
    """Yields a hidden folder to fill, whose contents then become those of `target`.

    A `target` that exists is kept, as it may be a mount point or a shell's working folder.
    Only what `replacing` lists is taken out of it.
    """
    inside = target.is_dir()
    home = target if inside else target.parent
    home.mkdir(parents=True, exist_ok=True)
    _sweep(home)
    # On Windows, `mkdtemp` tries a read-only folder without end, and shuts other users out.
    stage = home / f"{PREFIX}{uuid.uuid4().hex[:8]}"
    stage.mkdir()
    try:
        with FileLock(stage / "lock"):
            new, old = stage / "new", stage / "old"
            new.mkdir()
            yield new
            if inside:
                old.mkdir()
                moves = [(path, old / path.name) for path in replacing]
                _move(moves + [(path, target / path.name) for path in sorted(new.iterdir())])
            else:
                _move([(new, target)])
    finally:
        remove_if_possible(stage)


def _move(moves: Sequence[tuple[Path, Path]]) -> None:
    """All or none: on Windows, a folder that another program has open cannot be moved."""
    done: list[tuple[Path, Path]] = []
    try:
        for source, destination in moves:
            if destination.exists():
                raise FileExistsError(0, "appeared during the export", str(destination))
            done.append((rename(source, destination), source))
    except BaseException:
        for destination, source in reversed(done):
            rename(destination, source)
        raise


def _sweep(home: Path) -> None:
    """Removes what killed processes left. A living one holds its lock."""
    for filled in home.glob(f"{PREFIX}*/new"):
        with suppress(OSError):
            with FileLock(filled.parent / "lock", timeout=0):
                pass
            shutil.rmtree(filled.parent)
