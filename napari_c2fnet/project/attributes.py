"""The questions that a project asks about each object or image, such as its Paris type or blur."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from napari_c2fnet.errors import LabelError, ProjectError
from napari_c2fnet.project.facts import set_fact
from napari_c2fnet.project.index import Index
from napari_c2fnet.project.records import IMAGE, Answers

KINDS = ("choice", "number", "text")
BUILT_IN = ("class", "author", "reviewer", "review", "state", "group", "model")
"""What can be searched for besides attributes."""


@dataclass(frozen=True)
class Attribute:
    name: str
    of: Literal["object", "image"] = "object"
    kind: str = "text"
    choices: Sequence[str] = ()

    @classmethod
    def checked(cls, name: str, kind: str | Sequence[str], of: Literal["object", "image"]) -> Self:
        """`kind` is "text", "number" or the choices."""
        name = name.strip()
        if not re.fullmatch(r"[^=<>!;]+", name) or name.casefold() in BUILT_IN:
            taken = ", ".join(BUILT_IN)
            raise ProjectError(f"an attribute needs a name without = < > ! or ; and not {taken}")
        if of not in ("object", "image"):
            raise ProjectError(f"{name}: must be of an object or of an image, not {of}")
        if kind in ("text", "number"):
            return cls(name, of, str(kind))
        choices = tuple(dict.fromkeys(filter(None, map(str.strip, kind))))
        if isinstance(kind, str) or not choices:
            raise ProjectError(f"{name}: must be text, a number, or have choices such as yes,no")
        return cls(name, of, "choice", choices)

    @property
    def description(self) -> str:
        return f"{self.name} (of each {self.of}): {', '.join(self.choices) or self.kind}"

    def parse(self, value: object) -> str | float:
        """The value as it is stored. A choice may be typed in any letter case."""
        text = str(value).strip()
        if self.kind == "choice":
            for choice in self.choices:
                if choice.casefold() == text.casefold():
                    return choice
            raise LabelError(f"{self.name}: {text} is not one of {', '.join(self.choices)}")
        if self.kind == "text":
            return text
        # A comma before exactly three digits may group thousands, or may be a decimal point.
        if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
            raise LabelError(f"{self.name}: {text} can be read in two ways; leave out the comma")
        try:
            if math.isfinite(number := float(text.replace(",", "."))):
                return int(number) if number.is_integer() else number
        except ValueError:
            pass
        raise LabelError(f"{self.name}: {text} is not a number")


def kind_of(text: str) -> str | list[str]:
    """What someone has typed: "text", "number", or choices with commas or semicolons between."""
    choices = re.split("[,;]", text)
    return choices if choices[1:] else text.strip().casefold()


def parse_attributes(listed: Sequence[Mapping[str, Any]]) -> list[Attribute]:
    return [Attribute(**{**each, "choices": tuple(each["choices"])}) for each in listed]


class Attributes:
    def __init__(self, index: Index) -> None:
        self._index = index

    def all(self) -> list[Attribute]:
        """Each has a `name`, `of`, `kind` and `choices`."""
        with self._index.parsing():
            return parse_attributes(self._index.setting("attributes", []))

    def add(
        self,
        name: str,
        kind: str | Sequence[str] = "text",
        of: Literal["object", "image"] = "object",
    ) -> None:
        """Defines an attribute of each "object" or "image". `kind` is "text", "number" or a list.

        The list holds the choices. Adding a name again changes its choices, and no saved value.
        """
        self.define([Attribute.checked(name, kind, of)])

    def define(self, attributes: Iterable[Attribute]) -> None:
        """Adds all of them, or none."""
        with self._index.transaction():
            before = self.all()
            known = {each.name.casefold(): each for each in before}
            for new in attributes:
                old = known.get(new.name.casefold(), new)
                if (old.name, old.of, old.kind) != (new.name, new.of, new.kind):
                    raise ProjectError(f"{old.name} is a {old.kind} of each {old.of} already")
                known[new.name.casefold()] = new
            if list(known.values()) != before:
                self._write(list(known.values()))

    def remove(self, name: str) -> None:
        """Stops asking for it and exporting it. Labels keep their values, in case it comes back."""
        with self._index.transaction():
            if name not in (each.name for each in self.all()):
                raise ProjectError(f"there is no attribute named {name}")
            self._write([each for each in self.all() if each.name != name])

    def checked(self, answers: Answers, earlier: Iterable[Answers]) -> Answers:
        """As they are stored. A value from an `earlier` mask passes, whatever is defined now."""
        kept = {pair for each in earlier for values in each.values() for pair in values.items()}
        defined = {(each.name, each.of == "image"): each for each in self.all()}
        result: Answers = {}
        for number, values in answers.items():
            for name, value in values.items():
                if (name, value) not in kept:
                    if not (attribute := defined.get((name, number == IMAGE))):
                        of = "images" if number == IMAGE else "objects"
                        raise LabelError(f"the project has no attribute of {of} named {name}")
                    value = attribute.parse(value)
                result.setdefault(int(number), {})[name] = value
        return result

    def _write(self, attributes: Sequence[Attribute]) -> None:
        set_fact(
            self._index, "attributes", [asdict(x) | {"choices": [*x.choices]} for x in attributes]
        )
