"""What a viewer draws for an editor, worked out ahead so that drawing takes no time."""

from dataclasses import dataclass

import numpy as np

from napari_c2fnet.marks import Box, Mark
from napari_c2fnet.project.records import Review
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.undo import Step

MAX_EDGES = 200_000
"""A mask with more is noise, and is shown by its fill alone."""


@dataclass(frozen=True)
class RenderState:
    editor: Editor
    step: Step
    selected: int
    objects: np.ndarray
    edges: np.ndarray
    """(N, 2, 2): where each piece of outline starts and ends, as (row, column)."""
    owners: np.ndarray
    """(N,): the object that each piece belongs to."""
    hint_edges: np.ndarray
    review: Review | None
    selection: tuple[int, ...]

    @classmethod
    def of(cls, editor: Editor) -> RenderState:
        objects = editor.step.ids_array(editor.selected)
        hint = np.empty((0, 2, 2)) if (doubted := editor.hint) is None else outline(doubted, 1)[0]
        step = editor.step
        lines = outline(objects * ~step.covered_by(step.hidden) if step.hidden else objects)
        return cls(
            editor, step, editor.selected, objects, *lines, hint, editor.review, editor.selection
        )

    def is_of(self, editor: Editor | None) -> bool:
        """Whether it shows `editor` as that is now."""
        shown = self.step, self.selected, self.selection, self.review
        return self.editor is editor and shown == (
            editor.step,
            editor.selected,
            editor.selection,
            editor.review,
        )


def outline(objects: np.ndarray, longest: int = 2**20) -> tuple[np.ndarray, np.ndarray]:
    """Lines along the cracks between pixels, so that they cover no pixel of either side."""
    box = Box.around(objects != 0)
    padded = np.pad(objects[box.slices], 1)
    pieces, owners = [], []
    for axis, ids in enumerate((padded, np.ascontiguousarray(padded.T))):
        above, below = ids[:-1, 1:-1], ids[1:, 1:-1]
        row, column = np.divmod(np.flatnonzero(above != below), max(above.shape[1], 1))
        owner = np.maximum(above[row, column], below[row, column])
        # Cracks in a straight line make one piece, of at most the `longest` length.
        key = np.stack([row, column - np.arange(len(row)), owner, column // longest])
        first = np.flatnonzero(np.diff(key, prepend=-1).any(0))
        row, left, right = (
            row[first],
            column[first],
            column[first] + np.diff(first, append=len(row)),
        )
        ends = np.stack([row, left, row, right], 1).reshape(-1, 2, 2) - 0.5
        pieces.append(ends[..., ::-1] if axis else ends)
        owners.append(owner[first])
    count = sum(map(len, owners))
    shown = slice(count if count <= MAX_EDGES else 0)
    return np.concatenate(pieces)[shown] + (box.top, box.left), np.concatenate(owners)[shown]


def mark_lines(mark: Mark, reach: float) -> np.ndarray:
    """(N, 2, 2) lines for a box or a scribble; a click is a plus or a minus of `reach` pixels."""
    points = np.array(mark.points, float)
    if isinstance(mark, Box):
        (top, left), (bottom, right) = points[0] - 0.5, points[1] + 0.5
        points = np.array([(top, left), (top, right), (bottom, right), (bottom, left), (top, left)])
    elif len(points) == 1:
        arms = np.array([[(0, -1), (0, 1)], [(-1, 0), (1, 0)]])[: 1 + mark.positive]
        beside = arms[:, :1, ::-1] / 7  # Three lines side by side make a bold one.
        return points + reach * np.concatenate([arms - beside, arms, arms + beside])
    return np.stack([points[:-1], points[1:]], 1)


def pin_lines(place: tuple[int, int], radius: float) -> np.ndarray:
    """(N, 2, 2) lines for a bold ring, which leaves the place itself in sight."""
    angles = np.linspace(0, 2 * np.pi, 25)
    ring = np.column_stack([np.sin(angles), np.cos(angles)])
    sides = np.stack([ring[:-1], ring[1:]], 1)
    return place + radius * np.concatenate([0.94 * sides, sides, 1.06 * sides])
