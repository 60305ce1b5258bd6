"""Bringing labels into a project: masks as accepted labels, boxes as drafts."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError, LabelError, UnnamedValuesError, parsing
from napari_c2fnet.exchange.combining import agree, combined, with_boxes
from napari_c2fnet.exchange.find_labels import PairedLabels, find_labels
from napari_c2fnet.exchange.import_plan import ImportPlan
from napari_c2fnet.exchange.import_source import (
    MAX_CLASSES,
    ImportedLabel,
    ImportOptions,
    LabelFile,
)
from napari_c2fnet.exchange.twins import other_picture
from napari_c2fnet.files import deferred_flush
from napari_c2fnet.images.folder_names import is_background
from napari_c2fnet.images.masks import Value, object_ids
from napari_c2fnet.parallel import in_threads
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import BATCH_SECONDS, Project
from napari_c2fnet.project.records import LABELLED, MODEL, Details, Revision

if TYPE_CHECKING:
    from napari_c2fnet.inference.segmenter import Segmenter

MACHINE_MADE = ("boxes", "video", MODEL)
LISTED = 20
"""Labels without an image that are named one by one."""

_Read = tuple[str, ImportedLabel, list[str]]
"""The file that a label comes from, the label, and the faults of its image's other files."""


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
    plan: ImportPlan


