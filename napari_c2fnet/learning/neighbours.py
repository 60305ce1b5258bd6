"""Which images are frames of one sequence, and carrying labels along it as drafts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.inference.carrying import follow, match
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.inference.view import View
from napari_c2fnet.learning.kinds import Kinds
from napari_c2fnet.plurals import counted
from napari_c2fnet.progress import Progress, quietly
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, TO_DO, Details, Entry, Revision, State

REACH = 15
"""How many of a project's frames a label is carried over, each way."""
WELL_ALIGNED = 0.9
ORIGIN = "video"
NUMBERED = re.compile(r"(.*?)(\d+)([^\d/]*\.[^./]*)?", re.DOTALL)


@dataclass(frozen=True)
class Carried:
    drafts: list[str]
    """The names of the images that were given a new draft."""
    problems: list[str]

    @property
    def summary(self) -> str:
        return f"Carried labels to {counted(len(self.drafts), 'frame')}, as drafts."


def sequences(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The frames of each file, and each run of files whose names differ in their last number."""
    found: dict[object, list[tuple[int, Entry]]] = defaultdict(list)
    for entry in entries:
        home = entry.folder, entry.group, entry.shape
        if entry.frame is not None:
            found[home, entry.file].append((entry.frame, entry))
        elif numbered := NUMBERED.fullmatch(entry.file):
            found[home, numbered[1], numbered[3]].append((int(numbered[2]), entry))
    return [[entry for _, entry in sorted(run, key=lambda x: x[0])] for run in found.values()]


def labels_near(project: Project, name: str) -> list[Revision]:
    """The nearest label before an image and the nearest after it, the nearer first."""
    here = "(SELECT position FROM images WHERE name = ?1)"
    nearby = project.index.entries(f"position BETWEEN {here} - ?2 AND {here} + ?2", name, REACH)
    for run in sequences(nearby):
        if name in (names := [entry.name for entry in run]):
            at = names.index(name)
            labelled = [i for i, entry in enumerate(run) if entry.state in LABELLED]
            sides = [i for i in labelled if i < at][-1:] + [i for i in labelled if i > at][:1]
            labels = (project.label(names[i]) for i in sorted(sides, key=lambda i: abs(i - at)))
            return [label for label in labels if label]
    return []


def along(source: View, ids: np.ndarray, views: Iterable[View]) -> Iterator[np.ndarray]:
    """The ids of each view in turn, ending at the first that is unsure."""
    # Each step blurs an outline a little, so a frame is the key while it lines up well.
    key = last = source, ids
    for view in views:
        found = follow(*key, view, WELL_ALIGNED)
        if found is None:
            found = follow(*(key := last), view)
        if found is not None:
            last = view, found
        elif (found := match(source, ids, view)) is None:
            return
        yield found


def classes_for(
    view: View, found: np.ndarray, ids: np.ndarray, label: Revision, kinds: Kinds
) -> dict[int, str]:
    """Carried objects keep the classes that they have in `ids`, and new ones get a suggestion."""
    top = int(ids.max())
    suggested = kinds.suggest(view.whole, found) if found.max() > top else {}
    kept = {i: name for i, name in label.details.classes.items() if i <= top and (found == i).any()}
    return kept | {i: name for i, name in suggested.items() if i > top}


def carry_labels(
    project: Project,
    *,
    reach: int = REACH,
    segmenter: Segmenter | None = None,
    device: str | None = None,
    progress: Progress = quietly,
) -> Carried:
    """Gives drafts to the frames within `reach` of a label, each from the label nearest to it.

    Frames that a person has labelled, edited or skipped are left alone. `segmenter`, if one is at
    hand, must hold the project's model in use.
    """
    walks = [walk for run in sequences(project.entries()) for walk in _walks(run, reach)]
    result = Carried([], [])
    if not walks:
        return result
    version = project.models.current()
    segmenter = segmenter or Segmenter(project.models.file(version), device, progress=progress)
    kinds = Kinds(project, segmenter.engine, version)
    kinds.study(progress)
    look = lru_cache(2)(lambda name: segmenter.look(project.image(name)))
    for done, (start, *names) in enumerate(walks):
        progress("Carrying labels", done, len(walks))
        try:
            for name, found, classes in _carried(project, look, kinds, start, names):
                details = Details(origin=ORIGIN, classes=classes, model=version)
                if _store(project, name, found, details):
                    result.drafts.append(name)
                progress("Carrying labels", done, len(walks))
        except (ImageError, DamageError) as error:
            result.problems.append(str(error))
    return Carried(result.drafts, list(dict.fromkeys(result.problems)))


def _walks(run: Sequence[Entry], reach: int) -> Iterator[list[str]]:
    """A labelled frame, then the frames on one side that lie nearer to it than to another."""
    labelled = [i for i, entry in enumerate(run) if entry.state in LABELLED]
    borders = [0, *((a + b) // 2 + 1 for a, b in pairwise(labelled)), len(run)]
    for at, (start, end) in zip(labelled, pairwise(borders), strict=False):
        for side in (run[start : at + 1][::-1], run[at:end]):
            if run[at].state is State.ACCEPTED and len(side) > 1:
                yield [entry.name for entry in side[: reach + 1]]


def _carried(
    project: Project, look: Callable[[str], View], kinds: Kinds, start: str, names: Sequence[str]
) -> Iterator[tuple[str, np.ndarray, dict[int, str]]]:
    if label := project.label(start):
        ids = project.read(label)
        for name, found in zip(names, along(look(start), ids, map(look, names)), strict=False):
            yield name, found, classes_for(look(name), found, ids, label, kinds)


def _store(project: Project, name: str, ids: np.ndarray, details: Details) -> bool:
    revisions = project.revisions(name)
    if project.entry(name).state not in TO_DO or any(r.details.origin != ORIGIN for r in revisions):
        return False
    for earlier in revisions[-1:]:
        if earlier.details.classes == details.classes and np.array_equal(
            project.read(earlier), ids
        ):
            return False
    project.draft(name, ids, details)
    return True
