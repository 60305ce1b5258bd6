"""`labels.zarr`: one single-chunk array for each revision of a mask, written once."""

import json
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from imagecodecs import zstd_decode
from numcodecs import Zstd

from napari_c2fnet.errors import DamageError
from napari_c2fnet.files import atomic_write, deferred_flush, rename, sync
from napari_c2fnet.project.records import FORMAT, new_key

STORE = "labels.zarr"
REVIEWS, SNAPSHOTS = "reviews", "snapshots"
"""Groups beside the arrays. Each record in one is a group with nothing but attributes."""
VOID = ".void"
CHUNK = "c.0.0"
METADATA = "zarr.json"
CODEC = Zstd(level=1, checksum=True)
SYNC_THREADS = 16
"""A drive serves many waiting requests about as fast as one."""


class MaskStore:
    """Whoever writes to it holds the index's write lock."""

    def __init__(self, project: Path) -> None:
        self.path = project / STORE
        self.in_batch = False
        self._incoming = project / "incoming"
        self._staged: dict[str, Callable[[], object]] = {}

    def create(self) -> None:
        if not (self.path / METADATA).exists():
            self.path.mkdir(exist_ok=True)
            self.describe({"classes": []})
            sync(self.path.parent)

    def describe(self, facts: dict[str, Any]) -> None:
        """The group's attributes hold what is needed to understand its arrays."""
        with atomic_write(self.path / METADATA) as partial:
            partial.write_text(json.dumps(_group({"format": FORMAT} | facts), indent=1), "ascii")

    def description(self) -> dict[str, Any]:
        """Empty if it cannot be read."""
        with suppress(DamageError), self._reading(METADATA):
            return dict(json.loads((self.path / METADATA).read_bytes())["attributes"])
        return {}

    def keys(self) -> list[str]:
        void = tuple(self.void())
        found = set(_folders(self.path)) - {REVIEWS, SNAPSHOTS}
        return sorted(key for key in found if not key.startswith(void))

    def void(self) -> list[str]:
        """Arrays whose keys begin with one of these do not count, and are on their way out."""
        return [path.stem for path in self.path.glob(f"*{VOID}")]

    def make_void(self, start: str) -> None:
        """Many arrays are written, or deleted, as one while this stands."""
        (self.path / f"{start}{VOID}").touch()
        sync(self.path)

    def lift_void(self, start: str) -> None:
        (self.path / f"{start}{VOID}").unlink(missing_ok=True)
        sync(self.path)

    def record_keys(self, kind: str) -> list[str]:
        return sorted(_folders(self.path / kind))

    def record(self, kind: str, key: str) -> dict[str, Any]:
        return self.attributes(f"{kind}/{key}")

    def write_record(self, kind: str, key: str, attributes: dict[str, Any]) -> None:
        """It appears whole and on the disk, or not at all. One of the same key is kept."""
        for path, content in ((kind, {}), (f"{kind}/{key}", _signed(attributes))):
            if not (target := self.path / path).exists():
                (folder := self._incoming / new_key()).mkdir(parents=True)
                (folder / METADATA).write_text(json.dumps(_group(content)), "ascii")
                with deferred_flush():
                    sync(folder / METADATA)
                    sync(folder)
                sync(rename(folder, target).parent)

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
        metadata = _metadata(mask.shape, mask.dtype.name) | {"attributes": _signed(attributes)}
        with self.batch():
            self._staged[key] = make_way
            (folder := self._incoming / key).mkdir(parents=True)
            pixels = np.ascontiguousarray(mask, mask.dtype.newbyteorder("<"))
            (folder / CHUNK).write_bytes(CODEC.encode(pixels))
            (folder / METADATA).write_text(json.dumps(metadata), "ascii")

    @contextmanager
    def batch(self) -> Iterator[None]:
        """What is written inside waits in `incoming/`. At the end it is synced and moved in."""
        if self.in_batch:
            yield
            return
        self.sweep()
        self.in_batch = True
        try:
            yield
            if self._staged:
                self._publish()
        finally:
            self.in_batch, self._staged = False, {}
            self.sweep()

    def read(self, key: str) -> np.ndarray:
        """Without zarr, which takes five times as long and reads a missing chunk as zeros."""
        with self._reading(key):
            metadata = json.loads((self._folder(key) / METADATA).read_bytes())
            image = metadata["attributes"]["image"]
            if metadata["shape"] != [image["rows"], image["columns"]]:
                raise ValueError("its shape is not its image's")
            return _decoded((self._folder(key) / CHUNK).read_bytes(), metadata["shape"])

    def verify(self, key: str) -> None:
        """Raises `DamageError` unless other programs, which use zarr, read the same mask."""
        import zarr

        with self._reading(key):
            array = zarr.open_array(self.path / key, mode="r", zarr_format=3)
            mask = self.read(key)
            if array.chunks != mask.shape or not np.array_equal(array[...], mask):
                raise ValueError("its metadata is wrong")

    def salvage(self, key: str, shape: tuple[int, int]) -> np.ndarray:
        """Reads a chunk without its metadata. The chunk's own checksum proves it whole."""
        with self._reading(key):
            chunk = (self.path / key / CHUNK).read_bytes()
            try:
                return _decoded(chunk, shape)
            except RuntimeError:  # On Windows, release 0.1.0 cut off a last byte of 0x1A.
                return _decoded(chunk + b"\x1a", shape)

    def attributes(self, key: str) -> dict[str, Any]:
        with self._reading(key):
            attributes = dict(json.loads((self._folder(key) / METADATA).read_bytes())["attributes"])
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

    def _folder(self, key: str) -> Path:
        return (self._incoming if key in self._staged else self.path) / key

    def _publish(self) -> None:
        if len(self._staged) > 1:
            with ThreadPoolExecutor(SYNC_THREADS) as pool:
                list(pool.map(self._sync, self._staged))
        else:  # The last save comes as Python exits, when it starts no more threads.
            list(map(self._sync, self._staged))
        for key, make_way in self._staged.items():
            make_way()
            rename(self._incoming / key, self.path / key)
        with deferred_flush():
            sync(self.path)

    def _sync(self, key: str) -> None:
        with deferred_flush():  # The commit of the array's row waits for the drive.
            for name in (CHUNK, METADATA, ""):
                sync(self._incoming / key / name)

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError, LookupError, TypeError) as error:
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise DamageError(
                f"{self.path / key}: damaged or missing ({cause}); run `c2fnet check`"
            ) from error


def _decoded(chunk: bytes, shape: Sequence[int]) -> np.ndarray:
    content = bytearray(zstd_decode(chunk))
    wide = len(content) > shape[0] * shape[1]
    return np.frombuffer(content, "<u2" if wide else "u1").reshape(shape)


def _metadata(shape: tuple[int, ...], dtype: str) -> dict[str, Any]:
    """What zarr writes for such an array, less its attributes. A test compares the two."""
    order = {"configuration": {"endian": "little"}} if dtype != "uint8" else {}
    return {
        "shape": list(shape),
        "data_type": dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(shape)}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": 0,
        "codecs": [
            {"name": "bytes"} | order,
            {"name": "zstd", "configuration": {"level": 1, "checksum": True}},
        ],
        "zarr_format": 3,
        "node_type": "array",
        "storage_transformers": [],
    }


def _folders(parent: Path) -> Iterator[str]:
    return (path.name for path in parent.glob("[!.@]*/"))


def _group(attributes: dict[str, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}


def _signed(attributes: dict[str, Any]) -> dict[str, Any]:
    attributes = json.loads(json.dumps(attributes))
    return attributes | {"checksum": _checksum(attributes)}


def _checksum(attributes: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(attributes, sort_keys=True).encode())
