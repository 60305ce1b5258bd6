"""`labels.zarr`: one single-chunk array for each revision of a mask, written once."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import ZstdCodec

from napari_c2fnet.errors import DamageError
from napari_c2fnet.files import sync

CHUNK = "c.0.0"


class MaskStore:
    def __init__(self, project: Path) -> None:
        self.path = project / "labels.zarr"
        self._incoming = project / "incoming"

    def create(self) -> None:
        if not (self.path / "zarr.json").exists():
            zarr.open_group(self.path, mode="a")
            sync(self.path / "zarr.json")

    def keys(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*") if path.is_dir())

    def write(self, key: str, mask: np.ndarray, attributes: dict[str, Any]) -> None:
        """The array appears whole and on the disk, or not at all."""
        staged = self._incoming / key
        try:
            zarr.create_array(
                staged,
                data=mask,
                chunks=mask.shape,
                compressors=ZstdCodec(level=1, checksum=True),
                chunk_key_encoding={"name": "default", "separator": "."},
                attributes=attributes,
                config={"write_empty_chunks": True},
            )
            for path in (staged / CHUNK, staged / "zarr.json", staged):
                sync(path)
            staged.rename(self.path / key)
            sync(self.path)
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def read(self, key: str) -> np.ndarray:
        with self._opened(key) as array:
            # zarr would read a missing chunk as zeros: "nothing here".
            if not (self.path / key / CHUNK).stat().st_size:
                raise ValueError("its chunk is empty")
            return np.asarray(array)

    def attributes(self, key: str) -> dict[str, Any]:
        with self._opened(key) as array:
            return array.attrs.asdict()

    def discard(self, key: str) -> None:
        """Moved out first, so that a kill never leaves half an array that looks like damage."""
        self._incoming.mkdir(exist_ok=True)
        shutil.rmtree((self.path / key).rename(self._incoming / key))

    @contextmanager
    def _opened(self, key: str) -> Iterator[zarr.Array[Any]]:
        try:
            yield zarr.open_array(self.path / key, mode="r", zarr_format=3)
        except (OSError, ValueError, RuntimeError, KeyError, TypeError) as error:
            raise DamageError(
                f"{self.path / key}: damaged or missing ({error}); run `c2fnet check`"
            ) from error
