"""Finding an entry's file, and making sure that it is the one that was added."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_c2fnet.errors import ImageError
from napari_c2fnet.files import current_fingerprint, fingerprint, stamp
from napari_c2fnet.images.bare_images import picture_checksum
from napari_c2fnet.images.raster import reading
from napari_c2fnet.images.reading import image_shapes, read_image
from napari_c2fnet.project.adding import locate, relative
from napari_c2fnet.project.index import Index
from napari_c2fnet.project.records import Entry
from napari_c2fnet.project.store import MaskStore


def register_folder(index: Index, root: Path) -> str:
    """How entries are to name a folder. Where it is now is kept too, in case the project moves."""
    folder = relative(root, index.path.parent)
    if index.setting(f"folder {folder}") != str(root):
        index.set(f"folder {folder}", str(root))
        with suppress(OSError):  # A folder that is renamed keeps this number.
            index.set(f"inode {folder}", root.stat().st_ino)
    return folder


def is_same_file(index: Index, path: Path, entry: Entry, *, quick: bool) -> bool:
    """`quick` trusts an unchanged size and time, which files from one archive can share."""
    unchanged = quick and stamp(path) == entry.stamp
    # On Windows nothing shows that a file was overwritten, so a still is not taken from the cache.
    digest = fingerprint if entry.frame is None else current_fingerprint
    return unchanged or digest(path) in fingerprints(index, entry)


def fingerprints(index: Index, entry: Entry) -> list[str]:
    """The file's own, and those of changed files that a user has vouched for."""
    return [entry.fingerprint, *index.setting(f"changed {entry.fingerprint}", [])]


def accept_changed_file(index: Index, frames: Sequence[Entry], path: Path) -> bool:
    """Takes a changed file for the same pictures, if they are. Their identity stays.

    Masks of format 1 have no checksum of their picture, so for those only the size is compared.
    """
    shapes, (own, *others) = image_shapes(path), fingerprints(index, frames[0])
    store = MaskStore(index.path.parent)
    fits = all(shapes.get(entry.frame) == entry.shape for entry in frames) and all(
        picture == picture_checksum(path, entry.frame)
        for entry in frames
        for picture in {
            store.attributes(r.key).get("picture") for r in index.revisions("name = ?", entry.name)
        }
        - {None}
    )
    if fits:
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
        self._checksums: dict[tuple[str, int | None], int] = {}

    def image(self, entry: Entry) -> np.ndarray:
        pixels = read_image(path := self.file(entry), entry.frame)
        self._checksum(entry, path, pixels)
        return pixels

    def checksum(self, entry: Entry) -> int | None:
        """Of the picture that a mask is drawn on; None if that cannot be read now."""
        known = self._checksums.get((self._served.get(entry.name, ""), entry.frame))
        with suppress(ImageError):
            return known or self._checksum(entry, self.file(entry), None)
        return None

    def _checksum(self, entry: Entry, path: Path, pixels: np.ndarray | None) -> int:
        if (key := (self._served[entry.name], entry.frame)) not in self._checksums:
            with reading(path):
                self._checksums[key] = picture_checksum(path, entry.frame, pixels)
        return self._checksums[key]

    def file(self, entry: Entry, *, thorough: bool = False) -> Path:
        """A still image is always read in full to be sure, and a video only if `thorough`."""
        path = locate(self._index, entry.folder) / entry.file
        try:
            if is_same_file(
                self._index, path, entry, quick=entry.frame is not None and not thorough
            ):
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


def renamed_to(index: Index, root: Path) -> str | None:
    """The project's folder that is gone, if `root` is that folder under a new name."""
    for (folder,) in index.query("SELECT DISTINCT folder FROM images"):
        if locate(index, folder).is_dir():
            continue
        first = "position IN (SELECT position FROM images WHERE folder = ? LIMIT 20)"
        same_inode = index.setting(f"inode {folder}") == root.stat().st_ino
        for entry in index.entries(first, folder):
            path = root / entry.file
            if path.is_file() and (same_inode or is_same_file(index, path, entry, quick=True)):
                return folder
    return None
