"""Telling what labels a file or folder holds, and which image each is for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_c2fnet.errors import LabelError
from napari_c2fnet.exchange import coco, kvasir, labelme, ome_zarr, png, voc, yolo
from napari_c2fnet.exchange.pairing import either, list_files, pair, roles
from napari_c2fnet.exchange.sources import Found, Source
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.folders import SPLIT_WORDS, place_of, role
from napari_c2fnet.project.project import Project

JSON_FORMATS = {"COCO": coco, "LabelMe": labelme, "Kvasir's boxes": kvasir}
BOXES_ONLY = {"Kvasir's boxes", "VOC boxes"}
MAYBE_OTHER_FILES = {"YOLO", "VOC boxes"}
"""Any .txt or .xml file could be one of these."""


@dataclass(frozen=True)
class Findings:
    labels: dict[str, list[Found]]
    """By image name. An image may have several, such as a class map and an id map."""
    formats: list[str]
    lone: list[Found]
    """Labels that fit no image."""
    problems: list[str]


def find_labels(project: Project, path: Path, progress: Progress) -> Findings:
    """Raises `LabelError` if there is nothing that could be a label."""
    source, entries = _source(path), project.entries()
    roots = {folder: project.locate(folder) for folder in {entry.folder for entry in entries}}
    files = {entry.name: str(roots[entry.folder] / entry.file) for entry in entries}
    found = Findings(defaultdict(list), [], [], source.problems)
    strays: list[Found] = []
    for title, labels in _kinds(project, source, found.formats, progress):
        by_name = defaultdict(list)
        for label in labels:
            by_name[label.name].append(label)
        own = {label.where for label in labels}  # Masks that were added as images.
        images = [name for name, file in files.items() if file not in own]
        within = source.folder.as_posix()
        pairing = pair(images, list(by_name), same_suffix=title == "COCO", within=within)
        lone = [label for name in pairing.lone_labels for label in by_name[name]]
        if not (pairing.pairs or pairing.contested or pairing.ambiguous):
            (strays if title in MAYBE_OTHER_FILES else found.lone).extend(lone)
            continue
        found.formats.append(title)
        found.lone.extend(lone)
        for image, names in (
            {i: [n] for i, n in pairing.pairs.items()} | pairing.contested
        ).items():
            found.labels[image] += [label for name in names for label in by_name[name]]
        for name, fits in pairing.ambiguous.items():
            where = by_name[name][0].where
            found.problems.append(f"{where}: fits {either(fits)}, so it was not imported")
    if not found.formats:
        if lone := found.lone or strays:
            example = f"named like {entries[0].name}" if entries else "yet to be added"
            cause = f"fits no image of the project, whose images are {example}"
            others = f"; nor do the other {len(lone) - 1}" * (len(lone) > 1)
            raise LabelError(f"{lone[0].where}: {cause}{others}")
        unknown = f"{path}: holds no masks, nor COCO, YOLO, VOC, LabelMe or OME-Zarr labels"
        raise LabelError(found.problems[0] if found.problems else unknown)
    if {"masks", "YOLO"} & set(found.formats) and (legend := _legend_above(source)):
        raise LabelError(f"{path}: its classes are named in {legend}; import {legend.parent}")
    return found


def _legend_above(source: Source) -> Path | None:
    """The file of class names that someone has left out by naming `train/masks`."""
    folder, legends = source.folder, (*png.LEGENDS, *yolo.LEGENDS, "data.yaml")
    while not source.called(*legends) and folder.name and _is_part(folder):
        folder = folder.parent
        if legend := next((folder / name for name in legends if (folder / name).is_file()), None):
            return legend
    return None


def _is_part(folder: Path) -> bool:
    return SPLIT_WORDS.issuperset(place_of(f"{folder.name}/"))


def _source(path: Path) -> Source:
    if not path.exists():
        raise LabelError(f"{path}: no such file or folder")
    path = path.resolve()
    if path.suffix.lower() in (".yaml", ".yml"):  # It stands for the YOLO data set around it.
        labels = [name for name in list_files(path.parent) if name.lower().endswith(".txt")]
        return Source(path.parent, [path.name, *labels])
    return Source(path, list_files(path)) if path.is_dir() else Source(path.parent, [path.name])


def _kinds(
    project: Project, source: Source, paired: Sequence[str], progress: Progress
) -> Iterator[tuple[str, list[Found]]]:
    """Each format's labels. `paired` grows meanwhile by the formats that fit some image."""
    yield "OME-Zarr", ome_zarr.find(source)
    yield from _json_labels(source, progress).items()
    yield "YOLO", yolo.find(source)
    pictures = roles(source.names)
    masks = {name: kind for name, kind in pictures.items() if kind in ("mask", "objects")}
    if not masks and BOXES_ONLY.issuperset(paired):
        # Nothing says what these are. Beside other labels they are the images.
        own, kind = project.files(), role(f"{source.folder.name}/")
        masks = {n: kind for n, k in pictures.items() if not k and source.folder / n not in own}
    yield "masks", png.find(source, masks, project.classes.all())
    yield "VOC boxes", voc.find(source)


def _json_labels(source: Source, progress: Progress) -> dict[str, list[Found]]:
    found: defaultdict[str, list[Found]] = defaultdict(list)
    names = [name for name in source.ending(".json") if not name.endswith("zarr.json")]
    for done, name in enumerate(names):
        progress("Reading labels", done, len(names))
        with source.reporting(name):
            document = source.json(name, coco.compact)
            for title, module in JSON_FORMATS.items():
                if isinstance(document, dict) and module.recognises(document):
                    found[title] += module.find(source, name, document)
                    break
    return found
