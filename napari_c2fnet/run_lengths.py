"""Masks in a few kilobytes."""

from dataclasses import dataclass

import numpy as np

FEW_RUNS = 1000
"""With more pixels than this for each run, filling the runs is faster than `np.repeat`."""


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
        ends, filled = np.cumsum(self.lengths), np.flatnonzero(self.values)
        if len(filled) * FEW_RUNS > ends[-1]:
            return np.repeat(self.values, self.lengths).reshape(self.shape)
        flat = np.zeros(ends[-1], self.values.dtype)
        runs = (x[filled].tolist() for x in (ends - self.lengths, ends, self.values))
        for start, end, value in zip(*runs, strict=True):
            flat[start:end] = value
        return flat.reshape(self.shape)

    def shifted(self, step: int) -> RunLengths:
        """With `step` added to every value but 0."""
        values = np.where(self.values, self.values.astype(int) + step, 0)
        return RunLengths(values.astype(np.min_scalar_type(values.max())), self.lengths, self.shape)

    def covers_as(self, other: RunLengths) -> bool:
        """Whether the same pixels are not 0."""
        return np.array_equal(self._edges(), other._edges())

    def _edges(self) -> np.ndarray:
        return (np.cumsum(self.lengths) - self.lengths)[np.diff(self.values > 0, prepend=False)]

    def equals(self, other: RunLengths) -> bool:
        same_values = np.array_equal(self.values, other.values)
        return same_values and np.array_equal(self.lengths, other.lengths)
