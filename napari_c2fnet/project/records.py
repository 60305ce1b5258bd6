"""What a project knows about an image, and about each saved mask of it."""

import getpass
import json
import os
import re
import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from napari_c2fnet.preferences import prefer, preferences

FORMAT = 2
"""The version of a project's layout on disk."""
UNNAMED = "object"
"""The class of objects in a project that has named none."""
ANCESTORS = 4
"""How many labels back a revision names. With more than one, losing a label breaks no line."""
IMAGE = 0
type Answers = dict[int, dict[str, str | float]]
"""The values of attributes, by name, for each object's id. The image's own are under `IMAGE`."""


class State(StrEnum):
    """How far the work on an image is. Accepted and empty images have a label."""

    UNSEEN = "unseen"
    DRAFT = "draft"
    ACCEPTED = "accepted"
    EMPTY = "empty"
    SKIPPED = "skipped"
    MODEL_LABELLED = "model-labelled"


LABELLED = (State.ACCEPTED, State.EMPTY)
"""Only these are exported and trained on."""

TO_DO = (State.UNSEEN, State.DRAFT)

PLAYBACK = "playback"
"""The origin of a label that a person has confirmed as part of a stretch of frames."""
MODEL = "model"
"""The origin, and the author, of a draft that makes its image model-labelled."""


@dataclass(frozen=True)
class Entry:
    """An image in a project: a file, or one frame of a file."""

    name: str
    folder: str
    """The folder that was added, relative to the project where it can be."""
    file: str
    """Below `folder`, with forward slashes."""
    frame: int | None
    rows: int
    columns: int
    fingerprint: str
    stamp: str
    """The file's size and time when it was fingerprinted."""
    group: str
    """A video, a patient or a sub-folder; empty when none is known."""
    state: State = State.UNSEEN
    edited: bool = False
    """Whether a draft lies on top of its label. The label stands until that is accepted."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def status(self) -> str:
        """The word in the panel's list: its state, or "edited"."""
        return "edited" if self.edited else self.state.value


@dataclass(frozen=True)
class ObjectClass:
    name: str
    colour: str
    """As `#rrggbb`."""
    keys: tuple[str, ...] = field(default=(), compare=False)
    """What its objects have stored, the first for new ones. "" is for objects that stored none."""


def parse_classes(listed: list[dict[str, Any]]) -> list[ObjectClass]:
    """Format 1 had no keys. Its objects stored a name, and those without one had the first."""
    return [
        ObjectClass(
            each["name"],
            each["colour"],
            tuple(each.get("keys") or (each["name"], *[""] * (not place))),
        )
        for place, each in enumerate(listed)
    ]


def current_author() -> str:
    try:
        return os.environ.get("C2FNET_AUTHOR") or preferences().get("author") or getpass.getuser()
    except KeyError, OSError:  # A container's user may have no name.
        return "unknown"


def set_author(name: str) -> None:
    """For this process, and for later ones that `C2FNET_AUTHOR` does not give a name."""
    os.environ["C2FNET_AUTHOR"] = name
    prefer("author", name)


def new_key() -> str:
    return f"{time.time_ns():x}-{uuid.uuid4().hex[:8]}"


def _checked_key(key: str) -> str:
    """A key names a folder, and may come from someone else's project."""
    if not re.fullmatch(r"[0-9a-f-]+", key):
        raise ValueError(f"{key!r} is not a key")
    return key


@dataclass(frozen=True)
class Details:
    """How a mask was made, and what its objects are.

    `classes` gives class names by object id. An object without one gets the first class.
    `attributes` gives values by name for each object id, and under 0 for the image.
    """

    author: str = field(default_factory=current_author)
    origin: str = "script"
    """"viewer", "review", "playback", "script", "import", "boxes", "video" or "model"."""
    classes: dict[int, str] = field(default_factory=dict)
    model: int | None = None
    """The model version whose proposal it started from."""
    unchanged: bool = False
    """Whether it is that proposal, pixel for pixel."""
    clicks: int = 0
    seconds: float = 0.0
    restored_by: str = ""
    """Who brought it back from the history, or chose it in a disagreement."""
    follows: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The keys of the last few labels that it comes after. Saving adds the image's label."""
    weights: str = ""
    """The fingerprint of that `model`'s file. Masks from release 0.1.0 have none."""
    attributes: Answers = field(default_factory=dict)
    cuts: tuple[int, ...] = ()
    """The ids of tracks that do not go on from the frame before into this one."""
    left_out: bool = False
    """Whether it is a frame that the video's `FrameChoice` left out, labelled along with others."""

    @property
    def one_by_one(self) -> bool:
        return self.origin not in (PLAYBACK, MODEL)


