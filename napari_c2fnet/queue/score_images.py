"""Looking at a project's images in the background, so that the queue can rank them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from napari_c2fnet.batch.executors import open_executor
from napari_c2fnet.batch.streaming import Outcomes, stream
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.files import current_fingerprint
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.inference.view import View
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import TO_DO
from napari_c2fnet.project.score_cache import POOL, Score

CHUNK = 8
"""The fewest scores that are stored at a time."""
MOST_UNSAVED = 512


@dataclass(frozen=True)
class Scored:
    count: int
    problems: list[str]

    @property
    def summary(self) -> str:
        if self.count or self.problems:
            return f"Scored {plural(self.count, 'image')}."
        return "The scores are up to date."


def _outcomes(path: Path, segmenter: Segmenter, names: Sequence[str]) -> Outcomes[str, Score]:
    def score(name: str, view: View) -> Score:
        proposal, label = view.propose(), project.label(name)
        agreement = (
            dice(proposal, project.cropped(name, project.read(label) > 0)) if label else None
        )
        area, key = float(proposal.mean()), label.key if label else None
        return Score(
            name, segmenter.fingerprint, view.confidence, area, view.summary, key, agreement
        )

    with Project.open(path) as project:
        yield from stream(
            segmenter, names, project.cropped, score, lambda n: project.entry(n).frame is not None
        )


def _unscored(project: Project, model: str, labels: int | None, to_do: int | None) -> list[str]:
    done, names = (
        project.scores.done(model),
        [entry.name for entry in project.entries(TO_DO)],
    )
    if to_do is not None:  # Otherwise the order stays, in which videos decode fastest.
        names.sort(key=lambda name: zlib.crc32(name.encode()))
    newest = project.labels()[::-1][:labels]
    stale = [label.name for label in newest if done.get(label.name) != label.key]
    return stale + [name for name in names[:to_do] if name not in done]


def score_project(
    path: str | Path,
    *,
    labels: int | None = POOL,
    to_do: int | None = POOL,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Scored:
    """Brings the scores up to date with the model in use, and stores them as it goes.

    It takes the newest `labels`, and an even sample of the images `to_do`; None means all.
    `scheduler` is the address of a Dask cluster to do the work.
    """
    with Project.open(path) as project:
        weights = project.models.file()
        if not (names := _unscored(project, current_fingerprint(weights), labels, to_do)):
            return Scored(0, [])
        problems: list[str] = []
        unsaved: list[Score] = []
        with open_executor(weights, device, "fast", scheduler, progress) as executor:
            progress("Ranking images", 0, len(names))
            outcomes = executor.map(partial(_outcomes, project.path), names)
            try:
                for done, (_, outcome) in enumerate(outcomes, 1):
                    if isinstance(outcome, Score):
                        unsaved.append(outcome)
                    else:
                        problems.append(str(outcome))
                    # Often at first, for the queue that waits; seldom later, for a fast cluster.
                    if len(unsaved) >= min(CHUNK + done // 100, MOST_UNSAVED):
                        project.scores.put(unsaved)
                        unsaved.clear()
                    progress("Ranking images", done, len(names))
            finally:
                project.scores.put(unsaved)
    return Scored(len(names) - len(problems), list(dict.fromkeys(problems)))
