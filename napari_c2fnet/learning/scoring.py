"""Looking at a project's images in the background, so that the queue can rank them."""

import zlib
from collections.abc import Iterator
from pathlib import Path

from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.learning.scores import POOL, Score, Scores
from napari_c2fnet.progress import Progress, quietly
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import TO_DO

CHUNK = 8


def score(project: Project, segmenter: Segmenter, version: int, name: str) -> Score:
    view, label = segmenter.look(project.image(name)), project.label(name)
    proposal = view.propose()
    agreement = dice(proposal, project.read(label) > 0) if label else None
    area, key = float(proposal.mean()), label.key if label else None
    return Score(name, version, view.confidence, area, view.summary, key, agreement)


def score_each(
    project: Project, segmenter: Segmenter, version: int, names: list[str]
) -> Iterator[Score]:
    for name in names:
        try:
            yield score(project, segmenter, version, name)
        except (ImageError, DamageError):
            continue  # It is reported when someone opens it.


def unscored(project: Project, version: int, everything: bool = False) -> list[str]:
    """What `version` has yet to score, the most useful first.

    Unless `everything` is asked for, that is the newest labels and an even sample of the images
    to do: all that the queue looks at.
    """
    done, limit = Scores(project).done(version), None if everything else POOL
    to_do = [entry.name for entry in project.entries(TO_DO)]
    to_do.sort(key=lambda name: zlib.crc32(name.encode()))
    labels = project.labels()[::-1][:limit]
    stale = [label.name for label in labels if done.get(label.name) != label.key]
    return stale + [name for name in to_do[:limit] if name not in done]


def score_project(
    path: str | Path,
    everything: bool = False,
    device: str | None = None,
    progress: Progress = quietly,
) -> int:
    """Brings the scores up to date with the model in use. Returns how many images it scored."""
    with Project.open(path) as project:
        version = project.models.current()
        if not (names := unscored(project, version, everything)):
            return 0
        segmenter = Segmenter(
            project.models.file(version), device, quality="fast", progress=progress
        )
        for start in range(0, len(names), CHUNK):
            progress("Ranking images", start, len(names))
            chunk = names[start : start + CHUNK]
            Scores(project).put(list(score_each(project, segmenter, version, chunk)))
    return len(names)
