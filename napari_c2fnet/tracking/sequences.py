"""Which images are frames of one sequence."""

import re
from collections import defaultdict
from collections.abc import Iterable

from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, Entry, Revision

REACH = 15
"""How many of a project's frames a label is carried over, each way."""
NUMBERED = re.compile(r"(.*?)(\d+)([^\d/]*\.[^./]*)?", re.DOTALL)


def sequences(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The frames of each file, and each run of files whose names differ in their last number."""
    found: dict[object, list[tuple[int, Entry]]] = defaultdict(list)
    for entry in entries:
        home = entry.folder, entry.group, entry.shape
        if entry.frame is not None:
            found[home, entry.file].append((entry.frame, entry))
        elif numbered := NUMBERED.fullmatch(entry.file):
            found[home, numbered[1], numbered[3]].append((int(numbered[2]), entry))
    return [[entry for _, entry in sorted(run, key=lambda x: x[0])] for run in found.values()]


def labels_near(project: Project, name: str) -> list[Revision]:
    """The nearest label before an image and the nearest after it, the nearer first."""
    for run in sequences(project.around(name, REACH)):
        if name in (names := [entry.name for entry in run]):
            at = names.index(name)
            labelled = [i for i, entry in enumerate(run) if entry.state in LABELLED]
            sides = [i for i in labelled if i < at][-1:] + [i for i in labelled if i > at][:1]
            labels = (project.label(names[i]) for i in sorted(sides, key=lambda i: abs(i - at)))
            return [label for label in labels if label]
    return []
