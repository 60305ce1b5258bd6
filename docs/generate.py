"""Writes the parts of the manual that come from the code: `python docs/generate.py`.

Each part stands in its page between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import dataclasses
import enum
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, get_type_hints

import typer

import napari_c2fnet
from napari_c2fnet._qt.canvas.keys import CLASS_KEYS, KEYS
from napari_c2fnet.cli import app
from napari_c2fnet.exchange.formats import EXPORTS, FORMATS
from napari_c2fnet.project.attributes import Attributes
from napari_c2fnet.project.classes import Classes
from napari_c2fnet.project.groups import Groups
from napari_c2fnet.project.models import Models
from napari_c2fnet.project.reviews import Reviews

DOCS = Path(__file__).parent
PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
MEMBERS = {
    "Segmenter": "look look_at_all",
    "View": "propose objects hint probabilities quality correct answers",
    "Project": "open close add counts entries image mask label labels revisions read accept draft "
    "skip",
    "Queue": "picks suspects",
}
"""Only these are public. What the manual shows must keep working in later releases."""
NOT_CALLED = ("C2FNetError", "View", "Project")
OF_A_PROJECT = {
    "classes": (Classes, "add all rename merge remove undo"),
    "attributes": (Attributes, "add all remove"),
    "reviews": (Reviews, "approve send_back of standing"),
    "groups": (Groups, "sizes set"),
    "models": (Models, "file versions use go_back save_as adopt"),
}


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *cells))


def keys() -> Iterator[str]:
    rows = (
        (f"`{letter}`", key.title, key.tooltip)
        for letter, key in KEYS.items()
        if letter not in CLASS_KEYS
    )
    yield table(("Key", "Button", "What it does"), rows)


def imports() -> Iterator[str]:
    finders = {f: getattr(f.module, "find", None) for f in FORMATS if f.imports}
    rows = ((f.title, inspect.getdoc(find or f.module.find_in)) for f, find in finders.items())
    yield table(("Format", "What is read"), rows)


def exports() -> Iterator[str]:
    rows = ((f.title, f"`{name}`", inspect.getdoc(f.module.write)) for name, f in EXPORTS.items())
    yield table(("Format", "`--format`", "What is written"), rows)


def commands() -> Iterator[str]:
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield f"### {name}"
        yield "    " + " ".join(["c2fnet", name, *map(_argument, arguments)])
        yield inspect.cleandoc(command.help)
        rows = [
            (f"`{_argument(p) if p in arguments else _option(command, p)}`", _meaning(p))
            for p in command.params
            if p.help or p not in arguments
        ]
        if rows:
            yield table(("Argument or option", "Meaning"), rows)


def _argument(parameter: Any) -> str:
    name = re.sub(r"^\[(.*)\]$", r"\1", _value(parameter)).rstrip(".…")
    name += "…" * (parameter.nargs == -1)
    return name if parameter.required else f"[{name}]"


def _option(command: Any, parameter: Any) -> str:
    kind = get_type_hints(command.callback)[parameter.name]
    choices = "|".join(re.findall(r"'([\w-]+)'", str(kind)))
    value = "" if parameter.is_flag else choices or _value(parameter)
    return f"{', '.join(parameter.opts)} {value}".strip()


def _value(parameter: Any) -> str:
    named = parameter.metavar and not parameter.metavar.islower()
    return parameter.metavar if named else parameter.name.upper()


def _meaning(parameter: Any) -> str:
    default = parameter.default and f" The default is {parameter.default}."
    required = " Required." * (parameter.required and parameter.param_type_name == "option")
    return f"{parameter.help or ''}{default or ''}{required}"


def python() -> Iterator[str]:
    for name in sorted(napari_c2fnet.__all__, key=str.casefold):
        thing = getattr(napari_c2fnet, name)
        yield f"### {name}"
        yield from _described(name, thing)
        for member in MEMBERS.get(name, "").split():
            yield from _described(f"{name}.{member}", getattr(thing, member))
        for part, (kind, members) in OF_A_PROJECT.items() if name == "Project" else ():
            for member in members.split():
                yield from _described(f"Project.{part}.{member}", getattr(kind, member))


def _described(name: str, thing: Any) -> Iterator[str]:
    text = inspect.getdoc(thing)
    assert text, f"{name} has no docstring"
    if isinstance(thing, enum.EnumMeta):
        yield ", ".join(f"**`{name}.{value.name}`**" for value in thing)
    elif isinstance(thing, property | cached_property) or name in NOT_CALLED:
        yield f"**`{name}`**"
    else:
        yield f"**`{name}({', '.join(_parameters(thing))})`**"
    assert not (dataclasses.is_dataclass(thing) and text.startswith(f"{name}(")), name
    yield text


def _parameters(function: Any) -> Iterator[str]:
    named = False
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not named:
            named = True
            yield "*"
        default = parameter.default
        if default is parameter.empty:
            yield from [parameter.name] * (parameter.name != "self")
        else:
            plain = default is None or type(default) in (str, int, float, bool)
            yield f"{parameter.name}={default!r}" if plain else f"{parameter.name}=..."


def filled(page: Path) -> str:
    parts = {part.__name__: part for part in (keys, imports, exports, commands, python)}
    return PART.sub(
        lambda found: "\n".join([found[1], "\n\n".join(parts[found[2]]()), "", found[3]]),
        page.read_text("utf-8"),
    )


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(filled(page), "utf-8", newline="\n")
