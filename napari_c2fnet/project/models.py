"""`models/`: every version of a project's model, and which one is in use."""

import json
import shutil
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from napari_c2fnet.errors import DamageError, ModelError
from napari_c2fnet.files import replacing
from napari_c2fnet.pretrained import SHIPPED, Header


@dataclass(frozen=True)
class Version:
    """One model. Version 0 is the shipped one, and has no file in the project."""

    number: int = 0
    parent: int = 0
    time: float = 0.0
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


class Models:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def versions(self) -> list[Version]:
        """Oldest first."""
        numbers = sorted(int(path.stem[1:]) for path in self.folder.glob("v[0-9]*.json"))
        return [self.version(number) for number in (0, *numbers)]

    def version(self, number: int) -> Version:
        if number == 0:
            return Version()
        path = self.folder / f"v{number}.json"
        try:
            return Version(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            raise ModelError(f"{self.folder.parent}: has no model version {number}") from None
        except (ValueError, TypeError) as error:
            raise DamageError(f"{path}: damaged; run `c2fnet check`") from error

    def file(self, number: int | None = None) -> Path:
        """The weights of a version, or of the one in use."""
        number = self.current() if number is None else number
        return self.folder / f"v{number}.safetensors" if number else SHIPPED

    def current(self) -> int:
        path = self.folder / "current"
        try:
            return int(path.read_bytes())
        except FileNotFoundError:
            return 0
        except ValueError as error:
            raise DamageError(f"{path}: damaged; run `c2fnet check`") from error

    def use(self, number: int) -> None:
        Header.read(self.file(self.version(number).number))
        self.folder.mkdir(exist_ok=True)
        with replacing(self.folder / "current") as partial:
            partial.write_text(str(number))

    def go_back(self) -> None:
        """Returns to the model that the one in use was made from."""
        self.use(self.version(self.current()).parent)

    def add(self, weights: Path, version: Version) -> Version:
        """Keeps a copy of `weights` under the next number. It exists once its record does."""
        Header.read(weights)
        self.folder.mkdir(exist_ok=True)
        with FileLock(self.folder / "numbering.lock"):
            version = replace(version, number=self.versions()[-1].number + 1, time=time.time())
            with replacing(self.file(version.number)) as partial:
                shutil.copyfile(weights, partial)
            with replacing(self.folder / f"v{version.number}.json") as partial:
                partial.write_text(json.dumps(asdict(version), indent=1))
        return version

    def adopt(self, weights: Path) -> Version:
        """Puts a model from elsewhere in use."""
        summary = f"Brought in from {weights.name}."
        version = self.add(weights, Version(parent=self.current(), summary=summary))
        self.use(version.number)
        return version

    def save_as(self, path: Path) -> None:
        """The model in use as one file, which holds no image and no image's name."""
        with replacing(path) as partial:
            shutil.copyfile(self.file(), partial)
