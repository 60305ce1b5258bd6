"""Telling what labels a file or folder holds, and which image each is for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_c2fnet.errors import LabelError
from napari_c2fnet.exchange.formats import EXPORTS, FORMATS, Format, coco, png, yolo
from napari_c2fnet.exchange.import_source import LabelFile, Source
from napari_c2fnet.images.folder_names import SPLIT_WORDS, place_of, role
from napari_c2fnet.images.pairing import either, list_files, pair, roles
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.project import Project


@dataclass(frozen=True)
class PairedLabels:
    labels: dict[str, list[LabelFile]]
    """By image name. An image may have several, such as a class map and an id map."""
    formats: list[Format]
    unpaired: list[LabelFile]
    """Labels that fit no image."""
    problems: list[str]


def find_labels(project: Project, path: Path, progress: Progress) -> PairedLabels:
    """Raises `LabelError` if there is nothing that could be a label."""
    source = Source(*_files(path), project.classes.all())
    entries, roots = project.entries(), project.folders()
    files = {entry.name: str(roots[entry.folder] / entry.file) for entry in entries}
    found = PairedLabels(defaultdict(list), [], [], source.problems)
    strays: list[LabelFile] = []
    for format, labels in _by_format(project, source, found.formats, progress):
        by_name = defaultdict(list)
        for label in labels:
            by_name[label.name].append(label)
        own = {label.where for label in labels}  # Masks that were added as images.
        images = [name for name, file in files.items() if file not in own]
        within = source.folder.as_posix()
        pairing = pair(images, list(by_name), same_suffix=format.name == "coco", within=within)
        unpaired = [label for name in pairing.unpaired_labels for label in by_name[name]]
        if not (pairing.pairs or pairing.contested or pairing.ambiguous):
            (strays if format.common_suffix else found.unpaired).extend(unpaired)
            continue
        found.formats.append(format)
        found.unpaired.extend(unpaired)
        pairs = {image: [name] for image, name in pairing.pairs.items()}
        for image, names in (pairs | pairing.contested).items():
            found.labels[image] += [label for name in names for label in by_name[name]]
        for name, fits in pairing.ambiguous.items():
            where = by_name[name][0].where
            found.problems.append(f"{where}: fits {either(fits)}, so it was not imported")
    if not found.formats:
        if unpaired := found.unpaired or strays:
            example = f"named like {entries[0].name}" if entries else "yet to be added"
            cause = f"fits no image of the project, whose images are {example}"
            others = f"; nor do the other {len(unpaired) - 1}" * (len(unpaired) > 1)
            raise LabelError(f"{unpaired[0].where}: {cause}{others}")
        known = ", ".join(format.title for format in FORMATS if format.imports)
        raise LabelError([*found.problems, f"{path}: holds no masks or other labels ({known})"][0])
    if {"png", "yolo"} & {f.name for f in found.formats} and (legend := _legend_above(source)):
        raise LabelError(f"{path}: its classes are named in {legend}; import {legend.parent}")
    return found


def _legend_above(source: Source) -> Path | None:
    """The file of class names that someone has left out by naming `train/masks`."""
    folder, legends = source.folder, (*png.LEGENDS, *yolo.LEGENDS, "data.yaml")
    while not source.named(*legends) and folder.name and _is_part(folder):
        folder = folder.parent
        if legend := next((folder / name for name in legends if (folder / name).is_file()), None):
            return legend
    return None


def _is_part(folder: Path) -> bool:
    return SPLIT_WORDS.issuperset(place_of(f"{folder.name}/"))


def _files(path: Path) -> tuple[Path, list[str]]:
    if not path.exists():
        raise LabelError(f"{path}: no such file or folder")
    path = path.resolve()
    if path.suffix.lower() in (".yaml", ".yml"):  # It stands for the YOLO data set around it.
        labels = [name for name in list_files(path.parent) if name.lower().endswith(".txt")]
        return path.parent, [path.name, *labels]
    return (path, list_files(path)) if path.is_dir() else (path.parent, [path.name])


def _by_format(
    project: Project, source: Source, paired: Sequence[Format], progress: Progress
) -> Iterator[tuple[Format, list[LabelFile]]]:
    """`paired` grows meanwhile by the formats that fit some image."""
    formats = [f for f in FORMATS if f.imports and (not f.suffixes or source.ending(*f.suffixes))]
    found: dict[Format, list[LabelFile]] = {
        f: f.module.find(source) if hasattr(f.module, "find") else [] for f in formats
    }
    names = [name for name in source.ending(".json") if not name.endswith("zarr.json")]
    for done, name in enumerate(names):  # Each is parsed once, for all formats: it may be huge.
        progress("Reading labels", done, len(names))
        with source.reporting(name):
            document = source.json(name, coco.compact)
            for format in formats if isinstance(document, dict) else ():
                if hasattr(format.module, "recognises") and format.module.recognises(document):
                    found[format] += format.module.find_in(source, name, document)
                    break
    yield from ((format, labels) for format, labels in found.items() if labels)
    if not found[masks := EXPORTS["png"]] and all(format.boxes_only for format in paired):
        # No folder's name says what these pictures are. Beside other labels they are the images.
        own, kind = project.files(), role(f"{source.folder.name}/")
        plain = (
            n for n, k in roles(source.names).items() if not k and source.folder / n not in own
        )
        yield masks, png.read_as_masks(source, dict.fromkeys(plain, kind))
