"""Masks in a few kilobytes."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class RunLengths:
    """A 2-D array as runs of equal values, row by row."""

    values: np.ndarray
    lengths: np.ndarray
    shape: tuple[int, ...]

    @classmethod
    def of(cls, array: np.ndarray) -> RunLengths:
        flat = array.ravel()
        starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
        return cls(flat[starts], np.diff(starts, append=flat.size), array.shape)

    def array(self) -> np.ndarray:
        """A new array each time."""
        # Masks have few runs, and filling them is several times faster than `np.repeat`.
        ends, filled = np.cumsum(self.lengths), np.flatnonzero(self.values)
        flat = np.zeros(ends[-1], self.values.dtype)
        runs = (x[filled].tolist() for x in (ends - self.lengths, ends, self.values))
        for start, end, value in zip(*runs, strict=True):
            flat[start:end] = value
        return flat.reshape(self.shape)

    def equals(self, other: RunLengths) -> bool:
        same_values = np.array_equal(self.values, other.values)
        return same_values and np.array_equal(self.lengths, other.lengths)
