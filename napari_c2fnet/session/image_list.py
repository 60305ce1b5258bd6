"""A project's images with their states, filtered and searched off the main thread."""

from collections import Counter
from functools import partial

from psygnal import Signal

from napari_c2fnet.progress import Progress
from napari_c2fnet.project.records import Entry
from napari_c2fnet.queue.ranking import Queue
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.workspace import Workspace

MISTAKES = "Possible mistakes"
FILTERS = {
    "All": {"unseen", "draft", "edited", "accepted", "empty", "skipped"},
    "To do": {"unseen", "draft"},
    "Drafts": {"draft", "edited"},
    "Accepted": {"accepted", "edited"},
    "Empty": {"empty"},
    "Skipped": {"skipped"},
    MISTAKES: set(),
}
"""The values of `Entry.status` that each filter lists."""
LABELS = {"accepted", "empty", "edited"}


class ImageList:
    reset = Signal()
    row_changed = Signal(int)

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.filter, self.search = "All", ""
        self.states: dict[str, str] = {}
        """Of all images, listed or not."""
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        self.labelled = 0
        self._narrowed = False
        self._since_reading: list[Entry] = []
        workspace.events.entries_changed.connect(self.reload)
        workspace.events.entry_changed.connect(self._update)

    def open(self) -> None:
        self.filter, self.search, self._narrowed = "All", "", False
        self._fill(({}, [], {}, 0))
        self.reload()

    def reload(self) -> None:
        if not (project := self._workspace.project):
            return
        chosen, text, self._since_reading = self.filter, self.search.casefold(), []

        def read(progress: Progress) -> tuple[dict[str, str], list[str], dict[str, int], int]:
            states = project.states()
            names = [name for name, state in states.items() if state in FILTERS[chosen]]
            names = Queue(project).suspects() if chosen == MISTAKES else names
            names = [name for name in names if text in name.casefold()]
            counts = Counter(states.values())
            rows = {name: row for row, name in enumerate(names)}
            return states, names, rows, sum(counts[state] for state in LABELS)

        self._workspace.tasks.restart("Listing", read, self._fill)

    def _fill(self, found: tuple[dict[str, str], list[str], dict[str, int], int]) -> None:
        self.states, self.names, self.rows, self.labelled = found
        self.reset.emit()
        missed, self._since_reading = self._since_reading, []
        for entry in missed:
            self._update(entry)
        # While the list is narrowed, the keys go through it and not through the queue.
        narrowed = bool(self.search) or self.filter not in ("All", "To do")
        controller = self._workspace.controller
        if controller and isinstance(controller.session, Session) and (narrowed or self._narrowed):
            controller.replan(partial(controller.session.follow, self.names if narrowed else None))
        self._narrowed = narrowed

    def _update(self, entry: Entry) -> None:
        if "Listing" in self._workspace.tasks.running:
            self._since_reading.append(entry)
        if (old := self.states.get(entry.name, entry.status)) != entry.status:
            self.states[entry.name] = entry.status
            self.labelled += (entry.status in LABELS) - (old in LABELS)
            self.row_changed.emit(self.rows.get(entry.name, -1))
