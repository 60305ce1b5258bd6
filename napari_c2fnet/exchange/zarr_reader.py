"""Reading a zarr array that someone else wrote. zarr itself trusts whatever a file says."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import zarr

from napari_c2fnet.exchange.import_source import Shape, check_shape
from napari_c2fnet.images.raster import MAX_PIXELS

MAX_CHUNKS = 100_000
SHARDS, CHECKSUM, CHECKSUM_BYTES = "sharding_indexed", "crc32c", 4
UNPACKERS: dict[str, Any] = {
    "blosc": imagecodecs.blosc_decode,
    "zstd": imagecodecs.zstd_decode,
    "gzip": imagecodecs.gzip_decode,
    "zlib": imagecodecs.zlib_decode,
    "lz4": partial(imagecodecs.lz4_decode, header=True),
}
# A file names its own codecs, and one of those that zarr would load is pickle.
CODECS = {"bytes", "transpose", SHARDS, CHECKSUM, *UNPACKERS}


def read_plane(folder: Path, shape: Shape) -> np.ndarray:
    """Whole numbers of the image's `shape`. Raises `ValueError`."""
    array = zarr.open_array(folder, mode="r")
    codecs = list(_codecs(array.metadata.to_dict()))
    if unknown := set(codecs) - CODECS:
        raise ValueError(f"uses the codec {min(unknown)}, which is not read")
    packers = [codec for codec in codecs if codec in UNPACKERS]
    if len(packers) > 1 or codecs.count(SHARDS) > bool(array.shards):
        raise ValueError("is packed twice over, which is not read")
    if math.prod(array.shape[:-2]) != 1 or array.ndim < 2 or array.dtype.kind not in "bui":
        raise ValueError("is not one plane of whole numbers")
    check_shape((array.shape[-2], array.shape[-1]), shape)
    if math.prod(array.shards or array.chunks) > MAX_PIXELS or array.nchunks > MAX_CHUNKS:
        raise ValueError("its chunks are too large, or too many")
    # zarr unpacks a chunk to whatever size it claims, so each is first tried within its own.
    room = math.prod(array.chunks) * array.dtype.itemsize
    for chunk in _chunks(array, folder, room):
        for packer in packers:
            try:
                UNPACKERS[packer](chunk, out=room)
            except (RuntimeError, ValueError) as error:
                raise ValueError("a chunk is damaged, or larger than it should be") from error
    return np.asarray(array).reshape(shape)


def _codecs(metadata: Any) -> Iterator[str]:
    """Of zarr's formats 2 and 3, also within shards."""
    for codec in (metadata.get("compressor"), *(metadata.get("filters") or ())):
        if codec:
            yield codec["id"]
    for codec in (*metadata.get("codecs", ()), *metadata.get("index_codecs", ())):
        yield codec["name"]
        yield from _codecs(codec.get("configuration", {}))


def _chunks(array: Any, folder: Path, room: int) -> Iterator[bytes]:
    """As they are stored, less their checksums."""
    count = math.prod(array.shards or array.chunks) // math.prod(array.chunks)
    metadata = array.metadata.to_dict()
    inner = metadata["codecs"][0]["configuration"] if array.shards else metadata
    checked = [codec["name"] for codec in inner.get("codecs", ())][-1:] == [CHECKSUM]
    for file in folder.rglob("*"):
        if not (re.fullmatch(r"c?[\d.]+", file.name) and file.is_file()):
            continue
        if file.stat().st_size > count * (2 * room + 1000):
            raise ValueError("a chunk is larger than it should be")
        data = file.read_bytes()
        for start, size in _index(data, count, inner) if array.shards else [(0, len(data))]:
            if start < len(data):  # An empty chunk of a shard starts at 2⁶⁴ − 1.
                yield data[start : start + size - CHECKSUM_BYTES * checked]


def _index(shard: bytes, count: int, sharding: dict[str, Any]) -> list[list[int]]:
    """The start and the size of each chunk."""
    size = 16 * count + CHECKSUM_BYTES * (len(sharding["index_codecs"]) - 1)
    offset = 0 if sharding["index_location"] == "start" else len(shard) - size
    return np.frombuffer(shard, "<u8", 2 * count, offset).reshape(-1, 2).tolist()
