"""What adding a folder would bring, and a project's groups, in words for the user to check."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_c2fnet.images.folder_names import IGNORE, IMAGES, MASKS
from napari_c2fnet.images.grouping import default_groups
from napari_c2fnet.images.scan import REASONS, Skipped, find_images, is_video, left_out_lines
from napari_c2fnet.plurals import plural
from napari_c2fnet.project.adding import name_prefixes
from napari_c2fnet.project.project import Project


@dataclass(frozen=True)
class AddPlan:
    files: list[Path]
    folders: dict[str, str]
    """The role of each folder, by its name."""
    summary: str
    problems: list[str]


def plan_adding(sources: Sequence[Path], folders: Mapping[str, str] | None = None) -> AddPlan:
    """It lists the folders, and decodes no file."""
    sources, passed, files = [source.resolve() for source in sources], Skipped(), {}
    roots = [source if source.is_dir() else source.parent for source in sources]
    for source, root, prefix in zip(sources, roots, name_prefixes(roots), strict=True):
        for path in find_images(source, passed, folders):
            files[prefix + path.relative_to(root).as_posix()] = path
    videos = {name for name, path in files.items() if is_video(path)}
    roles = {path.parent.name: IMAGES for path in files.values() if path.parent not in roots}
    for each in passed.left_out:
        if each.path.is_dir() and each.path not in roots:
            roles[each.path.name] = MASKS if each.reason == REASONS[MASKS] else IGNORE
    found = f"{plural(len(files) - len(videos), 'image file')} and {plural(len(videos), 'video')}"
    groups = describe_groups(Counter(default_groups(files, videos).values()))
    lines = [f"Found {found}.", groups, *left_out_lines(passed.left_out)]
    return AddPlan(list(files.values()), roles, "\n".join(filter(None, lines)), passed.problems)


def describe_groups(sizes: Mapping[str, int]) -> str:
    if not (named := [name for name in sizes if name]):
        return ""
    alone = f", and {plural(sizes.get('', 0), 'image')} in none" * bool(sizes.get(""))
    return f"Groups: {len(named):,} ({', '.join(named[:3])}{', …' * (len(named) > 3)}){alone}."


def group_lines(project: Project) -> list[str]:
    """A line for each group, with its size and its side in each exported split, between tabs."""
    groups, sizes = {entry.name: entry.group for entry in project.entries()}, project.groups.sizes()
    sides = {
        split: {groups.get(name): side for name, side in each.items()}
        for split, each in project.groups.sides().items()
    }
    return [
        "\t".join(
            [group or "(each on its own)", plural(size, "image")]
            + [
                f"{split}: {each[group]}"
                for split, each in sides.items()
                if group and group in each
            ]
        )
        for group, size in sizes.items()
    ]
