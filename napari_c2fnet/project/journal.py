"""`journal.jsonl`: what the index knows besides labels, so that a lost index can be made again."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

JOURNAL = "journal.jsonl"


def note(project: Path, events: Sequence[Sequence[object]]) -> None:
    """The caller holds the index's write lock."""
    if events:
        # The line break leads, so that a line which a kill cut short spoils no other.
        text = "".join(f"\n{json.dumps(event)}" for event in events)
        with (project / JOURNAL).open("ab") as file:
            file.write(text.encode())


def events(project: Path) -> Iterator[Any]:
    """Oldest first, less the lines that are not JSON."""
    with suppress(FileNotFoundError), (project / JOURNAL).open("rb") as file:
        for line in file:
            with suppress(ValueError):
                yield json.loads(line)
