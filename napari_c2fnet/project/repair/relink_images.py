"""Finding images that were moved or renamed, by their content."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.files import current_fingerprint, stamp
from napari_c2fnet.images.scan import find_images
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.file_identity import (
    accept_changed_file,
    fingerprints,
    is_same_file,
    register_folder,
    update_unlabelled,
)
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Entry

LISTED = 20
"""Missing images that are named one by one."""
OUTCOMES = {
    "relinked": "Moved or renamed files that were found again",
    "renewed": "Changed files without masks, now taken as they are",
    "vouched": "Changed files with masks, now taken for the same pictures",
    "twins": "Second entries for a renamed file, without masks, that were removed",
    "frames": "Changed videos or stacks without masks that were removed, to be added again",
    "forgotten": "Missing files without masks that were removed from the project",
}


@dataclass(frozen=True)
class _File:
    path: Path
    frames: list[Entry]
    drawn_on: bool

    @property
    def entry(self) -> Entry:
        return self.frames[0]


def relink_images(
    project: Project, folders: Sequence[Path], forget: bool, accept: bool, progress: Progress
) -> tuple[list[str], list[str]]:
    """Looks in `folders`, and in the project's own. Returns what was repaired, and the problems."""
    index, counts = project.index, Counter[str]()
    files = _files(project)
    present: dict[Path, _File] = {}
    lost, restamped = [], []
    for done, file in enumerate(files):
        progress("Checking images", done, len(files))
        if whole := _is_whole(project, file):
            present[file.path] = file
        else:
            lost.append(file)
        with suppress(OSError):  # A file that changed and kept its time must not pass for itself.
            now = stamp(file.path)
            if whole != (now == file.entry.stamp):
                fresh = now if whole else f"{now.partition(':')[0]}:0"
                restamped += [replace(entry, stamp=fresh) for entry in file.frames]
    if restamped:
        index.update(restamped)
    if not lost:
        return [], []
    own = sorted({file.entry.folder for file in files})
    earlier = [Path(index.setting(f"folder {f}", project.locate(f))) for f in own]
    roots = [*folders, *map(project.locate, own), *earlier]
    copies = _search(list(dict.fromkeys(roots)), lost, progress)
    holdings = Counter(path.parent for places in copies.values() for path in places)
    problems, named = [], defaultdict[str, list[Path]](list)
    with index.transaction():
        for file in lost:
            known = fingerprints(index, file.entry)
            if places := next(filter(None, map(copies.get, known)), None):
                root, path = _likeliest(file, places, present, holdings)
                named["relinked"].append(path.parent)
                counts.update(_relink(project, file, root, path, present.get(path)))
                present[path] = file
            elif outcome := _without_original(project, file, forget, accept):
                counts[outcome] += 1
                named[outcome].append(file.path)
            else:
                problems.append(_problem(file))
    if len(problems) > LISTED:
        problems[LISTED:] = [f"{len(problems) - LISTED:,} more files are missing or have changed"]
    return [_outcome(kind, count, named[kind]) for kind, count in counts.items()], problems


def _outcome(kind: str, count: int, paths: list[Path]) -> str:
    paths = list(dict.fromkeys(paths))
    some = ", ".join(map(str, paths[:3])) + " and more" * (len(paths) > 3)
    return f"{OUTCOMES[kind]}: {count:,}" + (f" ({some})." if paths else ".")


def _files(project: Project) -> list[_File]:
    frames = defaultdict(list)
    for entry in project.entries():
        frames[entry.folder, entry.file, entry.fingerprint].append(entry)
    roots = {folder: project.locate(folder) for folder in {key[0] for key in frames}}
    drawn_on = {name for (name,) in project.index.query("SELECT DISTINCT name FROM revisions")}
    return [
        _File(roots[folder] / file, entries, any(entry.name in drawn_on for entry in entries))
        for (folder, file, _), entries in frames.items()
    ]


