"""Which images belong to one patient or video, and on which side of a split they have been."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from napari_c2fnet.errors import ProjectError
from napari_c2fnet.images.folder_names import is_generic
from napari_c2fnet.images.grouping import default_groups, shared_length
from napari_c2fnet.plurals import plural
from napari_c2fnet.project.adding import locate, outermost
from napari_c2fnet.project.facts import set_fact
from napari_c2fnet.project.index import Index

PARTS = ("train", "val", "test")
INHERITED = {"inherited": True}
"""The rule of a colleague's part, whose own images are too few to show what the groups are."""

Rule = dict[str, Any]
Sides = dict[str, str]
"""One of `PARTS`, by the image's name."""


class Groups:
    def __init__(self, index: Index) -> None:
        self._index = index

    @property
    def rule(self) -> Rule:
        """Empty for the default. Otherwise its one key says how the user has set the groups."""
        return self._index.setting("grouping") or {}

    def sizes(self) -> dict[str, int]:
        """The number of images in each group. Those that stand alone are counted under ""."""
        sql = 'SELECT "group", COUNT(*) FROM images GROUP BY 1 ORDER BY MIN(position)'
        return dict(self._index.query(sql))

    def set(
        self,
        *,
        depth: int | None = None,
        pattern: str | None = None,
        table: Mapping[str, str] | None = None,
        allow_moves: bool = False,
    ) -> None:
        """Groups all images, now and later, in one of three ways; with none, by the default rule.

        `depth` takes so many folders from the start of an image's name. `pattern` is a regular
        expression, whose first bracket or whole match in the name is the group. `table` gives
        the group by name. If an exported image would have to change sides in a split, nothing is
        changed without `allow_moves`.
        """
        ways = {"depth": depth, "pattern": pattern, "table": table and dict(table)}
        if len(rule := {key: value for key, value in ways.items() if value is not None}) > 1:
            raise ProjectError("give only one of a depth, a pattern and a table")
        with self._index.transaction():
            groups = self._by(rule)
            _require_all(rule, groups)
            settled = {
                split: _one_side_each(groups, sides, split, allow_moves)
                for split, sides in self._index.setting("sides", {}).items()
            }
            self._write(groups)
            self._index.set("sides", settled)
            set_fact(self._index, "grouping", rule)

    def refresh(self, *, complete: bool = False) -> None:
        """Applies the rule to the images as they are now. With `complete` it must fit them all."""
        if (rule := self.rule) != INHERITED:
            self._write(groups := self._by(rule))
            if complete:
                _require_all(rule, groups)

    def inherit(self, rule: Rule) -> None:
        set_fact(self._index, "grouping", rule)

    def sides(self) -> dict[str, Sides]:
        """By the shares of each split that was exported. An image takes its group's side."""
        groups, found = self.by_name(), {}
        for split, sides in self._index.setting("sides", {}).items():
            taken = {groups.get(name): side for name, side in sides.items() if groups.get(name)}
            found[split] = {name: taken[g] for name, g in groups.items() if g in taken} | sides
        return found

    def keep_sides(self, new: Mapping[str, Sides]) -> None:
        with self._index.transaction():
            stored = self._index.setting("sides", {})
            both = {split: stored.get(split, {}) | sides for split, sides in new.items()}
            if stored | both != stored:
                set_fact(self._index, "sides", stored | both)

    def by_name(self) -> dict[str, str]:
        """Each image's group, in the order of adding."""
        return dict(self._index.query('SELECT name, "group" FROM images ORDER BY position'))

    def _write(self, groups: Mapping[str, str]) -> None:
        now = self.by_name()
        self._index.regroup({n: group for n, group in groups.items() if now.get(n, group) != group})

    def _by(self, rule: Rule) -> dict[str, str]:
        rows = self._index.query("SELECT name, folder, file, frame FROM images ORDER BY position")
        names = [name for name, *_ in rows]
        if "table" in rule:
            return {name: rule["table"].get(name, "") for name in names}
        if "pattern" in rule:
            try:
                search = re.compile(rule["pattern"]).search
            except re.error as error:
                raise ProjectError(f"{rule['pattern']}: not a pattern ({error})") from error
            return {n: (m[min(m.re.groups, 1)] or "") if (m := search(n)) else "" for n in names}
        if "depth" in rule:
            files = {name: file.rpartition("/")[2] for name, _, file, _ in rows}
            loose = default_groups(files.values(), {files[r[0]] for r in rows if r[3] is not None})
            return {
                n: "/".join(n.split("/")[:-1][: rule["depth"]]) or loose[files[n]] for n in names
            }
        roots = {f: locate(self._index, f) for f in dict.fromkeys(row[1] for row in rows)}
        found: dict[str, str] = {}
        for starts, alone in _families(roots):
            paths = {name: starts[f] + file for name, f, file, _ in rows if f in starts}
            videos = {paths[row[0]] for row in rows if row[3] is not None and row[0] in paths}
            groups = default_groups(paths.values(), videos)
            found |= {name: groups[path] or alone for name, path in paths.items()}
        return found


