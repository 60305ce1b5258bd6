"""Accepting the surest proposals by the page. What is accepted is exactly what was drawn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_c2fnet.classification.suggester import ClassSuggester
from napari_c2fnet.errors import ImageError
from napari_c2fnet.finetuning.gate import is_sure
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Details
from napari_c2fnet.queue.ranking import Queue
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.session.model import Model

PAGE = 12
THUMBNAIL = (160, 230)


@dataclass(frozen=True)
class ReviewItem:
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


def review_page(
    project: Project, model: Model, without: Collection[str] = (), progress: Progress = no_progress
) -> list[ReviewItem]:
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
        prediction = model.predict(image)
        mask = prediction.proposal.objects
        picture = thumbnail(image, mask.array())
        classes = dict.fromkeys(prediction.proposal.ids if choices[1:] else (), choices[0])
        classes |= suggester.suggest(prediction.view.embedding, mask.array())
        sure = is_sure(prediction.view)
        items.append(
            ReviewItem(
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


def accept_items(project: Project, items: Sequence[ReviewItem]) -> int:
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


def thumbnail(image: np.ndarray, mask: np.ndarray, size: tuple[int, int] = THUMBNAIL) -> np.ndarray:
    scale = min(np.divide(size, mask.shape))
    columns_rows = tuple(max(round(side * scale), 1) for side in mask.shape[::-1])
    small = cv2.resize(image, columns_rows, interpolation=cv2.INTER_AREA)
    # Any cell that the mask touches counts, so that a speck cannot be accepted unseen.
    covered = cv2.resize((mask > 0).astype(np.float32), columns_rows, interpolation=cv2.INTER_AREA)
    contours, _ = cv2.findContours(
        (covered > 0).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
    )
    return cv2.drawContours(small, contours, -1, (0, 229, 255), 1, cv2.LINE_AA)
