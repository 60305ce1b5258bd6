"""Finding an entry's file, and making sure that it is the one that was added."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_c2fnet.errors import ImageError
from napari_c2fnet.files import current_fingerprint, stamp
from napari_c2fnet.images.reading import image_shapes
from napari_c2fnet.project.adding import locate, relative
from napari_c2fnet.project.index import Index
from napari_c2fnet.project.records import Entry


def register_folder(index: Index, root: Path) -> str:
    """How entries are to name a folder. Where it is now is kept too, in case the project moves."""
    folder = relative(root, index.path.parent)
    if index.setting(f"folder {folder}") != str(root):
        index.set(f"folder {folder}", str(root))
    return folder


def is_same_file(index: Index, path: Path, entry: Entry) -> bool:
    return stamp(path) == entry.stamp or current_fingerprint(path) in fingerprints(index, entry)


def fingerprints(index: Index, entry: Entry) -> list[str]:
    """The file's own, and those of changed files that a user has vouched for."""
    return [entry.fingerprint, *index.setting(f"changed {entry.fingerprint}", [])]


def accept_changed_file(index: Index, frames: Sequence[Entry], path: Path) -> bool:
    """Takes a changed file for the same pictures, if their sizes are. Their identity stays."""
    shapes, (own, *others) = image_shapes(path), fingerprints(index, frames[0])
    if fits := all(shapes.get(entry.frame) == entry.shape for entry in frames):
        index.set(f"changed {own}", [*others, current_fingerprint(path)])
        index.update(replace(entry, stamp=stamp(path)) for entry in frames)
    return fits


def update_unlabelled(index: Index, entry: Entry, path: Path) -> bool:
    """Takes a changed file as it is now, unless a mask was drawn on what it was."""
    if index.revisions("name = ?", entry.name):
        return False
    now = replace(entry, stamp=stamp(path), fingerprint=current_fingerprint(path))
    if entry.frame is not None or (shape := image_shapes(path).get(None)) is None:
        return False
    with index.transaction():
        if unlabelled := not index.revisions("name = ?", entry.name):
            index.update([replace(now, rows=shape[0], columns=shape[1])])
    return unlabelled


class FileIdentity:
    """Remembers what it has handed out, so that a mask never passes to a picture nobody saw."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._served: dict[str, str] = {}

    def file(self, entry: Entry) -> Path:
        path = locate(self._index, entry.folder) / entry.file
        try:
            if is_same_file(self._index, path, entry):
                self._served[entry.name] = entry.fingerprint
                return path
            if entry.name not in self._served and update_unlabelled(self._index, entry, path):
                self._served[entry.name] = current_fingerprint(path)
                return path
        except OSError as error:
            raise ImageError(
                f"{path}: {error.strerror}; if it was moved, run `c2fnet check --images FOLDER`"
            ) from error
        raise ImageError(
            f"{path}: has changed since it was added; put the original back, or run `c2fnet check`"
        )

    def keep_served(self, entry: Entry, shape: tuple[int, ...]) -> None:
        """Before a mask is saved: another process may have renewed its entry meanwhile."""
        served = self._served.get(entry.name, entry.fingerprint)
        if served == entry.fingerprint or len(shape) != 2:
            return
        if self._index.revisions("name = ?", entry.name):
            raise ImageError(f"{entry.name}: was replaced and labelled since it was opened here")
        entry = replace(entry, fingerprint=served, stamp="", rows=shape[0], columns=shape[1])
        self._index.update([entry])
