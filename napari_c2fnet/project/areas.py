"""Where the endoscope's picture lies within a recorder's frame, for each clip that has that set."""

import re
from dataclasses import astuple

from napari_c2fnet.marks import Box
from napari_c2fnet.project.facts import set_fact
from napari_c2fnet.project.index import Index
from napari_c2fnet.project.records import Entry

NUMBERED = re.compile(r"(.*?)(\d+)([^\d/]*\.[^./]*)?", re.DOTALL)


def clip_key(entry: Entry) -> str:
    """The same for all frames of a clip, also in a colleague's part of the project."""
    if entry.frame is not None:
        return entry.fingerprint
    numbered = NUMBERED.fullmatch(entry.name)
    name = f"{numbered[1]}#{numbered[3]}" if numbered else entry.name
    return f"{name} {entry.columns}x{entry.rows}"


def area_of(index: Index, entry: Entry) -> Box | None:
    stored = index.setting("areas", {}).get(clip_key(entry))
    return Box(*stored).clipped(entry.shape) if stored else None


def set_area(index: Index, entry: Entry, area: Box | None) -> None:
    with index.transaction():
        areas = index.setting("areas", {})
        areas[clip_key(entry)] = area and [int(side) for side in astuple(area)]
        set_fact(index, "areas", {key: box for key, box in areas.items() if box})
