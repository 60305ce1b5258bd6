"""`c2fnet carry`: giving drafts to the frames around each label."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from napari_c2fnet.classification.suggester import ClassSuggester
from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.inference.view import View
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, TO_DO, Details, Entry, Revision, State
from napari_c2fnet.tracking.propagation import by_feature_matching, by_optical_flow
from napari_c2fnet.tracking.sequences import REACH, sequences

WELL_ALIGNED = 0.9
ORIGIN = "video"


@dataclass(frozen=True)
class Carried:
    drafts: list[str]
    """The names of the images that were given a new draft."""
    problems: list[str]

    @property
    def summary(self) -> str:
        return f"Carried labels to {plural(len(self.drafts), 'frame')}, as drafts."


def propagate_along(source: View, ids: np.ndarray, views: Iterable[View]) -> Iterator[np.ndarray]:
    """The ids of each view in turn, ending at the first that is unsure."""
    # Each step blurs an outline a little, so a frame is the key while it lines up well.
    key = last = source, ids
    for view in views:
        found = by_optical_flow(*key, view, WELL_ALIGNED)
        if found is None:
            found = by_optical_flow(*(key := last), view)
        if found is not None:
            last = view, found
        elif (found := by_feature_matching(source, ids, view)) is None:
            return
        yield found


def classes_for(
    view: View, found: np.ndarray, ids: np.ndarray, label: Revision, suggester: ClassSuggester
) -> dict[int, str]:
    """Carried objects keep the classes that they have in `ids`, and new ones get a suggestion."""
    top = int(ids.max())
    suggested = suggester.suggest(view.embedding, found) if found.max() > top else {}
    kept = label.classes_of(i for i in object_ids(found) if i <= top)
    return kept | {i: name for i, name in suggested.items() if i > top}


def carry_labels(
    project: Project,
    *,
    reach: int = REACH,
    segmenter: Segmenter | None = None,
    device: str | None = None,
    progress: Progress = no_progress,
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
    suggester = ClassSuggester(project, segmenter)
    suggester.update(progress)
    look = lru_cache(2)(lambda name: segmenter.look(project.image(name)))
    for done, (start, *names) in enumerate(walks):
        progress("Carrying labels", done, len(walks))
        try:
            for name, found, classes in _carried(project, look, suggester, start, names):
                details = Details(
                    origin=ORIGIN, classes=classes, model=version, weights=segmenter.fingerprint
                )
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
    project: Project,
    look: Callable[[str], View],
    suggester: ClassSuggester,
    start: str,
    names: Sequence[str],
) -> Iterator[tuple[str, np.ndarray, dict[int, str]]]:
    if label := project.label(start):
        ids = project.read(label)
        for name, found in zip(
            names, propagate_along(look(start), ids, map(look, names)), strict=False
        ):
            yield name, found, classes_for(look(name), found, ids, label, suggester)


def _store(project: Project, name: str, ids: np.ndarray, details: Details) -> bool:
    revisions = project.revisions(name)
    if project.entry(name).state not in TO_DO or any(r.details.origin != ORIGIN for r in revisions):
        return False
    for earlier in revisions[-1:]:
        same_classes = details.classes.items() <= earlier.details.classes.items()
        if same_classes and np.array_equal(project.read(earlier), ids):
            return False
    project.draft(name, ids, details)
    return True
