"""Finding labelled images by class, author, review or attribute."""

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project.attributes import BUILT_IN, Attribute
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Review, Revision, State, Verdict

CONDITION = re.compile(r"([^=<>!]+)(!=|<=|>=|=|<|>)(.*)", re.DOTALL)
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
UNREVIEWED = "none"


def find_images(project: Project, *conditions: str) -> list[str]:
    """The labelled images that meet all conditions, such as "class=adenoma" or "size>=5".

    Besides attributes there are `class`, `author`, `reviewer`, `review`, `state`, `group` and
    `model`. A condition holds if it does for the image, or for any one of its objects.
    """
    reviews, groups, labels = project.reviews.standing(), project.groups.by_name(), project.labels()
    stored = {
        pair for x in labels for each in x.details.attributes.values() for pair in each.items()
    }
    tests = [_test(project, condition, stored) for condition in conditions]
    facts = ((x.name, _facts(x, reviews.get(x.name), groups[x.name])) for x in labels)
    found = {name for name, each in facts if all(test(each) for test in tests)}
    return [name for name in groups if name in found]


def _facts(label: Revision, review: Review | None, group: str) -> dict[str, list[Any]]:
    details, drawn = label.details, label.state is State.ACCEPTED
    facts: dict[str, list[Any]] = {
        "class": list(details.classes.values()) or [label.default_class] * drawn,
        "author": [details.author],
        "reviewer": [review.reviewer] if review else [],
        "review": [review.verdict if review else UNREVIEWED],
        "state": [label.state],
        "group": [group],
        "model": [] if details.model is None else [details.model],
    }
    for values in details.attributes.values():
        for name, value in values.items():
            facts.setdefault(name, []).append(value)
    return facts


def _test(
    project: Project, condition: str, stored: set[tuple[str, Any]]
) -> Callable[[dict[str, list[Any]]], bool]:
    if not (parts := CONDITION.fullmatch(condition)):
        raise ProjectError(f"{condition}: write a condition as NAME=VALUE, or with != < <= > >=")
    name, sign, text = (part.strip() for part in parts.groups())
    fields = {name: Attribute(name) for name in BUILT_IN} | {
        "class": Attribute("class", kind="choice", choices=project.classes.names()),
        "review": Attribute("review", kind="choice", choices=(*Verdict, UNREVIEWED)),
        "state": Attribute("state", kind="choice", choices=(State.ACCEPTED, State.EMPTY)),
        "model": Attribute("model", kind="number"),
    }
    fields |= {each.name.casefold(): each for each in project.attributes.all()}
    if not (field := fields.get(name.casefold())):
        raise ProjectError(f"{name}: is none of {', '.join(x.name for x in fields.values())}")
    if sign in ORDERS and field.kind != "number":
        raise ProjectError(f"{field.name}: is not a number, so it cannot be compared with {sign}")
    if not text and sign not in ORDERS:  # Whether it has been answered at all.
        return lambda facts: bool(facts.get(field.name)) == (sign == "!=")
    # Labels may still hold a choice that has been removed.
    removed = {str(value) for key, value in stored if key == field.name} - {*field.choices}
    choices = [*field.choices, *sorted(removed)]
    holds = partial(_holds, sign, replace(field, choices=choices).parse(text))
    return lambda facts: any(map(holds, facts.get(field.name, ())))


def _holds(sign: str, wanted: str | float, value: str | float) -> bool:
    if sign in ORDERS:
        return not isinstance(value, str) and ORDERS[sign](value, wanted)
    return (str(value).casefold() == str(wanted).casefold()) == (sign == "=")
