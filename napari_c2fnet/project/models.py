"""`models/`: every version of a project's model, and which one is in use."""

import json
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from napari_c2fnet.errors import DamageError, ModelError
from napari_c2fnet.files import (
    PARTIAL,
    atomic_write,
    current_fingerprint,
    fingerprint,
    remove_if_possible,
    retry_while_locked,
)
from napari_c2fnet.project.index import writing
from napari_c2fnet.weights.header import SHIPPED, Header


@dataclass(frozen=True)
class Version:
    """One model. Version 0 is the shipped one, and has no file in the project."""

    number: int = 0
    parent: int = 0
    time: float = 0.0
    """When work on it began: it knows of no later label."""
    summary: str = "The shipped model."
    """What happened, in a sentence for the annotator."""
    passed: bool = True
    """Whether the gate let it be used."""
    learned_from: list[str] = field(default_factory=list)
    """Keys of the revisions that this step trained on."""
    held_out: list[str] = field(default_factory=list)
    """Keys of the revisions that it was judged on."""
    dice_before: float | None = None
    dice_after: float | None = None
    fingerprint: str = ""
    """Of its weights file."""
    lost: bool = False
    """Whether its weights were found damaged, and set aside."""


class Models:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def numbers(self) -> list[int]:
        """Of the versions that have a record, oldest first."""
        found = (re.fullmatch(r"v([1-9][0-9]*)", path.stem) for path in self.folder.glob("v*.json"))
        return [0, *sorted(int(match[1]) for match in found if match)]

    def versions(self) -> list[Version]:
        """Every version of the model, oldest first."""
        return [self.version(number) for number in self.numbers()]

    def version(self, number: int) -> Version:
        if number == 0:
            return Version()
        path = self.record_path(number)
        try:
            return Version(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            raise ModelError(f"{self.folder.parent}: has no model version {number}") from None
        except (ValueError, TypeError) as error:
            raise DamageError(f"{path}: damaged; run `c2fnet check`") from error

    def record_path(self, number: int) -> Path:
        return self.folder / f"v{number}.json"

    def weights_path(self, number: int) -> Path:
        return self.folder / f"v{number}.safetensors"

    def file(self, number: int | None = None) -> Path:
        """The weights of a version, or of the one in use, once they are known to be whole."""
        if number is None:
            number = self.current()
            if number not in self.numbers():
                raise DamageError(f"{self.record_path(number)}: missing; run `c2fnet check`")
        version = self.version(number)
        if version.number == 0:
            return SHIPPED
        path = self.weights_path(version.number)
        if version.lost:
            raise ModelError(f"{path}: was damaged, and has been set aside")
        if not path.is_file() or version.fingerprint not in ("", current_fingerprint(path)):
            raise DamageError(f"{path}: damaged or missing; run `c2fnet check`")
        return path

    def outdated(self) -> bool:
        """Whether the model in use comes from weights that an earlier release shipped."""
        own, shipped = Header.read(self.file()), Header.read(SHIPPED)
        # A model that was started untrained, to be free of the shipped terms, has other terms.
        return own.origin != shipped.origin and own.terms == shipped.terms

    def current(self) -> int:
        path = self.folder / "current"
        try:
            return int(
                retry_while_locked(path.read_bytes)
            )  # Windows refuses while it is being replaced.
        except FileNotFoundError:
            return 0
        except ValueError as error:
            raise DamageError(f"{path}: damaged; run `c2fnet check`") from error

    def use(self, number: int) -> None:
        """Puts a version in use. Version 0 is the shipped model."""
        Header.read(self.file(number))
        with self.locked(), atomic_write(self.folder / "current") as partial:
            partial.write_text(str(number), "ascii")

    def go_back(self) -> None:
        """Returns to the model that the one in use was made from."""
        self.use(self.ancestor(self.current()))

    def ancestor(self, number: int) -> int:
        """The nearest model that a version comes from, and that still has its weights."""
        if (parent := self.version(number).parent) not in self.numbers():
            return 0
        return self.ancestor(parent) if self.version(parent).lost else parent

    def learned(self, number: int) -> set[str]:
        """The keys of all the labels that a version has learned from, through its ancestors too."""
        keys: set[str] = set()
        # One that was never judged came from outside, and starts a line.
        while (version := self.version(number)).held_out:
            keys.update(version.learned_from)
            number = version.parent
        return keys

    def add(self, weights: Path, version: Version) -> Version:
        """Keeps a copy of `weights` under the next number. It exists once its record does."""
        Header.read(weights)
        with self.locked():
            number = self.numbers()[-1] + 1
            while self.weights_path(number).exists():  # Its record was lost, or never written.
                number += 1
            with atomic_write(self.weights_path(number)) as partial:
                content = fingerprint(shutil.copyfile(weights, partial))
            began = version.time or time.time()
            version = replace(version, number=number, time=began, fingerprint=content)
            self.write_record(version)
        return version

    def write_record(self, version: Version) -> None:
        """The caller holds the lock."""
        with atomic_write(self.record_path(version.number)) as partial:
            partial.write_text(json.dumps(asdict(version), indent=1), "ascii")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time, who clears away what a killed one left."""
        with writing(self.folder):
            self.folder.mkdir(exist_ok=True)
            with FileLock(self.folder / "numbering.lock"):
                for leftover in self.folder.glob(PARTIAL):
                    remove_if_possible(leftover)
                yield

    def adopt(self, weights: Path) -> Version:
        """Puts a model from elsewhere in use."""
        summary = f"Brought in from {weights.name}."
        version = self.add(weights, Version(parent=self.current(), summary=summary))
        self.use(version.number)
        return version

    def save_as(self, path: Path) -> None:
        """The model in use as one file, which holds no image and no image's name."""
        with writing(path), atomic_write(path) as partial:
            shutil.copyfile(self.file(), partial)
