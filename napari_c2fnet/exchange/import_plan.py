"""What an import takes the files to mean, for the user to check."""

from collections import Counter
from dataclasses import dataclass, field

from napari_c2fnet.exchange.find_labels import PairedLabels, left_out
from napari_c2fnet.exchange.import_source import ImportedLabel
from napari_c2fnet.images.folder_names import IGNORE, IMAGES
from napari_c2fnet.images.masks import Value, object_ids
from napari_c2fnet.plurals import plural
from napari_c2fnet.project.project import Project

EXAMPLES, SHOWN = 4, 8


@dataclass(frozen=True)
class ImportPlan:
    folders: dict[str, str]
    """The role of each folder of pictures, by its name."""
    notes: list[str]
    values: dict[tuple[Value, str], None] = field(default_factory=dict)
    """Each value in the mask files with its meaning, or "?", in the order of finding."""
    classes: Counter[str] = field(default_factory=Counter)
    """How many objects there are of each class."""
    examples: dict[str, ImportedLabel] = field(default_factory=dict)
    """A few labels, by the image's name."""

    @classmethod
    def of(cls, found: PairedLabels, project: Project) -> ImportPlan:
        folders, own, source = dict[str, str](), project.files(), found.source
        for name, role in source.pictures.items():
            if "/" in name and role.source != name:
                folder = (role.source or name.partition("/")[0]).rpartition("/")[2]
                known = source.folder / name in own
                folders.setdefault(folder, role.kind or (IMAGES if known else IGNORE))
        return cls(folders | dict(source.options.folders), left_out(source))

    def note(self, name: str, label: ImportedLabel, unnamed: str) -> None:
        meanings = {v: "background" if n is None else n or unnamed for v, n in label.values.items()}
        self.values.update(dict.fromkeys(meanings.items()))
        ids = [*object_ids(label.mask), *label.boxes]
        self.classes.update(label.classes.get(number, unnamed) for number in ids)
        if ids and len(self.examples) < EXAMPLES:
            self.examples[name] = label

    def lines(self) -> list[str]:
        lists = {
            "Folders": [f"{name} = {role}" for name, role in self.folders.items()],
            "Values": [f"{value} = {name}" for value, name in self.values],
            "Classes": [f"{name} ({plural(n, 'object')})" for name, n in self.classes.items()],
        }
        return [
            f"{title}: {', '.join(parts[:SHOWN])}"
            + f" and {len(parts) - SHOWN} more" * (len(parts) > SHOWN)
            + "."
            for title, parts in lists.items()
            if parts
        ] + self.notes
