"""Going back to an earlier mask, and choosing between labels that were drawn side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import IMAGE, LABELLED, Revision, current_author

# The labels that no other follows. There are several only where two people worked apart.
UNFOLLOWED = """
    {0} AND state != 'draft' AND key NOT IN (
        SELECT value FROM revisions, json_each(details, '$.follows') WHERE {0} AND state != 'draft'
    )
"""


@dataclass(frozen=True)
class Disagreement:
    name: str
    labels: list[Revision]
    """Two or more. The first stands as the image's label until one is chosen."""


def history(project: Project, name: str) -> list[Revision]:
    """Every saved mask of an image, the newest first by its author's clock."""
    return sorted(project.revisions(name), key=lambda revision: revision.time)[::-1]


def restore(project: Project, revision: Revision, over: Sequence[Revision] = ()) -> Revision:
    """Saves a copy as the newest revision: a label as the label, a draft as a draft.

    Nothing is deleted. The labels in `over` no longer count as disagreeing with it.
    """
    follows = tuple(key for label in (revision, *over) for key in label.lineage)
    classes = revision.classes_of(object_ids(mask := project.read(revision)))
    details = replace(
        revision.details, classes=classes, restored_by=current_author(), follows=follows
    )
    save = project.accept if revision.state in LABELLED else project.draft
    return save(revision.name, mask, details, project.work(revision))


def conflicting_labels(project: Project, name: str) -> list[Revision]:
    """An image's label, and then those that were drawn without knowing of it."""
    return project.index.revisions(UNFOLLOWED.format("name = ?1"), name)[::-1]


def disagreements(project: Project) -> list[Disagreement]:
    """The images for which a merge has left several labels. Each result has its `labels`."""
    sql = f"""
        SELECT name FROM images WHERE name IN (
            SELECT name FROM revisions WHERE {UNFOLLOWED.format(1)}
            GROUP BY name HAVING COUNT(*) > 1
        ) ORDER BY position
    """
    return [
        Disagreement(name, conflicting_labels(project, name))
        for (name,) in project.index.query(sql)
    ]


def choose(project: Project, disagreement: Disagreement, label: Revision) -> Revision:
    """Ends a disagreement: one of its labels becomes the image's. The rest stay in the history."""
    return restore(project, label, over=disagreement.labels)


def same_objects(project: Project, first: Revision, second: Revision) -> bool:
    """Whether their objects, classes and attributes are the same, however those are numbered."""
    pairs = np.unique(project.read(first).astype(np.uint32) << 16 | project.read(second)).tolist()
    ids = [pair >> 16 for pair in pairs], [pair & 0xFFFF for pair in pairs]
    one, other = (
        [(i and label.class_of(i), label.details.attributes.get(i)) for i in (IMAGE, *numbers)]
        for label, numbers in zip((first, second), ids, strict=True)
    )
    return one == other and all(len(set(numbers)) == len(pairs) for numbers in ids)
