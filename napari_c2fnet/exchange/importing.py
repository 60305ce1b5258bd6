"""Bringing labels into a project: masks as accepted labels, boxes as drafts."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError, LabelError
from napari_c2fnet.exchange.canvas import object_ids
from napari_c2fnet.exchange.finding import Findings, find_labels
from napari_c2fnet.exchange.sources import MAX_CLASSES, Found, Label, parsing
from napari_c2fnet.files import in_bulk
from napari_c2fnet.plurals import counted
from napari_c2fnet.progress import Progress, quietly
from napari_c2fnet.project.classes import DEFAULT
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, Details, Revision

if TYPE_CHECKING:
    from napari_c2fnet.inference.segmenter import Segmenter

MACHINE_MADE = ("boxes", "video")
LISTED = 20
"""Labels without an image that are named one by one."""
AGREEMENT = 0.99
"""The IoU of two files that are the same drawing, such as a soft-edged mask and its id map."""


@dataclass(frozen=True)
class Imported:
    accepted: int
    """New labels, the empty ones included."""
    drafted: int
    """Drafts made from boxes."""
    unchanged: int
    """Labels that the project had already."""
    kept: int
    """Images whose own label or draft differs, and was kept. `replace=True` would take these."""
    summary: str
    problems: list[str]


def import_labels(
    project: Project, source: str | Path, *, replace: bool = False, progress: Progress = quietly
) -> Imported:
    """Imports a file or a folder in any known format. Raises `LabelError` if nothing in it pairs.

    Each label is saved as it is read, so an import that was stopped can be run again.
    With `replace`, what an image had stays as an earlier revision.
    """
    found = find_labels(project, Path(source), progress)
    importer = _Importer(project, replace, progress, found.problems)
    counts: Counter[str] = Counter()
    with in_bulk(project.path):
        for done, (name, labels) in enumerate(found.labels.items()):
            progress("Importing labels", done, len(found.labels))
            try:
                counts[importer.take(name, labels)] += 1
            except (LabelError, ImageError, DamageError) as error:
                counts["failed"] += 1
                found.problems.append(str(error))
    problems = found.problems + [f"{f.where}: fits no image" for f in found.lone[:LISTED]]
    if len(found.lone) > LISTED:
        problems.append(f"{source}: {len(found.lone) - LISTED} more labels fit no image")
    return Imported(
        accepted=counts["accepted"] + counts["empty"],
        drafted=counts["drafted"],
        unchanged=counts["unchanged"],
        kept=counts["kept"],
        summary=_summary(counts, found, project.counts()["images"]),
        problems=[" ".join(problem.splitlines()) for problem in problems],
    )


class _Importer:
    def __init__(
        self, project: Project, replace: bool, progress: Progress, problems: list[str]
    ) -> None:
        self.project, self.replace = project, replace
        self.progress, self.problems = progress, problems
        # Naming a new project's classes displaces "object", which unnamed objects must keep.
        self.unnamed = project.classes.names()[0]
        self.declared: set[str] = set()

    @cached_property
    def segmenter(self) -> "Segmenter":
        from napari_c2fnet.inference.segmenter import Segmenter

        return Segmenter(self.project.models.file(), progress=self.progress)

    def take(self, name: str, found: Sequence[Found]) -> str:
        """Returns what became of the image, as a key for counting."""
        with suppress(ImageError):  # A file that was saved again is taken as it is now.
            self.project.file(name)
        where, label = self._read(name, found)
        revisions = self.project.revisions(name)
        current = next((r for r in reversed(revisions) if r.state in LABELLED), None)
        if current and not label.boxes and self._adds_nothing(label, current):
            return "unchanged"
        if not self.replace:
            if label.boxes and (current or any(map(_by_hand, revisions))):
                return "outlined"
            newest = revisions[-1] if revisions and _by_hand(revisions[-1]) else None
            if current or (newest and not self._same(label, newest)):
                what = "label" if current else "unfinished edit"
                self.problems.append(f"{where}: differs from the {what} of {name}, which was kept")
                return "kept"
        classes = self._classes(label, found, where)
        if label.boxes:
            mask = self._outlined(name, label)
            self.project.draft(name, mask, Details(origin="boxes", classes=classes))
            return "drafted"
        self.project.accept(name, label.mask, Details(origin="import", classes=classes))
        return "accepted" if label.mask.any() else "empty"

    def _read(self, name: str, found: Sequence[Found]) -> tuple[str, Label]:
        """One label from all the files of an image, which must not disagree."""
        shape, best = self.project.entry(name).shape, None
        errors: list[LabelError] = []
        for file in found:
            try:
                with parsing(file.where):
                    label = file.read(shape)
            except LabelError as error:
                errors.append(error)
                continue
            if best is None or (best[1].boxes and not label.boxes):
                best = file.where, label
            elif bool(label.boxes) == bool(best[1].boxes):
                if not _agree(best[1], label):
                    raise LabelError(
                        f"{name}: {best[0]} and {file.where} both fit it and differ; "
                        "import one of them"
                    )
                best = best[0], _combined(best[1], label)
        self.problems += map(str, errors if best else errors[:-1])
        if best is None:
            raise errors[-1]
        return best

    def _adds_nothing(self, label: Label, revision: Revision) -> bool:
        """A binary export of a label is no reason to complain, though it has lost the objects."""
        if self.replace:
            try:
                return self._same(label, revision)
            except DamageError:
                return False
        plain = not label.classes and label.mask.max() <= 1
        return self._same(label, revision, outline_only=plain)

    def _same(self, label: Label, revision: Revision, outline_only: bool = False) -> bool:
        mask = self.project.read(revision)
        if not np.array_equal(mask > 0, label.mask > 0):
            return False
        if outline_only:
            return True
        inside = mask > 0
        matches = np.unique(mask[inside].astype(np.uint32) << 16 | label.mask[inside])
        ours, theirs = (matches >> 16).tolist(), (matches & 0xFFFF).tolist()
        first = self.project.classes.names()[0]
        had = [revision.details.classes.get(i, first) for i in ours]
        merged = len(set(theirs)) < len(theirs) and (self.replace or not label.by_class)
        brought = [label.classes.get(i, self.unnamed) for i in theirs]
        return had == brought and len(set(ours)) == len(ours) and not merged

    def _classes(self, label: Label, found: Sequence[Found], where: str) -> dict[int, str]:
        """Gives the project the data set's classes, in its order, and names each object's."""
        ids = [*object_ids(label.mask), *label.boxes]
        classes = {i: label.classes.get(i, self.unnamed) for i in ids}
        listed = [*(name for file in found for name in file.classes), *classes.values()]
        if new := [name for name in dict.fromkeys(listed) if name not in self.declared]:
            if len(self.declared) + len(new) > MAX_CLASSES:
                raise LabelError(f"{where}: is past the limit of {MAX_CLASSES} classes")
            if len(new) > 1 and new[0] == self.project.classes.names()[0]:
                self.project.classes.add(new[0])
            self.project.classes.include(new)
            self.declared.update(new)
        # An object that is left unnamed follows when the user renames "object".
        implied = DEFAULT.name if self.project.classes.names()[0] == DEFAULT.name else None
        return {i: name for i, name in classes.items() if name != implied}

    def _outlined(self, name: str, label: Label) -> np.ndarray:
        view = self.segmenter.look(self.project.image(name))
        mask, nothing = label.mask.astype(np.uint16), np.zeros(label.mask.shape, bool)
        for number, box in sorted(label.boxes.items(), key=lambda item: -np.prod(item[1].shape)):
            free = label.mask[box.slices] == 0
            pixels = view.correct(nothing, [box])[box.slices]
            # Where the model sees nothing, the box itself shows that someone did.
            mask[box.slices][free & pixels if pixels.any() else free] = number
        return mask


def _by_hand(revision: Revision) -> bool:
    return revision.details.origin not in MACHINE_MADE and not revision.details.unchanged


def _agree(first: Label, second: Label) -> bool:
    one, other = first.mask > 0, second.mask > 0
    alike = np.count_nonzero(one & other) >= AGREEMENT * np.count_nonzero(one | other)
    return bool(alike) and first.boxes == second.boxes


def _combined(first: Label, second: Label) -> Label:
    """The objects of the one that tells more apart, with classes from whichever has them."""
    coarse, fine = sorted((first, second), key=lambda x: (not x.by_class, len(object_ids(x.mask))))
    if fine.classes or not coarse.classes:
        return fine
    both = (fine.mask > 0) & (coarse.mask > 0)
    overlaps = fine.mask[both].astype(np.uint32) << 16 | coarse.mask[both]
    pairs, sizes = np.unique(overlaps, return_counts=True)
    largest = {pair >> 16: pair & 0xFFFF for pair in pairs[np.argsort(sizes)].tolist()}
    if len(set(largest.values())) < len(coarse.classes):  # `fine` is only a binary mask.
        return coarse
    return Label(
        fine.mask, {i: coarse.classes[j] for i, j in largest.items() if j in coarse.classes}
    )


def _summary(counts: Counter[str], found: Findings, images: int) -> str:
    labels = counted(counts["accepted"] + counts["empty"], "label")
    outcomes = {
        "{} of them empty": counts["empty"],
        "{} drafted from boxes, to be checked": counts["drafted"],
        "{} there already": counts["unchanged"] + counts["outlined"],
        "{} differing from the project's own, which were kept": counts["kept"],
        "{} refused": counts["failed"],
    }
    rest = "".join(f"; {text.format(count)}" for text, count in outcomes.items() if count)
    lone = f"; {counted(len(found.lone), 'label')} fit no image" * bool(found.lone)
    return (
        f"Paired {len(found.labels)} of {counted(images, 'image')} with "
        f"{' and '.join(found.formats)}{lone}. Imported {labels}{rest}."
    )
