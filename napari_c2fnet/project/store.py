"""`labels.zarr`: one single-chunk array for each revision of a mask, written once."""

import json
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from imagecodecs import zstd_decode
from zarr.abc.buffer import Buffer
from zarr.codecs import ZstdCodec

from napari_c2fnet.errors import DamageError
from napari_c2fnet.files import in_bulk, rename, replacing, sync
from napari_c2fnet.project.records import FORMAT

STORE = "labels.zarr"
CHUNK = "c.0.0"
METADATA = "zarr.json"


class MaskStore:
    """Whoever writes to it holds the index's write lock."""

    def __init__(self, project: Path) -> None:
        self.path = project / STORE
        self._incoming = project / "incoming"

    def create(self) -> None:
        if not (self.path / METADATA).exists():
            self.path.mkdir(exist_ok=True)
            self.describe([])
            sync(self.path.parent)

    def describe(self, classes: list[dict[str, str]]) -> None:
        """The group's attributes hold what is needed to understand its arrays."""
        attributes = {"format": FORMAT, "classes": classes}
        group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
        with replacing(self.path / METADATA) as partial:
            partial.write_text(json.dumps(group, indent=1), "ascii")

    def description(self) -> dict[str, Any]:
        """Empty if it cannot be read."""
        with suppress(DamageError), self._reading(METADATA):
            return dict(json.loads((self.path / METADATA).read_bytes())["attributes"])
        return {}

    def keys(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("[!.@]*") if path.is_dir())

    def write(
        self,
        key: str,
        mask: np.ndarray,
        attributes: dict[str, Any],
        make_way: Callable[[], object] = lambda: None,
    ) -> None:
        """The array appears whole and on the disk, or not at all.

        `make_way` removes an array of the same key, at the last moment.
        """
        self.sweep()
        staged = self._incoming / key
        attributes = json.loads(json.dumps(attributes))
        try:
            with zarr_folder(staged) as folder:
                zarr.create_array(
                    folder,
                    data=mask,
                    chunks=mask.shape,
                    compressors=ZstdCodec(level=1, checksum=True),
                    chunk_key_encoding={"name": "default", "separator": "."},
                    attributes=attributes | {"checksum": _checksum(attributes)},
                    config={"write_empty_chunks": True},
                )
            with in_bulk():  # The commit of the array's row waits for the drive.
                for path in (staged / CHUNK, staged / METADATA, staged):
                    sync(path)
                make_way()
                rename(staged, self.path / key)
                sync(self.path)
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def read(self, key: str) -> np.ndarray:
        with self._reading(key):
            array = zarr.open_array(self.path / key, mode="r", zarr_format=3)
            # zarr would read a chunk that it does not find as zeros: "nothing here".
            named = array.metadata.encode_chunk_key((0, 0)) == CHUNK and array.chunks == array.shape
            if not (named and (self.path / key / CHUNK).stat().st_size):
                raise ValueError("it has no chunk")
            image = array.attrs.asdict()["image"]
            if array.shape != (image["rows"], image["columns"]):  # type: ignore[call-overload, index]
                raise ValueError("its shape is not its image's")
            return np.asarray(array)

    def salvage(self, key: str, shape: tuple[int, int]) -> np.ndarray:
        """Reads a chunk without its metadata. The chunk's own checksum vouches for it."""
        with self._reading(key):
            chunk = (self.path / key / CHUNK).read_bytes()
            try:
                content = zstd_decode(chunk)
            except RuntimeError:  # On Windows, release 0.1.0 cut off a last byte of 0x1A.
                content = zstd_decode(chunk + b"\x1a")
            wide = len(content) > shape[0] * shape[1]
            return np.frombuffer(content, "<u2" if wide else "u1").reshape(shape)

    def attributes(self, key: str) -> dict[str, Any]:
        with self._reading(key):
            attributes = dict(json.loads((self.path / key / METADATA).read_bytes())["attributes"])
            if attributes.pop("checksum") != _checksum(attributes):
                raise ValueError("its attributes fail their checksum")
            return attributes

    def discard(self, key: str) -> None:
        """Moved out first, so that a kill never leaves half an array that looks like damage."""
        with suppress(OSError):  # What is left behind only takes room.
            self._incoming.mkdir(exist_ok=True)
            shutil.rmtree(rename(self.path / key, self._incoming / f"{key}.discarded"))

    def sweep(self) -> None:
        """Removes what killed saves left. Nobody was told that any of it was saved."""
        with suppress(OSError):
            for leftover in self._incoming.iterdir():
                shutil.rmtree(leftover, ignore_errors=True)

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError, LookupError, TypeError) as error:
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise DamageError(
                f"{self.path / key}: damaged or missing ({cause}); run `c2fnet check`"
            ) from error


@contextmanager
def zarr_folder(path: Path) -> Iterator[dict[str, Buffer]]:
    """Yields a store in memory, whose files are then written into the new folder `path`.

    zarr's own writing renames each file, and gives up at once if an antivirus has it open.
    """
    files: dict[str, Buffer] = {}
    yield files
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.to_bytes())


def _checksum(attributes: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(attributes, sort_keys=True).encode())
