"""A project's labels, written out for a trainer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError, LabelError
from napari_c2fnet.exchange.datasheet import Datasheet, with_pseudonyms
from napari_c2fnet.exchange.export_items import ExportItem, Place
from napari_c2fnet.exchange.export_receipts import contents, has_receipt, keep_receipt
from napari_c2fnet.exchange.formats import EXPORTS, Format
from napari_c2fnet.exchange.frames import frame_places
from napari_c2fnet.exchange.staging import staged
from napari_c2fnet.exchange.train_test_split import Member, divide, shares_of, title
from napari_c2fnet.images.bare_images import bare_image
from napari_c2fnet.images.folder_names import side_of
from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.images.reading import read_image
from napari_c2fnet.marks import Box
from napari_c2fnet.parallel import in_threads
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.groups import PARTS, Sides
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import MODEL, Entry, State, Verdict
from napari_c2fnet.project.snapshots import Snapshot, read_snapshot

FOLDERS = "folders"
SURROUNDS = ("blank", "crop", "keep")


@dataclass(frozen=True)
class Exported:
    images: int
    empty: int
    """Of `images`, those with nothing in them."""
    edited: int
    """Of `images`, those with unaccepted edits, which were left out."""
    parts: dict[str, int]
    """Images in train, val and test; empty without a split."""
    summary: str
    problems: list[str]
    """One line for each labelled image that was left out."""


def export_labels(
    project: Project,
    target: str | Path,
    format: str = "png",
    *,
    split: str | Sequence[float] | None = None,
    overwrite: bool = False,
    allow_moves: bool = False,
    approved: bool = False,
    snapshot: str | None = None,
    pseudonyms: bool = False,
    model_labelled: bool = False,
    every_frame: bool = False,
    surround: str = "blank",
    progress: Progress = no_progress,
) -> Exported:
    """Writes the accepted and empty images to a new or empty folder, whole or not at all.

    `split` is the shares of train, val and perhaps test, as "80/10/10" or numbers; or "folders"
    for the data set's own. A group keeps its side in later exports with the same shares. If two
    groups from different sides have become one, nothing is written without `allow_moves`.
    `overwrite` replaces an earlier export of this project that nobody has changed.
    Labels that were sent back are left out, and with `approved` so are those without a review.
    `snapshot` names an earlier state to export. `pseudonyms` hides the names of people.
    `model_labelled` adds the masks that no person has seen. `every_frame` adds those of a stretch
    that were left out of the project as too alike. Where a clip's picture area is set, `surround`
    says what to do with the rest of the frame: "blank", "crop" or "keep".
    Raises `LabelError` if nothing can be written.
    """
    if format not in EXPORTS:
        raise LabelError(f"{format}: not a format; choose from {', '.join(EXPORTS)}")
    if surround not in SURROUNDS:
        raise LabelError(f"{surround}: choose from {', '.join(SURROUNDS)}")
    if model_labelled and (snapshot or approved):
        raise LabelError("Model-labelled masks are in no snapshot, and are not approved.")
    writer, target = EXPORTS[format].module, Path(target).resolve()
    load = getattr(writer, "load", bare_image)
    shares = shares_of(split) if split and split != FOLDERS else None
    earlier = _earlier_export(project, target, overwrite)
    project.catch_up(progress)
    if split:
        project.groups.refresh(complete=True)
    state = read_snapshot(project, snapshot)
    state = with_pseudonyms(state) if pseudonyms else state
    if model_labelled:
        state.labels.update({label.name: label for label in project.model_labels()})
    clips = EXPORTS[format].clips
    entries, frames, left_out = _chosen(project, state, approved, every_frame or clips, clips)
    parts = _own_sides(project, entries) if split == FOLDERS else {}
    if shares:
        members = [Member(e.name, e.group, e.fingerprint, e.frame is None) for e in entries]
        sides = project.groups.sides().get(title(shares))
        parts = divide(members, shares, project.image, project.path, progress, sides, allow_moves)
    entries = _in_order(entries, frames)
    entries.sort(key=lambda entry: PARTS.index(parts.get(entry.name, "train")))
    classes, datasheet = state.classes, Datasheet(state)
    places = {kind.name: place for place, kind in enumerate(classes)}
    problems: list[str] = []
    counts: Counter[str] = Counter()
    groups: defaultdict[str, set[object]] = defaultdict(set)

    def read(entry: Entry) -> ExportItem:
        label, part = state.labels[entry.name], parts.get(entry.name, "")
        mask = project.read(label)
        area = None if surround == "keep" else project.picture_area(entry)
        picture = load and (read_image if area and load is bare_image else load)(
            project.file(entry.name, thorough=True), entry.frame
        )
        if area and picture is not None:
            picture = _trimmed(picture, area, surround, getattr(writer, "CHANNELS_FIRST", False))
        if area and surround == "crop":
            entry, mask = (
                replace(entry, rows=area.shape[0], columns=area.shape[1]),
                mask[area.slices],
            )
        kinds = {i: places[name] for i, name in label.classes_of(object_ids(mask)).items()}
        stem, place = state.stems[entry.name], frames.get(entry.name)
        item = ExportItem(entry, label, stem, part, mask, kinds, picture, state.attributes, place)
        if hasattr(writer, "check"):
            writer.check(item)
        return item

    def items() -> Iterator[ExportItem]:
        for done, (entry, future) in enumerate(in_threads(read, entries)):
            progress("Exporting", done, len(entries))
            try:
                item = future.result()
            except (ImageError, DamageError, LabelError) as error:
                problems.append(str(error))
                continue
            counts.update(
                {"images": 1, item.part: 1, "empty": not item.mask.any(), "edited": entry.edited}
            )
            counts["model"] += item.revision.details.origin == MODEL
            groups[item.part].add(entry.group or (entry.name,))
            datasheet.add(item)
            yield item

    try:
        with staged(target, earlier) as folder:
            writer.write(folder, items(), classes)
            if not counts:
                raise LabelError(problems[0])
            datasheet.write(folder, EXPORTS[format].title)
            if shares:
                project.groups.keep_sides({title(shares): parts})
            keep_receipt(project, folder)
    except OSError as error:
        raise LabelError(f"{target}: cannot be written ({error.strerror})") from error
    sizes = {part: counts[part] for part in shares or filter(counts.get, PARTS)}
    counts["drafts"] = 0 if snapshot else project.counts()["draft"]
    summary = _summary(counts, sizes, len(problems), EXPORTS[format], target) + left_out
    if sizes:
        summary += f" Groups: {', '.join(f'{len(groups[part])} {part}' for part in sizes)}."
        sides_of = Counter(group for part in sizes for group in groups[part])
        if shared := sorted(str(group) for group, count in sides_of.items() if count > 1):
            both = f"{plural(len(shared), 'group')} on two sides"
            summary += f" The data set's folders put {both}, such as {shared[0]}."
    return Exported(counts["images"], +counts["empty"], +counts["edited"], sizes, summary, problems)


def _chosen(
    project: Project, state: Snapshot, approved: bool, every_frame: bool, only_clips: bool
) -> tuple[list[Entry], dict[str, Place], str]:
    """The images to export, their places in clips, and sentences on what is left out."""
    verdicts = {name: x.verdict for name, x in state.reviews.items()}
    wanted = {Verdict.APPROVED} if approved else {Verdict.APPROVED, None}
    counts = Counter(verdicts.get(name) for name in state.labels)
    left_out = "".join(
        f" Left out as {verdict or 'not reviewed'}: {count:,}."
        for verdict, count in counts.items()
        if verdict not in wanted
    )
    frames = frame_places(project, known := project.entries(), state.labels, only_clips)
    entries = [e for e in known if e.name in state.labels and verdicts.get(e.name) in wanted]
    unasked = [e for e in known if e.state is State.MODEL_LABELLED and e.name not in state.labels]
    reasons = {
        "model-labelled": [] if state.info else unasked,
        "frames that hardly differ": [
            e for e in entries if state.labels[e.name].details.left_out and not every_frame
        ],
        "images in no clip": [e for e in entries if only_clips and e.name not in frames],
    }
    left_out += "".join(f" Left out as {why}: {len(x):,}." for why, x in reasons.items() if x)
    dropped = {entry.name for some in reasons.values() for entry in some}
    entries = [entry for entry in entries if entry.name not in dropped]
    if not entries:
        kind = "approved" if approved else "accepted"
        raise LabelError(f"{project.path}: has no {kind} labels to export.{left_out}".rstrip("."))
    if state.info:
        entries = [replace(e, group=state.groups[e.name], edited=False) for e in entries]
    return entries, frames, left_out


def _in_order(entries: Sequence[Entry], frames: dict[str, Place]) -> list[Entry]:
    """The frames of a clip together and in their order, where its first one stood."""
    starts: dict[str, int] = {}
    keys = {
        entry.name: (starts.setdefault(place.clip, at), place.frame) if place else (at, 0)
        for at, entry in enumerate(entries)
        for place in [frames.get(entry.name)]
    }
    return sorted(entries, key=lambda entry: keys[entry.name])


def _trimmed(picture: Any, area: Box, surround: str, channels_first: bool) -> np.ndarray:
    inside = (slice(None),) * channels_first + area.slices
    if surround == "crop":
        return np.ascontiguousarray(picture[inside])
    blank = np.zeros_like(picture)
    blank[inside] = picture[inside]
    return blank


def _own_sides(project: Project, entries: Sequence[Entry]) -> Sides:
    """By the nearest folder that is named like `train`, up to two above the added one."""
    roots, sides = project.folders(), {}
    for entry in entries:
        folders = [*roots[entry.folder].parts[-3:], *entry.file.split("/")[:-1]]
        sides[entry.name] = next(filter(None, map(side_of, reversed(folders))), "")
        if not sides[entry.name]:
            raise LabelError(f"{entry.name}: lies in no train, val or test folder; split by shares")
    return sides


def _earlier_export(project: Project, target: Path, overwrite: bool) -> list[Path]:
    """What has to go from `target`. Raises `LabelError` if that must not."""
    if target.is_relative_to(project.path.resolve()):
        raise LabelError(f"{target}: is inside the project; choose another folder")
    for root in project.folders().values():
        if root in target.parents and root not in project.path.parents:
            raise LabelError(f"{target}: would be taken for more images of {root}; choose another")
    if target.is_file():
        raise LabelError(f"{target}: is a file, not a folder")
    if not (held := contents(target)):
        return []
    paths = (project.path, *project.files())
    if any(path.is_relative_to(target) or path.resolve().is_relative_to(target) for path in paths):
        raise LabelError(f"{target}: holds the project or its images; choose a new folder")
    if not has_receipt(project, target):
        raise LabelError(
            f"{target}: is not empty, nor an unchanged export of this project; choose a new folder"
        )
    if not overwrite:
        raise LabelError(f"{target}: is not empty; choose a new folder, or ask to overwrite it")
    return held


def _summary(
    counts: Counter[str], sizes: dict[str, int], failed: int, format: Format, target: Path
) -> str:
    details = [f"{size} {part}" for part, size in sizes.items()]
    brackets = f" ({', '.join(details)})" * bool(details)
    unaccepted = counts["edited"] + counts["drafts"]
    sentences = [
        f"Exported {plural(counts['images'], 'image')}{brackets} as {format.title} to {target}.",
        f"{counts['empty']:d} of them labelled as empty." * bool(counts["empty"]),
        f"{counts['model']:,} of them are model-labelled." * bool(counts["model"]),
        f"{failed} could not be exported." * bool(failed),
        f"Unaccepted edits on {plural(unaccepted, 'image')} were left out." * bool(unaccepted),
        getattr(format.module, "NOTE", ""),
    ]
    return " ".join(filter(None, sentences))