def _is_whole(project: Project, file: _File) -> bool:
    """A file with masks is read in full, whatever its size and time say."""
    try:
        return is_same_file(project.index, file.path, file.entry, quick=not file.drawn_on)
    except OSError:
        return False


def _search(
    roots: Sequence[Path], lost: Sequence[_File], progress: Progress
) -> dict[str, dict[Path, Path]]:
    """For each fingerprint its files, each with the root that it is below."""
    sizes = {file.entry.stamp.partition(":")[0] for file in lost}
    copies: defaultdict[str, dict[Path, Path]] = defaultdict(dict)
    for done, (root, path) in enumerate(_candidates(roots, lost)):
        progress("Looking for moved images", done, 0)
        with suppress(OSError):
            if "" in sizes or str(path.stat().st_size) in sizes:
                copies[current_fingerprint(path)].setdefault(path, root)
    return copies


def _candidates(roots: Sequence[Path], lost: Sequence[_File]) -> Iterator[tuple[Path, Path]]:
    for root in filter(Path.is_dir, roots):
        found = dict.fromkeys(find_images(root))
        # A scan passes over what looks like a mask, which may have been added by name.
        found |= dict.fromkeys(root / file.entry.file for file in lost)
        yield from ((root, path) for path in found)


def _likeliest(
    file: _File, places: dict[Path, Path], present: dict[Path, _File], holdings: Counter[Path]
) -> tuple[Path, Path]:
    """Of files with the same content: one by the old name, or else one that has no entry.

    Of several such, the original has kept its time, or lies among more of the others than a
    copy in an export does.
    """

    def oddity(path: Path) -> tuple[bool, bool, bool, int]:
        renamed, copied = path.name != file.path.name, stamp(path) != file.entry.stamp
        return path in present, copied, renamed, -holdings[path.parent]

    named = (root / file.entry.file for root in dict.fromkeys(places.values()))
    path = next((path for path in named if path in places), None)
    path = path or min(places, key=oddity)
    return places[path], path


def _relink(project: Project, file: _File, root: Path, path: Path, twin: _File | None) -> list[str]:
    """`twin` is what the file came to be known as, if its folder was added again."""
    if twin and not file.drawn_on:
        _remove(project, file)
        return ["twins"]
    folder, name = register_folder(project.index, root), path.relative_to(root).as_posix()
    project.index.update(
        replace(entry, folder=folder, file=name, stamp=stamp(path)) for entry in file.frames
    )
    if twin and not twin.drawn_on:
        frames = {entry.frame for entry in file.frames}
        _remove(project, replace(twin, frames=[e for e in twin.frames if e.frame in frames]))
        return ["relinked", "twins"]
    return ["relinked"]


def _without_original(project: Project, file: _File, forget: bool, accept: bool) -> str | None:
    if file.drawn_on:
        with suppress(OSError, ImageError, DamageError):
            return (
                "vouched"
                if accept and accept_changed_file(project.index, file.frames, file.path)
                else None
            )
        return None
    if not file.path.exists():
        outcome = "forgotten" if forget else None
    elif file.entry.frame is not None:
        outcome = "frames"
    else:
        with suppress(OSError, ImageError):
            return "renewed" if update_unlabelled(project.index, file.entry, file.path) else None
        return None
    if outcome:
        _remove(project, file)
    return outcome


def _remove(project: Project, file: _File) -> None:
    for entry in file.frames:
        project.index.remove(entry.name)


def _problem(file: _File) -> str:
    kept = "; its masks are kept" * file.drawn_on
    if file.path.exists():
        retagged = ", or if only its tags changed run `c2fnet check --accept-changed`"
        cure = f"put the original back{retagged * file.drawn_on}"
        return f"{file.path}: has changed or cannot be read{kept}; {cure}"
    return f"{file.path}: missing{kept}; if it was moved, run `c2fnet check --images FOLDER`"
