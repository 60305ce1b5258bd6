"""Where each exported label lies in its clip, and which frame an imported one is for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath

from napari_c2fnet.errors import ImageError
from napari_c2fnet.exchange.export_items import Place
from napari_c2fnet.exchange.import_source import LabelFile
from napari_c2fnet.files import fold_name
from napari_c2fnet.images.stems import unique_stems
from napari_c2fnet.project.clips import RATE, Clip, clip_name, sequences
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Entry, Revision

IN_A_FOLDER = re.compile(r"(?:.*/)?([^/]+)/(\d+)\.\w+", re.DOTALL)
"""As DAVIS names a frame: `clip/00012.png`."""


def frame_places(
    project: Project, entries: Sequence[Entry], labels: Mapping[str, Revision], every_run: bool
) -> dict[str, Place]:
    """By the image's name. Numbered files may be unrelated photographs, so unless `every_run`
    is asked for, they count only if some have been labelled as a stretch.
    """

    def is_clip(run: list[Entry]) -> bool:
        together = (not labels[x.name].details.one_by_one for x in run if x.name in labels)
        return run[0].frame is not None or (len(run) > 1 and (every_run or any(together)))

    runs = [run for run in sequences(entries) if is_clip(run)]
    # The suffix keeps a dot in the name of a run from being taken for one.
    names = [clip_name(run[0]) + f".{i}" * (run[0].frame is None) for i, run in enumerate(runs)]
    found, stems = {}, unique_stems(names)
    for name, run in zip(names, runs, strict=True):
        count, rate = max(len(run), (run[-1].frame or 0) + 1), RATE
        with suppress(ImageError):  # A format without pixels needs no video.
            if every_run:
                clip = Clip(project, run)
                count, rate = clip.count, clip.rate
        for at, entry in enumerate(run):
            frame = at if entry.frame is None else entry.frame
            found[entry.name] = Place(stems[name], clip_name(entry), frame, count, rate)
    return found


class FrameFinder:
    """Pairs labels that name a clip and a number. A video has frames that the project lacks."""

    def __init__(self, project: Project, entries: Iterable[Entry]) -> None:
        self._project, self._entries = project, entries
        self._clips: dict[tuple[str, bool], Clip | None] = {}

    def find(self, label: LabelFile) -> tuple[Clip, int] | None:
        if label.frame:
            name, frame = label.frame
        elif in_folder := IN_A_FOLDER.fullmatch(label.name):
            name, frame = in_folder[1], int(in_folder[2])
        else:
            return None
        if (key := (name, bool(label.frame))) not in self._clips:
            self._clips[key] = self._clip(*key)
        return (clip, frame) if (clip := self._clips[key]) and 0 <= frame < clip.count else None

    @cached_property
    def _runs(self) -> list[tuple[set[str], list[Entry]]]:
        runs = [run for run in sequences(self._entries) if len(run) > 1 or run[0].frame is not None]
        stems = unique_stems([clip_name(run[0]) for run in runs])
        names = ((PurePosixPath(name := clip_name(run[0])), stems[name]) for run in runs)
        spellings = ({*map(fold_name, (str(x), x.name, x.stem, stem))} for x, stem in names)
        return list(zip(spellings, runs, strict=True))

    def _clip(self, name: str, numbered_too: bool) -> Clip | None:
        """The only one of that name. With no name, the only one there is."""
        fits = [
            run
            for spellings, run in self._runs
            if (numbered_too or run[0].frame is not None)
            and (not name or fold_name(name.strip()) in spellings)
        ]
        return Clip(self._project, fits[0]) if len(fits) == 1 else None
