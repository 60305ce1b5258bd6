"""A project's images with their states, filtered and searched off the main thread."""

from dataclasses import dataclass, field
from functools import partial

from psygnal import Signal

from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Entry, Review, Verdict
from napari_c2fnet.project.search import CONDITION, find_images
from napari_c2fnet.queue.ranking import Queue
from napari_c2fnet.session.pace import Pace
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.workspace import Workspace

ALL, TO_DO, TO_REVIEW, MISTAKES = "All", "To do", "To review", "Possible mistakes"
LABELS = {"accepted", "empty", "edited"}
FILTERS: dict[str, set[str]] = {
    ALL: {"unseen", "draft", "skipped", "model-labelled", *LABELS},
    TO_DO: {"unseen", "draft"},
    "Drafts": {"draft", "edited"},
    "Accepted": {"accepted", "edited"},
    "Empty": {"empty"},
    "Skipped": {"skipped"},
    "Model-labelled": {"model-labelled"},
    TO_REVIEW: LABELS,
    "Approved": {Verdict.APPROVED},
    "Sent back": {Verdict.SENT_BACK},
    MISTAKES: set(),
}
"""The values of `Entry.status`, or the verdicts, that each filter lists."""


@dataclass
class Listing:
    states: dict[str, str] = field(default_factory=dict)
    """Of all images, listed or not."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    labelled: int = 0
    names: list[str] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    conditions: list[str] = field(default_factory=list)
    """Further filters that suit this project, such as `class=adenoma`."""
    problem: str = ""

    @classmethod
    def read(cls, project: Project, chosen: str, text: str) -> Listing:
        states, reviews, problem = project.states(), project.reviews.standing(), ""
        verdicts = {name: review.verdict for name, review in reviews.items()}
        if chosen == MISTAKES:
            names = Queue(project).suspects()
        elif wanted := FILTERS.get(chosen):
            names = [
                n for n, state in states.items() if state in wanted or verdicts.get(n) in wanted
            ]
            names = [n for n in names if n not in verdicts] if chosen == TO_REVIEW else names
        else:
            names = find_images(project, chosen)
        found = {name for name in states if text.casefold() in name.casefold()}
        if not found and CONDITION.fullmatch(text):
            try:
                found = set(find_images(project, *filter(str.strip, text.split(";"))))
            except C2FNetError as error:
                problem = str(error)
        names = [name for name in names if name in found]
        labelled = sum(state in LABELS for state in states.values())
        rows = {name: row for row, name in enumerate(names)}
        return cls(states, verdicts, labelled, names, rows, _conditions(project, reviews), problem)

    def status(self, name: str) -> str:
        state, verdict = self.states[name], self.verdicts.get(name)
        return state if (state, verdict) == ("edited", Verdict.APPROVED) else verdict or state

    def still_listed(self, chosen: str) -> list[str]:
        """`names`, which stay as they were read, less those that have had their review since."""
        return [name for name in self.names if chosen != TO_REVIEW or name not in self.verdicts]


class ImageList:
    reset = Signal()
    row_changed = Signal(int)

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.filter, self.search = ALL, ""
        self.listing, self._pace = Listing(), Pace()
        self._narrowed = self._begins = False
        self._since_reading: list[tuple[Entry, Review | None]] = []
        workspace.events.entries_changed.connect(self.reload)
        workspace.events.entry_changed.connect(self._update)
        workspace.events.accepted.connect(self._count)
        workspace.events.mode_changed.connect(self._follow_mode)

    @property
    def progress(self) -> tuple[int, int, str]:
        """How many images are done, of how many, and the same in words."""
        listing = self.listing
        done, total, word = listing.labelled, len(listing.states), "labelled"
        if self._workspace.reviewing:
            done, total, word = len(listing.verdicts), listing.labelled, "reviewed"
        parts = f"{done:,} of {total:,} {word}", self._pace.time_left(total - done)
        return done, total, " · ".join(filter(None, parts)) * bool(total)

    def open(self) -> None:
        self._narrowed = False
        self._fill(Listing())
        self._follow_mode()

    def reload(self) -> None:
        if project := self._workspace.project:
            self._since_reading, read = [], partial(Listing.read, project, self.filter, self.search)
            self._workspace.tasks.restart("Listing", lambda _: read(), self._fill)

    def _follow_mode(self) -> None:
        self._begins = self._workspace.reviewing
        self.filter, self.search, self._pace = TO_REVIEW if self._begins else ALL, "", Pace()
        self.reload()

    def _count(self) -> None:
        self._pace.count()

    def _fill(self, listing: Listing) -> None:
        self.listing = listing
        self.reset.emit()
        missed, self._since_reading = self._since_reading, []
        for change in missed:
            self._update(*change)
        # While the list is narrowed, the keys go through it and not through the queue.
        narrowed = bool(self.search) or self.filter not in (ALL, TO_DO)
        controller = self._workspace.controller
        if controller and isinstance(controller.session, Session) and (narrowed or self._narrowed):
            names = listing.names if narrowed else None
            controller.replan(partial(controller.session.follow, names, begin=self._begins))
        self._narrowed, self._begins = narrowed, False

    def _update(self, entry: Entry, review: Review | None) -> None:
        if "Listing" in self._workspace.tasks.running:
            self._since_reading.append((entry, review))
        listing, name, verdict = self.listing, entry.name, review.verdict if review else None
        old = listing.states.get(name)
        if not old and entry.status in LABELS:  # A frame that was reached on the timeline.
            self.reload()
        if old:
            listing.states[name] = entry.status
            listing.labelled += (entry.status in LABELS) - (old in LABELS)
            listing.verdicts.pop(name, None)
            listing.verdicts.update({name: verdict} if verdict else {})
            self.row_changed.emit(listing.rows.get(name, -1))


def _conditions(project: Project, reviews: dict[str, Review]) -> list[str]:
    classes = project.classes.names()
    values = {
        "class": classes * (len(classes) > 1),
        "reviewer": sorted({review.reviewer for review in reviews.values()}),
        **{each.name: each.choices for each in project.attributes.all()},
    }
    return [f"{name}={value}" for name, choices in values.items() for value in choices]
