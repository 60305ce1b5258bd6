"""Telling what labels a file or folder holds, and which image each is for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from glob import escape
from itertools import chain
from pathlib import Path

from napari_c2fnet.errors import LabelError
from napari_c2fnet.exchange import other_formats
from napari_c2fnet.exchange.formats import EXPORTS, FORMATS, Format, coco, png, yolo
from napari_c2fnet.exchange.frames import FrameFinder
from napari_c2fnet.exchange.import_source import ImportOptions, LabelFile, Source
from napari_c2fnet.exchange.legends import LEGENDS
from napari_c2fnet.files import fold_name
from napari_c2fnet.images.folder_names import IGNORE, is_generic
from napari_c2fnet.images.layout import roles
from napari_c2fnet.images.pairing import either, list_files, pair
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.clips import Clip
from napari_c2fnet.project.project import Project


@dataclass(frozen=True)
class PairedLabels:
    source: Source
    labels: dict[str, list[LabelFile]]
    """By image name. An image may have several, such as a class map and an id map."""
    formats: list[Format]
    unpaired: list[str]
    """One line for each label that fits no image."""
    frames: dict[str, tuple[Clip, int]] = field(default_factory=dict)
    """Those of `labels` that were paired as frames of a clip. The project may lack them."""


def find_labels(
    project: Project, path: Path, options: ImportOptions, progress: Progress
) -> PairedLabels:
    """Raises `LabelError` if nothing pairs, or if the classes cannot be read."""
    source = Source(*_files(path, options.folders), project.classes.all(), options)
    entries, roots = project.entries(), project.folders()
    files = {entry.name: (roots[entry.folder].as_posix(), entry.file) for entry in entries}
    found, within = PairedLabels(source, defaultdict(list), [], []), source.folder.as_posix()
    paths = chain((f"{within}/{name}" for name in source.names), map("/".join, files.values()))
    folders = (
        {fold_name(f"/{path.rpartition('/')[0]}/") for path in paths} if options.folders else ()
    )
    for name, kind in options.folders.items():
        hidden = kind == IGNORE and any(path.is_dir() for path in source.folder.rglob(escape(name)))
        if not (hidden or any(fold_name(f"/{name.strip('/')}/") in each for each in folders)):
            raise LabelError(f"{name}: is no folder of these labels or of the project's images")
    strays: list[str] = []
    finder = FrameFinder(project, entries)
    for format, labels in _by_format(project, source, found.formats, progress):
        by_name = defaultdict(list)
        by_number = False
        for label in labels:
            if frame := finder.find(label):
                name, by_number = frame[0].name_of(frame[1]), True
                found.frames[name] = frame
                found.labels[name].append(label)
            else:
                by_name[label.name].append(label)
        own = {Path(label.where).as_posix() for label in labels}  # Masks added as images.
        images = [name for name, file in files.items() if "/".join(file) not in own]
        pairing = pair(
            images, list(by_name), same_suffix=format.names_images, within=within, files=files,
            plain=[name.rpartition("/")[2] for name in options.folders],
        )  # fmt: skip
        unpaired = [
            _unpaired(label, pairing.namesakes.get(name))
            for name in pairing.unpaired_labels
            for label in by_name[name]
        ]
        if not (by_number or pairing.pairs or pairing.contested or pairing.ambiguous):
            (strays if format.common_suffix else found.unpaired).extend(unpaired)
            continue
        found.formats.append(format)
        found.unpaired.extend(unpaired)
        pairs = {image: [name] for image, name in pairing.pairs.items()}
        for image, names in (pairs | pairing.contested).items():
            found.labels[image] += [label for name in names for label in by_name[name]]
        for name, fits in pairing.ambiguous.items():
            where = by_name[name][0].where
            source.problems.append(f"{where}: fits {either(fits)}, so it was not imported")
    if not found.formats:
        raise LabelError(_why_nothing(path, source, found.unpaired or strays, list(files)))
    if fault := next((f.fault for each in found.labels.values() for f in each if f.fault), ""):
        raise LabelError(f"{fault}. Nothing was imported.")
    named = options.values or not {"png", "yolo"} & {format.name for format in found.formats}
    if not named and (legend := _legend_above(source)):
        raise LabelError(f"{path}: its classes are named in {legend}; import {legend.parent}")
    return found


def _unpaired(label: LabelFile, namesake: str | None) -> str:
    if not namesake:
        return f"{label.where}: fits no image"
    return (
        f"{label.where}: fits no image; {namesake} has its name, but lies in another folder or has "
        "a closer label (if a folder's name means nothing, give --folder NAME=masks or =images)"
    )


def _why_nothing(path: Path, source: Source, unpaired: list[str], images: list[str]) -> str:
    if source.others:
        (title, advice), names = max(source.others.items(), key=lambda item: len(item[1]))
        return f"{source.folder / names[0]}: {title} cannot be imported; {advice}"
    if unpaired:
        example = f"named like {images[0]}" if images else "yet to be added"
        others = f"; nor do the other {len(unpaired) - 1}" * (len(unpaired) > 1)
        hint = "If the masks' names only have another ending, give --suffix."
        return f"{unpaired[0]}{others}. The project's images are {example}. {hint}"
    known = ", ".join(format.title for format in FORMATS if format.imports)
    return [*source.problems, f"{path}: holds no masks or other labels ({known})"][0]


def left_out(source: Source) -> list[str]:
    """A sentence for each format that is there but cannot be read."""
    return [
        f"Left out {plural(len(names), 'file')} of {title}, such as {names[0]}."
        for (title, _), names in source.others.items()
    ]


def _legend_above(source: Source) -> Path | None:
    """The file of class names that someone has left out by naming `train/masks`."""
    folder, legends = source.folder, (*LEGENDS, *yolo.LEGENDS, "data.yaml")
    while not source.named(*legends) and folder.name and is_generic(folder.name):
        folder = folder.parent
        if legend := next((folder / name for name in legends if (folder / name).is_file()), None):
            return legend
    return None


def _files(path: Path, folders: Mapping[str, str]) -> tuple[Path, list[str]]:
    if not path.exists():
        raise LabelError(f"{path}: no such file or folder")
    path = path.resolve()
    if path.suffix.lower() in (".yaml", ".yml"):  # It stands for the YOLO data set around it.
        labels = [name for name in list_files(path.parent) if name.lower().endswith(".txt")]
        return path.parent, [path.name, *labels]
    if not path.is_dir():
        return path.parent, [path.name]
    names = list_files(path)
    if ignored := {name for name, kind in folders.items() if kind == IGNORE}:
        found = roles(names, folders).items()
        names = [n for n, r in found if not {r.source, r.source.rpartition("/")[2]} & ignored]
    return path, names


def _by_format(
    project: Project, source: Source, paired: Sequence[Format], progress: Progress
) -> Iterator[tuple[Format, list[LabelFile]]]:
    """`paired` grows meanwhile by the formats that fit some image."""
    others = {name: other for name in source.names if (other := other_formats.by_name(name))}
    for name, other in others.items():
        source.others[other].append(name)
    source.names[:] = [name for name in source.names if name not in others]
    formats = [f for f in FORMATS if f.imports and (not f.suffixes or source.ending(*f.suffixes))]
    found: dict[Format, list[LabelFile]] = {
        f: f.module.find(source) if hasattr(f.module, "find") else [] for f in formats
    }
    readers = [format for format in formats if hasattr(format.module, "recognises")]
    names = [name for name in source.ending(".json") if not name.endswith("zarr.json")]
    for done, name in enumerate(names):  # Each is parsed once, for all formats: it may be huge.
        progress("Reading labels", done, len(names))
        with source.reporting(name):
            document = source.json(name, coco.compact)
            if format := next((f for f in readers if f.module.recognises(document)), None):
                found[format] += format.module.find_in(source, name, document)
            elif recognised := other_formats.by_keys(document):
                source.others[recognised].append(name)
    yield from ((format, labels) for format, labels in found.items() if labels)
    masks = EXPORTS["png"]
    if not (found[masks] or source.others) and all(format.boxes_only for format in paired):
        # No folder's name says what these pictures are. Beside other labels they are the images.
        yield masks, png.find(source, project.files())