def _families(roots: Mapping[str, Path]) -> Iterable[tuple[dict[str, str], str]]:
    """Added folders that lie equally deep are grouped as if their common parent had been added.

    Yields what to put before the files of each, and the group of the images that then have none.
    Folders above an added one may have a patient's name, so they get numbers instead.
    """
    highest, numbers = outermost(roots.values()), dict[Path, str]()
    tops = {folder: highest[root] for folder, root in roots.items()}
    levels = defaultdict(list)
    for folder, top in tops.items():
        levels[len(top.parts)].append(folder)

    def shown(folder: Path, top: Path) -> str:
        if folder.is_relative_to(top) or is_generic(folder.name):
            return folder.name
        return numbers.setdefault(folder, f"folder {len(numbers) + 1}")

    for depth, folders in levels.items():
        shared = shared_length(tops[folder].parts for folder in folders)
        starts = {
            f: "".join(
                f"{shown(Path(*roots[f].parts[:end]), tops[f])}/"
                for end in range(shared + 1, len(roots[f].parts) + 1)
            )
            for f in folders
        }
        top = tops[folders[0]]
        named = next((p for p in (top, *top.parents) if not is_generic(p.name)), top)
        yield starts, shown(named, top) if len(levels) > 1 and shared == depth else ""


def _require_all(rule: Rule, groups: Mapping[str, str]) -> None:
    missing = [name for name, group in groups.items() if not group]
    if missing and (way := next(iter(rule.keys() & {"pattern", "table"}), None)):
        raise ProjectError(
            f"the {way} gives no group to {plural(len(missing), 'image')}, such as {missing[0]}; "
            "set the groups again with `c2fnet groups`"
        )


def _one_side_each(groups: Mapping[str, str], sides: Sides, split: str, allow: bool) -> Sides:
    members = defaultdict(list)
    for name in sides:
        members[groups.get(name) or (name,)].append(name)
    return joined_sides(members.values(), sides, split, allow)


def joined_sides(units: Iterable[Iterable[str]], sides: Sides, split: str, allow: bool) -> Sides:
    """Gives all images of each unit the side that one of them has. Raises if they differ.

    With `allow` they go to training: an image that was trained on is no test any more.
    """
    joined: Sides = {}
    for names in map(list, units):
        if taken := {sides[name] for name in names if name in sides}:
            joined |= dict.fromkeys(names, min(taken, key=PARTS.index))
    moved = [name for name, side in joined.items() if sides.get(name, side) != side]
    if moved and not allow:
        name = moved[0]
        raise ProjectError(
            f"{plural(len(moved), 'image')} would move to another side of the {split} split, such "
            f"as {name} from {sides[name]} to {joined[name]}, to stay with the same group or a "
            "near copy; give --allow-moves to do this"
        )
    return joined
