"""Accepting the surest proposals by the page. What is accepted is exactly what was drawn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from napari_c2fnet.classification.suggester import ClassSuggester
from napari_c2fnet.errors import ImageError
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Details
from napari_c2fnet.queue.ranking import Queue
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.thumbnails import PAGE, thumbnail


@dataclass(frozen=True)
class SureProposal:
    name: str
    version: int
    weights: str
    estimate: str
    sure: bool
    """False also where nothing was found: a thumbnail hides a missed object too well."""
    mask: RunLengths
    classes: dict[int, str]
    """Suggested, or else the project's first; empty if the project has only one."""
    thumbnail: np.ndarray
    """RGB, with the outline on it."""

    @property
    def caption(self) -> str:
        return ", ".join([self.estimate, *self.classes.values()])


def surest_page(
    project: Project, model: Model, without: Collection[str] = (), progress: Progress = no_progress
) -> list[SureProposal]:
    """The surest of the unseen images that have been ranked."""
    names = [name for name in Queue(project).surest(PAGE + len(without)) if name not in without]
    suggester, choices, items = (
        ClassSuggester(project, model.segmenter),
        project.classes.names(),
        [],
    )
    suggester.update(progress)
    for done, name in enumerate(names[:PAGE]):
        progress("Preparing the page", done, len(names[:PAGE]))
        try:
            image = project.image(name)
        except ImageError:
            continue  # It is reported when someone opens it.
        prediction = model.predict(image, project.area(name))
        mask = prediction.proposal.objects
        picture = thumbnail(image, mask.array())
        classes = dict.fromkeys(prediction.proposal.ids if choices[1:] else (), choices[0])
        classes |= suggester.suggest(prediction.view.embedding, mask.array())
        sure = prediction.view.is_sure
        items.append(
            SureProposal(
                name,
                model.version,
                prediction.weights,
                prediction.estimate,
                sure,
                mask,
                classes,
                picture,
            )
        )
    return items


def accept_items(project: Project, items: Sequence[SureProposal]) -> int:
    """Passes over images that someone has worked on meanwhile. Returns how many it accepted."""
    items = [item for item in items if not project.revisions(item.name)]
    for item in items:
        details = Details(
            origin="review",
            classes=item.classes,
            model=item.version,
            weights=item.weights,
            unchanged=True,
        )
        project.accept(item.name, item.mask.array(), details)
    return len(items)