def import_labels(
    project: Project,
    source: str | Path,
    *,
    replace: bool = False,
    folders: Mapping[str, str] | None = None,
    values: Mapping[Value, str] | None = None,
    suffix: str = "",
    fit: bool = False,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> Imported:
    """Imports a file or a folder in any known format. Raises `LabelError` if nothing in it pairs.

    Labels are saved as they are read, so an import that was stopped can be run again.
    With `replace`, what an image had stays as an earlier revision.
    `folders` says what sub-folders hold, by name: "images", "masks", "objects" or "ignore".
    `values` gives the class, or "background", of a number or a `#rrggbb` in mask files.
    With a `suffix`, the masks are the pictures whose names end in it, and no others.
    `fit` stretches a mask whose size is within 1% of its image's.
    With `dry_run` everything is read and reported, and nothing is saved.
    """
    options = ImportOptions(folders or {}, values or {}, fit, suffix)
    found = find_labels(project, Path(source), options, progress)
    plan, problems = ImportPlan.of(found, project), found.source.problems
    importer = _Importer(project, replace, progress, found, plan, dry_run)
    with nullcontext() if dry_run else deferred_flush(project.path):
        counts = importer.take_all(found.labels)
    problems = problems + found.unpaired[:LISTED]
    if len(found.unpaired) > LISTED:
        problems.append(f"{source}: {len(found.unpaired) - LISTED} more labels fit no image")
    summary = _summary(counts, found, project.counts()["images"], dry_run)
    return Imported(
        accepted=counts["accepted"] + counts["empty"],
        drafted=counts["drafted"],
        unchanged=counts["unchanged"],
        kept=counts["kept"],
        summary="\n".join([summary, *plan.lines()]),
        problems=[" ".join(problem.splitlines()) for problem in problems],
        plan=plan,
    )


class _Importer:
    def __init__(
        self,
        project: Project,
        replace: bool,
        progress: Progress,
        found: PairedLabels,
        plan: ImportPlan,
        dry_run: bool,
    ) -> None:
        self.project, self.replace = project, replace
        source, self.frames = found.source, found.frames
        self.progress, self.problems = progress, source.problems
        self.plan, self.dry_run = plan, dry_run
        self.folder, self.roots = source.folder, project.folders()
        # Taken now, or an object without a class would get the data set's first one.
        self.unnamed = project.classes.names()[0]
        self.declared: set[str] = set()

    @cached_property
    def segmenter(self) -> Segmenter:
        from napari_c2fnet.inference.segmenter import Segmenter

        return Segmenter(self.project.models.file(), progress=self.progress)

    def take_all(self, files: Mapping[str, Sequence[LabelFile]]) -> Counter[str]:
        """Counts the images by what became of them. Threads read, and saves go in batches."""
        counts: Counter[str] = Counter()
        waiting: list[tuple[str, Future[_Read]]] = []

        def take(name: str, read: Future[_Read]) -> None:
            try:
                counts[self._take(name, files[name], *read.result())] += 1
            except (LabelError, ImageError, DamageError) as error:
                counts["failed"] += 1
                self.problems.append(str(error))

        def save_waiting() -> float:
            batch, waiting[:] = waiting[:], []
            with self.project.batch() if batch and not self.dry_run else nullcontext():
                for each in batch:
                    take(*each)
            return time.monotonic() + BATCH_SECONDS

        due = save_waiting()
        try:
            reads = in_threads(lambda name: self._read(name, files[name]), files)
            for done, (name, read) in enumerate(reads):
                self.progress("Importing labels", done, len(files))
                needs_model = not read.exception() and read.result()[1].boxes
                if needs_model or time.monotonic() > due:
                    due = save_waiting()
                if needs_model:  # Too slow for a batch.
                    take(name, read)
                else:
                    waiting.append((name, read))
        finally:
            save_waiting()
        return counts

    def _take(
        self,
        name: str,
        found: Sequence[LabelFile],
        where: str,
        label: ImportedLabel,
        bad: list[str],
    ) -> str:
        """Returns what became of the image, as a key for counting."""
        self.problems += bad
        self.plan.note(name, label, self.unnamed)
        revisions = self.project.stored(name)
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
        if self.dry_run:
            return "drafted" if label.boxes else "accepted" if label.mask.any() else "empty"
        if label.boxes:
            mask = self._outlined(name, label)
            self.project.draft(name, mask, Details(origin="boxes", classes=classes))
            return "drafted"
        self.project.accept(name, label.mask, Details(origin="import", classes=classes))
        return "accepted" if label.mask.any() else "empty"

    def _read(self, name: str, found: Sequence[LabelFile]) -> _Read:
        """One label from all the files of an image, which must not disagree."""
        clip, frame = self.frames.get(name, (None, 0))
        if clip and not self.dry_run:
            clip.enter(frame)
        if not self.dry_run:  # This also takes a file that was saved again as it is now.
            self.project.picture_checksum(name)
        entry = clip.first if clip and clip.is_video else self.project.entry(name)
        shape, errors = entry.shape, []
        image = self.roots[entry.folder] / entry.file if entry.frame is None else None
        best: dict[bool, tuple[str, ImportedLabel]] = {}
        for file in found:
            try:
                with parsing(file.where):
                    if image and (twin := other_picture(self.folder / file.name, image)):
                        raise ValueError(f"belongs to {twin}, which is not the picture {name}")
                    label = file.read(shape)
            except LabelError as error:
                errors.append(str(error))
                if isinstance(error.__cause__, UnnamedValuesError):
                    self.plan.values.update(dict.fromkeys((v, "?") for v in error.__cause__.values))
                continue
            where, other = best.setdefault(bool(label.boxes), (file.where, label))
            if other is not label:
                if not agree(other, label):
                    raise LabelError(
                        f"{name}: {where} and {file.where} both fit it and differ; "
                        "import one of them"
                    )
                best[bool(label.boxes)] = where, combined(other, label)
        if not best:
            raise LabelError("; ".join(errors))
        where, label = best[min(best)]
        if len(best) == 2:
            with parsing(where):
                label = with_boxes(label, best[True][1])
        if label.skipped:
            errors.append(f"{where}: imported without {', '.join(label.skipped)}")
        return where, label, errors

    def _adds_nothing(self, label: ImportedLabel, revision: Revision) -> bool:
        """A binary export of a label is no reason to complain, though it has lost the objects."""
        if self.replace:
            try:
                return self._same(label, revision)
            except DamageError:
                return False
        plain = not label.classes and label.mask.max() <= 1
        return self._same(label, revision, outline_only=plain)

    def _same(self, label: ImportedLabel, revision: Revision, outline_only: bool = False) -> bool:
        mask = self.project.read(revision)
        if not np.array_equal(mask > 0, label.mask > 0):
            return False
        if outline_only:
            return True
        inside = mask > 0
        matches = np.unique(mask[inside].astype(np.uint32) << 16 | label.mask[inside])
        ours, theirs = (matches >> 16).tolist(), (matches & 0xFFFF).tolist()
        had = [revision.class_of(i) for i in ours]
        merged = len(set(theirs)) < len(theirs) and (self.replace or not label.by_class)
        given = {
            name: self.project.classes.find(name)
            for name in {*label.classes.values(), self.unnamed}
        }
        now = {name: kind.name if kind else name for name, kind in given.items()}
        brought = [now[label.classes.get(i, self.unnamed)] for i in theirs]
        return had == brought and len(set(ours)) == len(ours) and not merged

    def _classes(
        self, label: ImportedLabel, found: Sequence[LabelFile], where: str
    ) -> dict[int, str]:
        """Gives the project the data set's classes, in its order, and names each object's."""
        ids = [*object_ids(label.mask), *label.boxes]
        classes = {i: label.classes.get(i, self.unnamed) for i in ids}
        listed = [name for file in found for name in file.classes if name not in self.declared]
        listed = [name for name in listed if not is_background(name, drawn=True)]
        if new := [
            n for n in dict.fromkeys([*listed, *classes.values()]) if n not in self.declared
        ]:
            if len(self.declared) + len(new) > MAX_CLASSES:
                raise LabelError(f"{where}: is past the limit of {MAX_CLASSES} classes")
            if not self.dry_run:
                self.project.classes.include(new)
            self.declared.update(new)
        return classes

    def _outlined(self, name: str, label: ImportedLabel) -> np.ndarray:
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


def _summary(counts: Counter[str], found: PairedLabels, images: int, dry_run: bool) -> str:
    labels = plural(counts["accepted"] + counts["empty"], "label")
    outcomes = {
        "{} of them empty": counts["empty"],
        "{} drafted from boxes, to be checked": counts["drafted"],
        "{} there already": counts["unchanged"] + counts["outlined"],
        "{} differing from the project's own, which were kept": counts["kept"],
        "{} refused": counts["failed"],
    }
    rest = "".join(f"; {text.format(count)}" for text, count in outcomes.items() if count)
    unpaired = f"; {plural(len(found.unpaired), 'label')} fit no image" * bool(found.unpaired)
    return (
        f"Paired {len(found.labels)} of {plural(images, 'image')} with "
        f"{' and '.join(format.title for format in found.formats)}{unpaired}. "
        f"{'Would import' if dry_run else 'Imported'} {labels}{rest}."
    )
