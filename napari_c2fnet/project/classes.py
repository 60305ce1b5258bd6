"""The kinds of object that a project tells apart.

A saved mask never changes, so each object stores a key, and the list of classes says which class
each key stands for now. Renaming, merging and removing change only that list.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import count

from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project.facts import set_fact
from napari_c2fnet.project.index import Index
from napari_c2fnet.project.records import UNNAMED, ObjectClass, parse_classes

# Colours that stand out on mucosa and on foliage alike come first.
PALETTE = ("#00e5ff", "#ffea00", "#ff4dff", "#76ff03", "#ff9100", "#536dfe", "#ffffff", "#ff1744")
DEFAULT = ObjectClass(UNNAMED, PALETTE[0], (UNNAMED,))
UNDO, UNDO_STEPS = "classes to go back to", 20


class Classes:
    """A class's place in the list is its number in exports."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def all(self) -> list[ObjectClass]:
        """The classes. There is at least one. An object that is saved with none gets the first."""
        return self._listed() or [DEFAULT]

    def names(self) -> list[str]:
        return [kind.name for kind in self.all()]

    def add(self, name: str, colour: str | None = None) -> None:
        """Adds a class, or gives one another colour. No saved object changes its class."""
        if colour and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise ProjectError(f"{colour}: a colour is written as #rrggbb")
        with self._index.transaction():
            kinds = self._listed()
            if name not in (kind.name for kind in kinds):
                kinds.append(_new(name, kinds))
            self._write(
                [replace(k, colour=colour) if k.name == name and colour else k for k in kinds]
            )

    def rename(self, name: str, new: str) -> None:
        """Gives a class another name, in all labels at once."""
        with self._index.transaction():
            old, kinds = self._named(name), self.all()
            if new != name and new in self.names():
                raise ProjectError(f"there is a class named {new} already; merge the two instead")
            # As a key, the name still leads here after the next renaming.
            keys = (*old.keys, *{_checked(new)} - _keys(kinds))
            self._change([ObjectClass(new, k.colour, keys) if k == old else k for k in kinds])

    def merge(self, name: str, into: str) -> None:
        """Gives all objects of one class another class, and removes the first."""
        with self._index.transaction():
            self._change(_merged(self.all(), self._named(name), self._named(into)))

    def remove(self, name: str) -> None:
        """Removes a class. Its objects stay in their labels, with the class "object"."""
        with self._index.transaction():
            old, kinds = self._named(name), self.all()
            if not self._is_used(old):
                return self._change([kind for kind in kinds if kind != old])
            if name == UNNAMED:
                raise ProjectError(f"labels use the class {name}; rename it, or merge it")
            if UNNAMED not in self.names():
                kinds.append(_new(UNNAMED, kinds))
            return self._change(_merged(kinds, old, next(k for k in kinds if k.name == UNNAMED)))

    def undo(self) -> None:
        """Takes back the last renaming, merging or removing. Classes added since then stay."""
        with self._index.transaction():
            if not (steps := self._index.setting(UNDO, [])):
                raise ProjectError("there is no change of classes to undo")
            kinds, sure = parse_classes(steps.pop()), self._listed()
            for kind in sure:
                used = self._is_used(replace(kind, keys=kind.keys[:1]))
                if kind.keys[0] not in _keys(kinds) and (used or kind.name != UNNAMED):
                    name = _free(kind.name, {other.name for other in kinds})
                    kinds.append(ObjectClass(name, kind.colour, kind.keys[:1]))
            self._index.set(UNDO, steps)
            self._write(kinds)

    def find(self, *names: str) -> ObjectClass | None:
        """The class that has one of these names, or that had it before a renaming or merging."""
        kinds = self._listed()
        now = (kind for name in names for kind in kinds if kind.name == name)
        earlier = (kind for name in filter(None, names) for kind in kinds if name in kind.keys)
        return next(now, None) or next(earlier, None)

    def include(self, names: Iterable[str]) -> dict[str, ObjectClass]:
        """The class that each name stands for. One that is new is added."""
        with self._index.transaction():
            kinds = self._listed()
            known = {key: kind for kind in kinds for key in kind.keys if key}
            known |= {kind.name: kind for kind in kinds}
            before, found = len(kinds), {}
            for name in names:
                if name not in known:
                    kinds.append(known.setdefault(name, _new(name, kinds)))
                found[name] = known[name]
            if len(kinds) > before:
                self._write(kinds)
        return found

    def include_stored(self) -> None:
        """Adds any class that a saved object has and the list lacks."""
        self.include(self._stored_keys())

    def migrate(self) -> None:
        """In format 1 an object without a class had the first one, which was not always listed."""
        drawn = self._index.query("SELECT 1 FROM revisions WHERE state != 'empty' LIMIT 1")
        self._write(self._listed() or [replace(DEFAULT, keys=(UNNAMED, ""))] * len(drawn))

    def _named(self, name: str) -> ObjectClass:
        if found := [kind for kind in self.all() if kind.name == name]:
            return found[0]
        raise ProjectError(f"there is no class named {name}, only {', '.join(self.names())}")

    def _is_used(self, kind: ObjectClass) -> bool:
        return not {"", *self._stored_keys()}.isdisjoint(kind.keys)

    def _stored_keys(self) -> list[str]:
        sql = "SELECT DISTINCT value FROM revisions, json_each(details, '$.classes')"
        return [key for (key,) in self._index.query(sql)]

    def _change(self, kinds: Sequence[ObjectClass]) -> None:
        steps = [*self._index.setting(UNDO, []), [asdict(kind) for kind in self.all()]]
        self._index.set(UNDO, steps[-UNDO_STEPS:])
        self._write(kinds)

    def _write(self, kinds: Sequence[ObjectClass]) -> None:
        set_fact(self._index, "classes", [asdict(k) | {"keys": list(k.keys)} for k in kinds])

    def _listed(self) -> list[ObjectClass]:
        with self._index.parsing():
            return parse_classes(self._index.setting("classes", []))


def _new(name: str, kinds: Sequence[ObjectClass]) -> ObjectClass:
    key = _free(_checked(name), _keys(kinds))
    return ObjectClass(name, PALETTE[len(kinds) % len(PALETTE)], (key,))


def _merged(kinds: Sequence[ObjectClass], old: ObjectClass, into: ObjectClass) -> list[ObjectClass]:
    if old == into:
        raise ProjectError(f"{old.name} cannot be merged into itself")
    return [replace(k, keys=k.keys + old.keys) if k == into else k for k in kinds if k != old]


def _checked(name: str) -> str:
    if not name.strip():
        raise ProjectError("a class needs a name")
    return name


def _keys(kinds: Sequence[ObjectClass]) -> set[str]:
    return {key for kind in kinds for key in kind.keys}


def _free(name: str, taken: set[str]) -> str:
    offers = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(offer for offer in offers if offer not in taken)
