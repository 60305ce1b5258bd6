"""What a click, a scribble or a box does to an image's objects.

The model cannot tell two polyps from one animal that a twig cuts in two. So until a person
decides on them, the objects that it has found are corrected as one mask, and only then told apart.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_c2fnet.inference.view import View
from napari_c2fnet.marks import Box, Click, Mark, pixels_of
from napari_c2fnet.objects import separate
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.session.undo import UNDECIDED, Step

NEAR = 0.008
"""As a share of what is on screen: about the size that a click is drawn at."""


def answers(
    view: View, before: Step, selected: int, mark: Mark, visible: Box | None
) -> Iterator[Step]:
    owner = selected if isinstance(mark, Box) else before.owner(selected)
    mask, shape = before.covered_by(before.members(owner)), before.objects.shape
    near = NEAR * max(visible.shape if visible else shape)
    standing = ((i, m) for i, m in before.marks if i != owner or not _overrules(mark, m, near))
    marks = (*standing, (owner, mark))
    # Other objects keep their pixels, unless the mark itself lies on them.
    claimed = () if isinstance(mark, Box) else before.objects.array()[pixels_of(mark, shape)]
    free = {*before.members(owner), *claimed} - before.protected
    fixed = before.brushed.array()
    if others := {*before.ids} - free:
        fixed |= before.covered_by(others)
    for answer in view.answers(mask, [m for i, m in marks if i == owner], visible):
        changed = (answer != mask) > fixed
        yield replace(
            with_change(before, selected, owner, changed & answer, changed & mask), marks=marks
        )


def with_change(
    before: Step, selected: int, owner: int, added: np.ndarray, removed: np.ndarray | None = None
) -> Step:
    """What is `added` to the undecided objects joins those that it reaches, or is a new one."""
    objects = before.ids_array(max(selected, before.free_id))
    if removed is not None:
        objects[removed] = 0
    if owner != UNDECIDED or not added.any():
        objects[added] = selected
        return replace(before, objects=RunLengths.of(objects))
    old = before.covered_by(before.undecided) & (objects > 0)
    window = Box.around(old | added).slices
    old, added, undecided, areas = old[window], added[window], set(before.undecided), before.areas
    groups, free = separate(old | added), before.free_id if areas else selected
    kind = np.result_type(objects, np.min_scalar_type(free + int(groups.max())))
    whole = objects.astype(kind, copy=False)
    objects = whole[window]
    for group in np.unique(groups[added]):
        region = groups == group
        reached = np.flatnonzero(np.bincount(objects[region & old])).tolist()
        number = max(reached, key=areas.__getitem__, default=free)
        objects[region & added] = number
        for other in {*reached} - {number}:
            objects[objects == other] = number
        undecided.add(number)
        free += not reached
    return replace(before, objects=RunLengths.of(whole), undecided=frozenset(undecided))


def boxed(step: Step, selected: int, box: Box) -> tuple[Step, int]:
    """The object that a box redraws, or else a new one. Undecided ones in the box are joined."""
    objects, areas = step.objects.array(), step.areas
    if selected not in areas:
        return step, selected
    inside = np.bincount(objects[box.clipped(objects.shape).slices].ravel(), minlength=step.free_id)
    total, inside[[0, *step.protected]] = inside.sum(), 0
    number = int(inside.argmax())
    if inside[number] <= total / 20:
        return step, step.free_id
    if number in step.undecided:
        parts = [i for i in step.undecided if 2 * inside[i] > areas.get(i, 0)]
        objects[step.covered_by(parts)] = number
        step = step.decided([number]).redrawn(objects)
    return step, number


def _overrules(new: Mark, old: Mark, near: float) -> bool:
    """A box starts its object afresh, and a click on top of an opposite one is a change of mind."""
    if isinstance(new, Box):
        return isinstance(old, Box) or new.holds(old)
    if not isinstance(old, Click) or old.positive == new.positive:
        return False
    return bool(np.hypot(*np.subtract(new.points, old.points).T).min() <= near)
