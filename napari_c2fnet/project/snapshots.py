"""Named states of a project. Masks never change, so a snapshot only lists their keys."""

import hashlib
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from napari_c2fnet.errors import DamageError, ProjectError
from napari_c2fnet.files import fold_name
from napari_c2fnet.images.stems import unique_stems
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.attributes import Attribute, parse_attributes
from napari_c2fnet.project.history import same_objects
from napari_c2fnet.project.index import writing
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import (
    ObjectClass,
    Review,
    Revision,
    current_author,
    parse_classes,
)
from napari_c2fnet.project.store import SNAPSHOTS


@dataclass(frozen=True)
class SnapshotInfo:
    name: str
    author: str
    time: float
    count: int
    """Of its labels."""

    @property
    def date(self) -> str:
        return f"{datetime.fromtimestamp(self.time, UTC):%Y-%m-%d %H:%M} UTC"

    @property
    def description(self) -> str:
        return f"{self.name}: {self.count:,} labels, by {self.author}, {self.date}"


@dataclass(frozen=True)
class Snapshot:
    """All that an export is made from. The last four are by the image's name."""

    info: SnapshotInfo | None
    """None for the project as it is now."""
    classes: list[ObjectClass]
    attributes: list[Attribute]
    labels: dict[str, Revision]
    reviews: dict[str, Review]
    groups: dict[str, str]
    stems: dict[str, str]
    """What the exported files are called."""


@dataclass(frozen=True)
class Changes:
    images: dict[str, list[str]]
    """For each image that differs: "added", "removed", or "mask", "classes", "attributes",
    "review" and "group"."""
    summary: str


def take_snapshot(project: Project, name: str) -> SnapshotInfo:
    """Names the present labels, reviews, classes and groups. A snapshot is never replaced."""
    if not (name := name.strip()) or not name.isprintable():
        raise ProjectError("a snapshot needs a name, on one line")
    project.catch_up()
    project.groups.refresh(complete=True)
    with project.index.transaction(), writing(project.path):
        if _key(name) in project.store.record_keys(SNAPSHOTS):
            raise ProjectError(f"there is a snapshot named {name} already; choose another name")
        now = read_snapshot(project)
        if not now.labels:
            raise ProjectError(f"{project.path}: has no labels yet")
        info, reviews = (
            SnapshotInfo(name, current_author(), time.time(), len(now.labels)),
            now.reviews,
        )
        images = {
            n: (label.key, reviews[n].key if n in reviews else None, now.groups[n], now.stems[n])
            for n, label in now.labels.items()
        }
        classes, attributes = (list(map(asdict, each)) for each in (now.classes, now.attributes))
        record = {"classes": classes, "attributes": attributes, "images": images}
        project.store.write_record(SNAPSHOTS, _key(name), {"info": asdict(info), **record})
    return info


def list_snapshots(project: Project) -> list[SnapshotInfo]:
    """The oldest first. Each has a `name`, an `author`, a `time` and a `count` of labels."""
    records = (project.store.record(SNAPSHOTS, key) for key in project.store.record_keys(SNAPSHOTS))
    return sorted((SnapshotInfo(**record["info"]) for record in records), key=lambda x: x.time)


def read_snapshot(project: Project, name: str | None = None) -> Snapshot:
    """With no name, the project as it is now."""
    if name is None:
        groups = project.groups.by_name()
        labels = {label.name: label for label in project.labels()}
        # Of all images, so that a file keeps its name as more are labelled.
        stems, reviews = unique_stems(list(groups)), project.reviews.standing()
        classes, attributes = project.classes.all(), project.attributes.all()
        return Snapshot(None, classes, attributes, labels, reviews, groups, stems)
    if _key(name) not in project.store.record_keys(SNAPSHOTS):
        known = ", ".join(info.name for info in list_snapshots(project)) or "none"
        raise ProjectError(f"there is no snapshot named {name}; the project has {known}")
    record = project.store.record(SNAPSHOTS, _key(name))
    classes, attributes = parse_classes(record["classes"]), parse_attributes(record["attributes"])
    revisions = {r.key: r for r in project.index.revisions(classes=classes)}
    verdicts = {review.key: review for review in project.reviews.all()}
    found = Snapshot(SnapshotInfo(**record["info"]), classes, attributes, {}, {}, {}, {})
    for image, (label, review, group, stem) in record["images"].items():
        if label not in revisions or (review and review not in verdicts):
            raise DamageError(f"snapshot {name}: the label or the review of {image} has been lost")
        found.labels[image], found.groups[image], found.stems[image] = revisions[label], group, stem
        if review:
            found.reviews[image] = verdicts[review]
    return found


def compare_snapshots(
    project: Project, old: str, new: str | None = None, progress: Progress = no_progress
) -> Changes:
    """What has changed from one snapshot to another, or to now. It has `images` and `summary`."""
    before, after = read_snapshot(project, old), read_snapshot(project, new)
    names, images = sorted(before.labels.keys() | after.labels.keys()), {}
    counts: defaultdict[str, int] = defaultdict(int)
    for done, name in enumerate(names):
        progress("Comparing", done, len(names))
        if differences := _differences(project, name, before, after):
            images[name] = differences
        for difference in differences:
            counts[difference] += 1
    told = ", ".join(f"{what} {count:,}" for what, count in sorted(counts.items()))
    return Changes(images, f"Images that differ: {len(images):,}" + f" ({told})" * bool(told) + ".")


def _differences(project: Project, name: str, before: Snapshot, after: Snapshot) -> list[str]:
    if name not in before.labels or name not in after.labels:
        return ["added" if name in after.labels else "removed"]
    old, new = before.labels[name], after.labels[name]
    plain = (replace(x, details=replace(x.details, classes={}, attributes={})) for x in (old, new))
    plain = (replace(x, default_class="") for x in plain)
    verdicts = {x.reviews[name].verdict if name in x.reviews else None for x in (before, after)}
    both = old.details.classes.keys() & new.details.classes.keys()
    differs = {
        "mask": old.key != new.key and not same_objects(project, *plain),
        "classes": old.classes_of(both) != new.classes_of(both),
        "attributes": old.details.attributes != new.details.attributes,
        "review": len(verdicts) > 1,
        "group": before.groups[name] != after.groups[name],
    }
    return [what for what, changed in differs.items() if changed]


def _key(name: str) -> str:
    return hashlib.sha256(fold_name(name.strip()).encode()).hexdigest()[:16]
