"""`cache/frames.sqlite`: what the model has found in the frames of clips. Safe to delete."""

import io
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project.score_cache import opened
from napari_c2fnet.run_lengths import RunLengths

SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS frames (
    clip TEXT, frame INTEGER, model TEXT, flags INTEGER, basis INTEGER, tracks INTEGER,
    proposal BLOB, tracked BLOB, PRIMARY KEY (clip, frame)
);
"""


@dataclass(frozen=True)
class Scan:
    flags: int
    proposal: RunLengths
    basis: int = 0
    """A checksum of the keyframes that it was tracked from; 0 if it was only scanned."""
    tracks: int = 0
    """A bit for each id in `tracked`."""
    tracked: RunLengths | None = None


class FrameCache:
    def __init__(self, project: Path, clip: str, model: str) -> None:
        """Rows that another `model` has made do not count, and are replaced."""
        self._path, self._key = project / "cache" / "frames.sqlite", (clip, model)

    def put(self, frame: int, scan: Scan) -> None:
        sql = "INSERT OR REPLACE INTO frames VALUES (?1, ?3, ?2, ?4, ?5, ?6, ?7, ?8)"
        masks = _packed(scan.proposal), scan.tracked and _packed(scan.tracked)
        with suppress(ProjectError), opened(self._path, SCHEMA) as db:
            db.execute(sql, (*self._key, frame, scan.flags, scan.basis, scan.tracks, *masks))

    def get(self, frame: int) -> Scan | None:
        columns = "flags, proposal, basis, tracks, tracked"
        for flags, proposal, basis, tracks, tracked in self._rows(columns, "frame = ?", frame):
            with suppress(RuntimeError, ValueError):
                return Scan(flags, _runs(proposal), basis, tracks, tracked and _runs(tracked))
        return None

    def summary(self, count: int) -> np.ndarray:
        """(rows, 4): each frame's number, flags, basis and tracks."""
        rows = self._rows("frame, flags, basis, tracks", "frame < ?", count)
        return np.array(rows, np.int64).reshape(-1, 4)

    def _rows(self, columns: str, where: str, value: int) -> list[tuple]:  # type: ignore[type-arg]
        sql = f"SELECT {columns} FROM frames WHERE clip = ? AND model = ? AND {where}"
        with suppress(ProjectError), opened(self._path, SCHEMA) as db:
            return db.execute(sql, (*self._key, value)).fetchall()
        return []


def _packed(runs: RunLengths) -> bytes:
    np.save(buffer := io.BytesIO(), np.column_stack([runs.shape, [runs.values, runs.lengths]]))
    return bytes(zstd_encode(buffer.getvalue()))


def _runs(packed: bytes) -> RunLengths:
    table = np.load(io.BytesIO(zstd_decode(packed)), allow_pickle=False)
    values, lengths = table[:, 1:]
    shape = tuple(table[:, 0].tolist())
    return RunLengths(values.astype(np.min_scalar_type(values.max())), lengths, shape)
