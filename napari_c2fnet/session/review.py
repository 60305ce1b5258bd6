"""Accepting the surest proposals by the page. What is accepted is exactly what was drawn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_c2fnet.errors import ImageError
from napari_c2fnet.learning.gate import is_sure
from napari_c2fnet.learning.kinds import Kinds
from napari_c2fnet.learning.queue import Queue
from napari_c2fnet.progress import Progress, quietly
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Details
from napari_c2fnet.session.history import Runs
from napari_c2fnet.session.session import Model

PAGE = 12
THUMBNAIL = (160, 230)


@dataclass(frozen=True)
class Card:
    name: str
    version: int
    estimate: str
    sure: bool
    """False also where nothing was found: a thumbnail hides a missed object too well."""
    mask: Runs
    classes: dict[int, str]
    """Suggested, or else the project's first; empty if the project has only one."""
    thumbnail: np.ndarray
    """RGB, with the outline on it."""

    @property
    def caption(self) -> str:
        return ", ".join([self.estimate, *self.classes.values()])


def review_page(
    project: Project, model: Model, without: Collection[str] = (), progress: Progress = quietly
) -> list[Card]:
    """The surest of the unseen images that have been ranked."""
    names = [name for name in Queue(project).surest(PAGE + len(without)) if name not in without]
    kinds, choices, cards = (
        Kinds(project, model.segmenter.engine, model.version),
        project.classes.names(),
        [],
    )
    kinds.study(progress)
    for done, name in enumerate(names[:PAGE]):
        progress("Preparing the page", done, len(names[:PAGE]))
        try:
            image = project.image(name)
        except ImageError:
            continue  # It is reported when someone opens it.
        sight = model.see(image)
        mask = sight.proposal.objects
        picture = thumbnail(image, mask.array())
        classes = dict.fromkeys(sight.proposal.ids if choices[1:] else (), choices[0])
        classes |= kinds.suggest(sight.view.whole, mask.array())
        sure = is_sure(sight.view)
        cards.append(Card(name, model.version, sight.estimate, sure, mask, classes, picture))
    return cards


def accept_cards(project: Project, cards: Sequence[Card]) -> int:
    """Passes over images that someone has worked on meanwhile. Returns how many it accepted."""
    cards = [card for card in cards if not project.revisions(card.name)]
    for card in cards:
        details = Details(origin="review", classes=card.classes, model=card.version, unchanged=True)
        project.accept(card.name, card.mask.array(), details)
    return len(cards)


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
