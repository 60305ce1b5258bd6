"""Going back to an earlier mask, and choosing between labels that were drawn side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, Revision, current_author

# The labels that no other follows. There are several only where two people worked apart.
UNFOLLOWED = """
    state != 'draft' AND NOT EXISTS (
        SELECT 1 FROM revisions AS later
        WHERE later.name = revisions.name AND later.state != 'draft'
        AND instr(json_extract(later.details, '$.follows'), revisions.key)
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
    details = replace(revision.details, restored_by=current_author(), follows=follows)
    save = project.accept if revision.state in LABELLED else project.draft
    return save(revision.name, project.read(revision), details, project.work(revision))


def conflicting_labels(project: Project, name: str) -> list[Revision]:
    """An image's label, and then those that were drawn without knowing of it."""
    return project.index.revisions(f"name = ? AND {UNFOLLOWED}", name)[::-1]


def disagreements(project: Project) -> list[Disagreement]:
    """The images for which a merge has left several labels. Each result has its `labels`."""
    sql = f"""
        SELECT name FROM images WHERE name IN (
            SELECT name FROM revisions WHERE {UNFOLLOWED} GROUP BY name HAVING COUNT(*) > 1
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
    """Whether they have the same objects of the same classes, however those are numbered."""
    pairs = np.unique(project.read(first).astype(np.uint32) << 16 | project.read(second)).tolist()
    unnamed = project.classes.names()[0]
    ids = [pair >> 16 for pair in pairs], [pair & 0xFFFF for pair in pairs]
    one, other = (
        [label.details.classes.get(i, unnamed) if i else None for i in numbers]
        for label, numbers in zip((first, second), ids, strict=True)
    )
    return one == other and all(len(set(numbers)) == len(pairs) for numbers in ids)
