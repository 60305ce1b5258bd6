"""Bringing a colleague's project into this one. Every revision comes along, under its own key."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path

from napari_c2fnet.errors import DamageError, LabelError, ProjectError
from napari_c2fnet.files import deferred_flush
from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.classes import DEFAULT
from napari_c2fnet.project.facts import set_fact
from napari_c2fnet.project.file_identity import register_folder
from napari_c2fnet.project.groups import INHERITED
from napari_c2fnet.project.history import conflicting_labels, disagreements, restore, same_objects
from napari_c2fnet.project.project import BATCH_SECONDS, Project, is_project
from napari_c2fnet.project.records import LABELLED, MODEL, Entry, Revision, State


@dataclass(frozen=True)
class Merged:
    revisions: int
    """Copied: labels, drafts and their history."""
    labels: int
    """Times that an image got its first label, or one that follows on from its own."""
    disagreements: int
    """Images that now wait for a choice, those of earlier merges included."""
    summary: str
    problems: list[str]


def merge_projects(
    project: Project, sources: str | Path | Sequence[str | Path], progress: Progress = no_progress
) -> Merged:
    """Merges projects, or folders of them, which are left as they are.

    A merge that was stopped can be run again, and one that was finished changes nothing.
    """
    counts: Counter[str] = Counter()
    problems: list[str] = []
    named = [sources] if isinstance(sources, str | Path) else sources
    paths = {path for each in named for path in _projects_in(Path(each).resolve(), project.path)}
    for path in sorted(paths):  # So that the order in which they are named changes nothing.
        try:
            theirs = Project.inspect(path)
        except ProjectError as error:
            problems.append(str(error))
            continue
        with theirs:
            try:
                theirs.catch_up(progress)
                Merger(project, theirs, counts, problems).take(theirs.entries(), progress)
            except DamageError as error:
                problems.append(str(error))
    if counts["images"]:
        project.groups.refresh()
    waiting = len(disagreements(project))
    figures = {
        "New or newer labels": counts["labels"],
        "Drafts": counts["drafts"],
        "Reviews": counts["reviews"],
        "Images new to the project": counts["images"],
        "Unfinished edits now in the history, below a newer mask": counts["buried"],
        "Disagreements to review": waiting,
    }
    head = (
        "Merged."
        if counts["revisions"] or counts["skips"] or counts["reviews"]
        else "Nothing new to merge."
    )
    summary = head + "".join(f" {what}: {count:,}." for what, count in figures.items() if count)
    return Merged(counts["revisions"], counts["labels"], waiting, summary, problems)


def _projects_in(source: Path, own: Path) -> list[Path]:
    if is_project(source):
        return [source]
    # A path that holds none is passed on, to be refused by name.
    return sorted(p for p in source.glob("[!.]*") if p != own and is_project(p)) or [source]


def _in_order(revisions: Sequence[Revision], label: Revision | None) -> list[Revision]:
    """Each after those that it follows, and the label's own line first.

    Of two labels that both follow ours, the one that is theirs now is then the one that counts.
    """
    by_key = {revision.key: revision for revision in revisions}
    parents = {r.key: [key for key in r.details.follows if key in by_key] for r in revisions}
    order, line = list(TopologicalSorter(parents).static_order()), {label and label.key}
    for key in reversed(order):
        line.update(parents[key] * (key in line))
    return [by_key[key] for key in sorted(order, key=lambda key: key not in line)]


def _rank(draft: Revision) -> tuple[bool, float]:
    """The later draft goes on top, but never the model's on top of a person's."""
    return draft.details.origin != MODEL, draft.time


class Merger:
    """Images are matched by content, so they may have other names and places on each side."""

    def __init__(
        self, ours: Project, theirs: Project, counts: Counter[str], problems: list[str]
    ) -> None:
        self.ours, self.theirs, self.counts, self.problems = ours, theirs, counts, problems
        self._classes: dict[str, str] = {}
        """Our name for each of theirs."""

    def take(self, entries: Sequence[Entry], progress: Progress) -> None:
        self._take_classes()
        self._take_attributes()
        ours = self.ours.setting("areas", {})
        if (areas := self.theirs.setting("areas", {}) | ours) != ours:
            set_fact(self.ours.index, "areas", areas)
        worked_on = [entry for entry in entries if entry.state is not State.UNSEEN]
        with deferred_flush(self.ours.path):
            done = 0
            while done < len(worked_on):
                progress(f"Copying from {self.theirs.path.name}", done, len(worked_on))
                with self.ours.batch():
                    end = time.monotonic() + BATCH_SECONDS
                    while done < len(worked_on) and time.monotonic() <= end:
                        try:
                            self._take_image(worked_on[done])
                        except DamageError as error:
                            self.problems.append(str(error))
                        done += 1
        self._take_groups(entries)

    def _take_classes(self) -> None:
        """A class that either side has renamed is still known by its keys."""
        for kind in self.theirs.classes.all():
            if ours := self.ours.classes.find(kind.name, *kind.keys):
                self._classes[kind.name] = ours.name
            elif kind is not DEFAULT:
                self.ours.classes.add(kind.name, kind.colour)

    def _take_attributes(self) -> None:
        """Where both sides have a choice of the same name, it gets the choices of both."""
        own = {each.name: each.choices for each in self.ours.attributes.all()}
        for each in self.theirs.attributes.all():
            choices = [*own.get(each.name, ()), *each.choices]
            try:
                self.ours.attributes.add(each.name, choices if each.choices else each.kind, each.of)
            except ProjectError as error:
                self.problems.append(f"{self.theirs.path}: its attribute is another kind: {error}")

    def _take_groups(self, entries: Sequence[Entry]) -> None:
        """Where we have no side for an image, or no rule of our own for groups, theirs counts."""
        names = {e.name: name for e in entries if (name := self._known_name(e))}
        ours, rule = self.ours.groups.sides(), self.theirs.groups.rule
        for split, sides in self.theirs.groups.sides().items():
            theirs, known = (
                {names[n]: s for n, s in sides.items() if n in names},
                ours.get(split, {}),
            )
            if differing := [
                name for name, side in theirs.items() if known.get(name, side) != side
            ]:
                self.problems.append(
                    f"{self.theirs.path}: has exported {plural(len(differing), 'image')} on "
                    f"another side of the {split} split, such as {differing[0]}; "
                    "this project's side is kept"
                )
            self.ours.groups.keep_sides({split: theirs | known})
        if rule and rule != INHERITED and not self.ours.groups.rule:
            self.ours.groups.inherit(rule)
            self.ours.groups.refresh()

    def _take_image(self, entry: Entry) -> None:
        name, revisions = self._our_name(entry), self.theirs.revisions(entry.name)
        label = self.theirs.label(entry.name)
        for revision in _in_order(revisions, label):
            try:
                with self.ours.index.transaction():
                    if not self.ours.index.revisions("key = ?", revision.key):
                        self._copy(revision, name, newest=revision == revisions[-1])
                    for review in self.theirs.reviews.all("label = ?", revision.key):
                        self.counts["reviews"] += self.ours.reviews.put(review)
            except (DamageError, LabelError) as error:
                self.problems.append(f"{entry.name}: {error}")
        self._settle_if_alike(name)
        if vouched := self.theirs.setting(key := f"changed {entry.fingerprint}"):
            self.ours.set_setting(key, sorted({*vouched, *self.ours.setting(key, [])}))
        same_work = self.ours.index.newest(name) == self.theirs.index.newest(entry.name)
        if entry.state is State.SKIPPED and same_work:
            self.counts["skips"] += self.ours.entry(name).state is not State.SKIPPED
            self.ours.skip(name)

    def _copy(self, revision: Revision, name: str, newest: bool) -> None:
        mask, label, last = (
            self.theirs.read(revision),
            self.ours.label(name),
            self.ours.newest(name),
        )
        draft = last if last and last.state is State.DRAFT else None
        on_top = label is None or label.key in revision.details.follows
        if revision.state not in LABELLED:
            on_top = on_top and newest and (draft is None or _rank(draft) < _rank(revision))
        classes = revision.classes_of(object_ids(mask))
        copy = revision.with_classes({i: self._classes.get(c, c) for i, c in classes.items()})
        self.ours.put(
            replace(copy, name=name), mask, *self.theirs.extras(revision), behind=not on_top
        )
        self.counts["revisions"] += 1
        if revision.state in LABELLED:
            self.counts["labels"] += on_top and revision == self.theirs.label(revision.name)
        elif newest:
            self.counts["drafts" if on_top else "buried"] += 1
        if on_top and draft and not self.theirs.index.revisions("key = ?", draft.key):
            self.counts["buried"] += 1

    def _settle_if_alike(self, name: str) -> None:
        """Two people who drew the same thing do not disagree."""
        with self.ours.index.transaction():
            labels = conflicting_labels(self.ours, name)
            if labels and self.ours.label(name) not in labels:  # It came by a line that we lacked.
                self.ours.reviews.pass_on(labels[:1], restore(self.ours, labels[0]))
                labels = conflicting_labels(self.ours, name)
            if not (
                same := [other for other in labels[1:] if same_objects(self.ours, labels[0], other)]
            ):
                return
            newest = self.ours.revisions(name)[-1]
            self.ours.reviews.pass_on([labels[0], *same], restore(self.ours, labels[0], over=same))
            if newest.state is State.DRAFT:
                restore(self.ours, newest)

    @cached_property
    def _by_content(self) -> dict[tuple[str, int | None], str]:
        sql = "SELECT fingerprint, frame, name FROM images ORDER BY position DESC"
        return {(content, frame): name for content, frame, name in self.ours.index.query(sql)}

    def _known_name(self, entry: Entry) -> str | None:
        content = entry.fingerprint, entry.frame
        same = self.ours.index.entries(
            "name = ? AND fingerprint = ?", entry.name, entry.fingerprint
        )
        return entry.name if same else self._by_content.get(content)

    def _our_name(self, entry: Entry) -> str:
        """An image that we lack is added, also where we have another picture by its name."""
        content, name = (entry.fingerprint, entry.frame), entry.name
        while found := self.ours.index.entries("name = ?", name):
            if (found[0].fingerprint, found[0].frame) == content:
                return name
            name = f"{self.theirs.path.stem}/{name}"
        if content in self._by_content:
            return self._by_content[content]
        folder = register_folder(self.ours.index, self.theirs.locate(entry.folder))
        added = replace(entry, name=name, folder=folder, state=State.UNSEEN, edited=False)
        self.ours.index.insert([added])
        self.counts["images"] += 1
        return name
