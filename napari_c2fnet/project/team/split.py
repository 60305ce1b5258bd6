"""Dividing a project into parts for colleagues, to be merged back."""

import math
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_c2fnet.errors import ProjectError
from napari_c2fnet.files import remove_if_possible, rename, temporary_beside
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.file_identity import register_folder
from napari_c2fnet.project.groups import INHERITED
from napari_c2fnet.project.index import writing
from napari_c2fnet.project.project import SUFFIX, Project
from napari_c2fnet.project.records import TO_DO, Entry, State
from napari_c2fnet.project.team.merge import Merger


@dataclass(frozen=True)
class SplitResult:
    parts: list[Path]
    summary: str
    problems: list[str]


def split_project(
    project: Project,
    target: str | Path,
    parts: int = 2,
    *,
    overlap: int = 0,
    progress: Progress = no_progress,
) -> SplitResult:
    """Writes `parts` projects into the folder `target`, each whole or not at all.

    They refer to the same image files, and have their images' history, the classes and the
    models. `overlap` of the images to do go to every part, to see how well people agree.
    """
    project.catch_up(progress)
    target, entries = Path(target).resolve(), project.entries()
    to_do = sum(entry.state in TO_DO for entry in entries)
    if not 1 <= parts <= len(entries):
        raise ProjectError(f"{project.path}: {len(entries)} images cannot make {parts} parts")
    if not 0 <= overlap <= to_do:
        raise ProjectError(f"{project.path}: cannot share {overlap} of {to_do} images to do")
    if target.is_relative_to(project.path):
        raise ProjectError(f"{target}: is inside the project; choose another folder")
    paths = [target / f"{project.path.stem}-{number + 1}{SUFFIX}" for number in range(parts)]
    if taken := [path for path in paths if path.exists()]:
        raise ProjectError(f"{taken[0]}: exists already; choose another folder")
    problems: list[str] = []
    sizes = []
    for path, names in zip(paths, _divide(entries, parts, overlap), strict=True):
        share = [entry for entry in entries if entry.name in names]
        _write_part(project, share, path, problems, progress)
        sizes.append(f"{sum(entry.state in TO_DO for entry in share):,}")
    summary = f"Wrote the parts to {target}. Images to do in each: {', '.join(sizes)}."
    return SplitResult(paths, summary, problems)


def _divide(entries: Sequence[Entry], parts: int, overlap: int) -> list[set[str]]:
    """Even shares of what is to do. A group stays together unless it is more than a share."""
    to_do = [entry.name for entry in entries if entry.state in TO_DO]
    common = {to_do[place * len(to_do) // overlap] for place in range(overlap)}
    shares = [set(common) for _ in range(parts)]
    for wanted in (True, False):
        rest = [e for e in entries if (e.state in TO_DO) == wanted and e.name not in common]
        groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for entry in rest:
            groups[entry.group, "" if entry.group else entry.name].append(entry.name)
        most = math.ceil(len(rest) / parts)
        runs = [g[at : at + most] for g in groups.values() for at in range(0, len(g), most)]
        for run in sorted(runs, key=len, reverse=True):
            min(shares, key=len).update(run)
    return shares


def _write_part(
    project: Project, entries: Sequence[Entry], path: Path, problems: list[str], progress: Progress
) -> None:
    staged = temporary_beside(path)
    try:
        with writing(path.parent):
            with Project.open(staged, create=True) as part:
                used = {entry.folder for entry in entries}
                folders = {old: register_folder(part.index, project.locate(old)) for old in used}
                part.index.insert(
                    replace(entry, folder=folders[entry.folder], state=State.UNSEEN, edited=False)
                    for entry in entries
                )
                part.groups.inherit(INHERITED)
                Merger(part, project, Counter(), problems).take(entries, progress)
                if project.models.folder.is_dir():
                    hidden = shutil.ignore_patterns(".*", "*.lock")
                    shutil.copytree(project.models.folder, part.models.folder, ignore=hidden)
            rename(staged, path)
    finally:
        remove_if_possible(staged)