@dataclass(frozen=True)
class Revision:
    """One saved mask. It never changes; a newer one takes its place."""

    key: str
    """The name of its array in `labels.zarr`."""
    name: str
    state: State
    """Draft, accepted or empty."""
    time: float
    """Seconds since 1970, UTC."""
    details: Details
    default_class: str = field(default=UNNAMED, compare=False, repr=False)
    """For masks of format 1, whose objects did not all store a class. It is not stored."""

    def __hash__(self) -> int:
        return hash(self.key)

    def class_of(self, number: int) -> str:
        """The name of an object's class, by its id."""
        return self.details.classes.get(number, self.default_class)

    def classes_of(self, numbers: Iterable[int]) -> dict[int, str]:
        return {int(number): self.class_of(number) for number in numbers}

    def with_classes(self, classes: dict[int, str]) -> Revision:
        return replace(self, details=replace(self.details, classes=classes))

    @classmethod
    def parse(
        cls,
        key: str,
        name: str,
        state: str,
        time: float,
        details: dict[str, Any],
        names: Mapping[str, str] = {},
    ) -> Revision:
        """From JSON, whose keys are always text. `names` are those of the classes, by key."""
        key = _checked_key(key)
        classes = {int(i): names.get(kind, kind) for i, kind in details["classes"].items()}
        parsed: dict[str, Any] = {"classes": classes, "follows": tuple(details.get("follows", ()))}
        parsed["cuts"] = tuple(details.get("cuts", ()))
        parsed["attributes"] = {int(i): x for i, x in details.get("attributes", {}).items()}
        return cls(
            key, name, State(state), time, Details(**details | parsed), names.get("", UNNAMED)
        )

    @property
    def author_and_time(self) -> str:
        """Who and when, in local time."""
        return f"{self.details.author}, {datetime.fromtimestamp(self.time):%Y-%m-%d %H:%M}"

    @property
    def description(self) -> str:
        """One line for a list of revisions."""
        restored = self.details.restored_by and f", restored by {self.details.restored_by}"
        return f"{self.author_and_time}: {self.state} ({self.details.origin}{restored})"

    @property
    def answers(self) -> str:
        """Its attributes, in one line."""
        return "; ".join(
            f"{name} of {f'object {number}' if number else 'the image'}: {value}"
            for number, values in sorted(self.details.attributes.items())
            for name, value in values.items()
        )

    @property
    def lineage(self) -> tuple[str, ...]:
        """What a revision that comes after this label follows."""
        return (*self.details.follows, self.key)[-ANCESTORS:]


class Verdict(StrEnum):
    APPROVED = "approved"
    SENT_BACK = "sent back"


@dataclass(frozen=True)
class Review:
    """What someone has said of one label. It never changes; a later one takes its place."""

    key: str
    label: str
    """The key of the revision that was looked at."""
    verdict: Verdict
    reviewer: str
    time: float
    comment: str = ""
    place: tuple[int, int] | None = None
    """The (row, column) that the comment is about."""

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Review:
        key, place = _checked_key(fields["key"]), fields["place"] and tuple(fields["place"])
        parsed: dict[str, Any] = {"key": key, "verdict": Verdict(fields["verdict"]), "place": place}
        return cls(**fields | parsed)

    @classmethod
    def from_json(cls, text: str) -> Review:
        return cls.parse(json.loads(text))

    @property
    def description(self) -> str:
        said = f": {self.comment}" if self.comment else ""
        return f"{self.verdict.capitalize()} by {self.reviewer}{said}"
