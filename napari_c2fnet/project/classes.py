"""The kinds of object that a project tells apart."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project.index import Index, writing
from napari_c2fnet.project.store import MaskStore

# Colours that stand out on mucosa and on foliage alike come first.
PALETTE = ("#00e5ff", "#ffea00", "#ff4dff", "#76ff03", "#ff9100", "#536dfe", "#ffffff", "#ff1744")


@dataclass(frozen=True)
class ObjectClass:
    name: str
    colour: str
    """As `#rrggbb`."""


DEFAULT = ObjectClass("object", PALETTE[0])


class Classes:
    """Classes are only ever added, so a class keeps its place, and its number in exports."""

    def __init__(self, index: Index) -> None:
        self._index, self._store = index, MaskStore(index.path.parent)

    def all(self) -> list[ObjectClass]:
        """The classes. There is at least one, and an object with no class has the first."""
        return self._named() or [DEFAULT]

    def names(self) -> list[str]:
        return [kind.name for kind in self.all()]

    def add(self, name: str, colour: str | None = None) -> None:
        """Names a class, or recolours one. The first to be named takes the place of "object"."""
        self._name({name: colour})

    def include(self, names: Iterable[str]) -> None:
        """Adds classes that labels bring along, leaving existing objects as they were."""
        known = self.names()
        if new := [name for name in dict.fromkeys(names) if name not in known]:
            has_masks = self._index.query("SELECT 1 FROM revisions LIMIT 1")
            self._name(dict.fromkeys(known[: bool(has_masks)] + new))

    def _name(self, colours: dict[str, str | None]) -> None:
        if not all(name.strip() for name in colours):
            raise ProjectError("a class needs a name")
        for colour in colours.values():
            if colour and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
                raise ProjectError(f"{colour}: a colour is written as #rrggbb")
        with self._index.transaction(), writing(self._store.path):
            kinds = {kind.name: kind for kind in self._named()}
            for name, colour in colours.items():
                unused = ObjectClass(name, PALETTE[len(kinds) % len(PALETTE)])
                kinds[name] = ObjectClass(name, colour) if colour else kinds.get(name, unused)
            listed = [asdict(kind) for kind in kinds.values()]
            self._index.set("classes", listed)
            self._store.describe(listed)

    def _named(self) -> list[ObjectClass]:
        with self._index.parsing():
            return [ObjectClass(**fields) for fields in self._index.setting("classes", [])]
