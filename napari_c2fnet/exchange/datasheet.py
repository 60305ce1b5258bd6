"""`datasheet.md`: what an export holds, and where each of its masks came from."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.project.records import MODEL, PLAYBACK, Details
from napari_c2fnet.project.snapshots import Snapshot

MARKUP = re.compile(r"[\\`*\[\]<>|&~!#@$]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.")
MASK_COLUMNS = (
    "File", "Side", "Group", "Objects", "Author", "Time (UTC)", "Made by", "Model", "Changed",
    "Review", "Reviewer",
)  # fmt: skip
TOGETHER = {PLAYBACK: "Confirmed in playback", MODEL: "Model-labelled, and seen by no person"}
EXPLANATION = (
    "*Model* is the version whose proposal the mask began from, and the fingerprint of its "
    "weights. *Changed* says whether the author changed that proposal."
)


def with_pseudonyms(snapshot: Snapshot) -> Snapshot:
    """People are numbered by their first label or review in it, so its exports all agree."""
    acts = [(label.time, label.details.author) for label in snapshot.labels.values()]
    acts += [(review.time, review.reviewer) for review in snapshot.reviews.values()]
    people = dict.fromkeys(person for _, person in sorted(acts))
    names = {person: f"Person {number}" for number, person in enumerate(people, 1)}
    labels = {
        name: replace(x, details=replace(x.details, author=names[x.details.author], restored_by=""))
        for name, x in snapshot.labels.items()
    }
    reviews = {name: replace(x, reviewer=names[x.reviewer]) for name, x in snapshot.reviews.items()}
    return replace(snapshot, labels=labels, reviews=reviews)


class Datasheet:
    """It holds no date of its own, so two exports of one snapshot have the same one."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._rows: list[Sequence[object]] = []
        self._counts: Counter[str] = Counter()
        self._objects: Counter[int] = Counter()
        self._images: Counter[int] = Counter()
        self._groups: Counter[tuple[str, str]] = Counter()

    def add(self, item: ExportItem) -> None:
        details, review = item.revision.details, self._snapshot.reviews.get(item.entry.name)
        when = f"{datetime.fromtimestamp(item.revision.time, UTC):%Y-%m-%d %H:%M}"
        facts = item.stem, item.part, item.entry.group, len(item.kinds), details.author, when
        verdict = (review.verdict, review.reviewer) if review else ("", "")
        self._rows.append((*facts, details.origin, *_model(details), *verdict))
        self._counts.update({
            "Images": 1, "Empty images": not item.kinds, "Objects": len(item.kinds),
            "Approved labels": bool(review), "Unchanged proposals": details.unchanged,
        })  # fmt: skip
        if not details.one_by_one:
            self._counts[TOGETHER[details.origin]] += 1
        self._objects.update(item.kinds.values())
        self._images.update(set(item.kinds.values()))
        self._groups[item.part, item.entry.group] += 1

    def write(self, folder: Path, format: str) -> None:
        snapshot, sides = self._snapshot, Counter[str]()
        for (side, _), count in self._groups.items():
            sides[side] += count
        named = Counter(side for side, group in self._groups if group)
        about = f"Masks in the format {format}, made with napari-c2fnet."
        if info := snapshot.info:
            about += f" They are from the snapshot {_text(info.name)} of {info.date}."
        classes = enumerate(snapshot.classes)
        sections = {
            "Counts": _table(("", "Count"), ((what, +n) for what, n in self._counts.items())),
            "Classes": _table(
                ("Number", "Class", "Objects", "Images"),
                ((i + 1, kind.name, self._objects[i], self._images[i]) for i, kind in classes),
            ),
            "Attributes": _table(
                ("Attribute", "Of", "Kind", "Choices"),
                ((x.name, x.of, x.kind, ", ".join(x.choices)) for x in snapshot.attributes),
            ),
            "Sides": _table(
                ("Side", "Images", "Groups", "Images in no group"),
                ((x, n, named[x], self._groups[x, ""]) for x, n in sides.items() if x),
            ),
            "Groups": _table(
                ("Group", "Side", "Images"),
                ((group, side, n) for (side, group), n in self._groups.items() if group),
            ),
            "Masks": f"{EXPLANATION}\n\n{_table(MASK_COLUMNS, self._rows)}",
        }
        parts = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
        text = "\n\n".join(["# Data sheet", about, *parts])
        (folder / "datasheet.md").write_text(f"{text}\n", "utf-8", "backslashreplace", "\n")


def _model(details: Details) -> tuple[str, str]:
    if details.model is None:
        return "", ""
    return (
        f"{details.model} {details.weights}".strip(),
        "no" if details.unchanged or details.origin == MODEL else "yes",
    )


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Empty if there are no rows."""
    body = [" | ".join(map(_text, row)) for row in rows]
    lines = [" | ".join(head), " | ".join(["---"] * len(head)), *body]
    return "\n".join(f"| {line} |" for line in lines) if body else ""


def _text(value: object) -> str:
    """As character references, which every kind of Markdown shows as plain text."""
    return MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(str(value).split()))
