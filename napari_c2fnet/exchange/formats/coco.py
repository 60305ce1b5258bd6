"""COCO's JSON: run lengths, polygons and boxes in; run lengths, which keep holes, out.

pycocotools trusts its input, so the run lengths of a file from elsewhere are decoded here.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from posixpath import dirname, join
from typing import Any

import numpy as np

from napari_c2fnet.exchange.export_items import ExportItem, MaskObject
from napari_c2fnet.exchange.import_source import (
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    check_shape,
    check_size,
    class_name,
)
from napari_c2fnet.exchange.rasterising import Rasteriser, corners, turned
from napari_c2fnet.marks import Box
from napari_c2fnet.project.records import IMAGE, ObjectClass


def compact(fields: dict[str, Any]) -> dict[str, Any]:
    """A JSON hook that keeps outlines as text, which takes a fifth of the memory of lists."""
    if "segmentation" in fields:
        fields["segmentation"] = json.dumps(fields["segmentation"], separators=(",", ":"))
    return fields


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document and "annotations" in document


def find_in(source: Source, name: str, document: dict[str, Any]) -> list[LabelFile]:
    """Run lengths, polygons and boxes. The classes are its `categories`."""
    # `document` was parsed with `compact`.
    categories = document.get("categories") or ()
    names = {_key(c["id"]): class_name(c["name"]) for c in categories}
    images = {_key(image["id"]): image for image in document["images"]}
    if len(images) < len(document["images"]):
        raise ValueError("two of its images have the same id")
    annotations = defaultdict(list)
    for annotation in document["annotations"]:
        annotations[_key(annotation["image_id"])].append(annotation)
    # Their images would otherwise be taken for empty ones.
    if strays := annotations.keys() - images.keys():
        raise ValueError(f"annotates the image id {min(strays)}, which it does not list")
    # Roboflow lists the data set's own name as a category above the others.
    above = {c.get("supercategory") for c in categories if c.get("supercategory") != c["name"]}
    used = {_key(annotation.get("category_id")) for annotation in document["annotations"]}
    found, classes = [], tuple(n for key, n in names.items() if key in used or n not in above)
    for key, image in images.items():
        file = image["file_name"].strip().replace("\\", "/")
        read = partial(_read, image, annotations[key], names)
        path = file if "/" in file else join(dirname(name), file)
        found.append(LabelFile(path, f"{source.folder / name}: {file}", read, classes))
    return found


def _key(value: Any) -> str:
    """Tools write the one id as 7, 7.0 and "7"."""
    return str(value).strip().removesuffix(".0")


def _read(
    image: dict[str, Any], annotations: list[dict[str, Any]], names: dict[str, str], shape: Shape
) -> ImportedLabel:
    check_size(image.get("height"), image.get("width"), shape)
    rasteriser = Rasteriser(shape)
    for annotation in annotations:
        kind = _key(annotation["category_id"]) if names else None
        if kind is not None and kind not in names:
            raise ValueError(f"has the category id {kind}, which the file does not list")
        wanted = annotation.get("object_id", annotation.get("track_id"))
        number = rasteriser.new_object(kind and names[kind], wanted)
        outline = json.loads(annotation.get("segmentation", "null"))
        if isinstance(outline, dict):
            rasteriser.paint(number, *_decode(outline, shape))
        elif isinstance(outline, str) and outline:
            raise ValueError("a segmentation is text, not polygons or run lengths")
        elif outline and any(outline):
            for polygon in filter(None, outline) if isinstance(outline[0], list) else [outline]:
                rasteriser.polygon(number, polygon)
        else:
            x, y, width, height = map(float, annotation["bbox"])
            box, more = corners(x, y, x + width, y + height), annotation.get("attributes")
            angle = float(more.get("rotation") or 0) if isinstance(more, dict) else 0  # CVAT's.
            rasteriser.box(number, turned(box, angle, box.mean(0)))
        if any(annotation.get("keypoints") or ()):
            rasteriser.skip("keypoints")
    return rasteriser.label()


def _decode(rle: dict[str, Any], shape: Shape) -> tuple[np.ndarray, Box]:
    """The columns that an object reaches. Runs go down the columns, background first."""
    rows, columns = shape
    height, width = map(int, rle["size"])
    check_shape((height, width), shape)
    counts = rle["counts"]
    runs = _unpack(counts.strip()) if isinstance(counts, str) else np.array(counts, np.int64)
    if (
        runs.ndim != 1
        or ((runs < 0) | (runs > rows * columns)).any()
        or runs.sum() != rows * columns
    ):
        raise ValueError("its run lengths do not add up to its size")
    left, right = int(runs[0]) // rows, columns - int(runs[-1] * (len(runs) % 2)) // rows
    if len(runs) == 1:
        return np.zeros((0, 0), bool), Box(0, 0, 0, 0)
    runs[0] -= left * rows
    runs[-1] -= (columns - right) * rows
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return pixels.reshape(right - left, rows).T, Box(0, left, rows, right)


def _unpack(text: str) -> np.ndarray:
    """Five bits a character, low ones first; from the fourth on, a difference from two before."""
    codes = np.frombuffer(text.encode("ascii", "replace"), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes < 32)
    lengths = np.diff(ends, prepend=-1)
    if not ends.size or codes.min() < 0 or codes.max() > 63 or codes[-1] > 31 or lengths.max() > 7:
        raise ValueError("its run lengths are not in COCO's code")
    starts = ends - lengths + 1
    places = np.arange(len(codes)) - np.repeat(starts, lengths)
    runs = np.add.reduceat((codes & 31) << 5 * places, starts) - ((codes[ends] >> 4) << 5 * lengths)
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return runs


def _encode(thing: MaskObject, shape: Shape) -> str:
    columns = np.zeros((thing.box.shape[1], shape[0]), bool)
    columns[:, thing.box.slices[0]] = thing.pixels.T
    flips = np.flatnonzero(np.diff(columns.ravel(), prepend=False, append=False))
    runs = np.diff(flips + thing.box.left * shape[0], prepend=0, append=shape[0] * shape[1])
    runs = runs if runs[-1] else runs[:-1]
    runs[3:] -= runs[1:-2].copy()
    codes = bytearray()
    for run in runs.tolist():
        while not -16 <= run < 16:
            codes.append(48 + 32 + (run & 31))
            run >>= 5
        codes.append(48 + (run & 31))
    return codes.decode()


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`images/`, and `annotations.json` with run lengths and `attributes`. Nothing is lost.

    Frames have a `video_id`, a `frame_id` and `made_by`, and their objects a `track_id`.
    """
    # Annotations are written as they come, so that none is held in memory.
    categories = [{"id": i, "name": kind.name} for i, kind in enumerate(classes, 1)]
    for part, members in groupby(items, lambda item: item.part):
        (folder / part).mkdir(exist_ok=True)
        images: list[dict[str, Any]] = []
        count, videos, tracks = 0, dict[str, int](), dict[tuple[str, int], int]()
        path = folder / part / "annotations.json"
        with path.open("w", encoding="ascii", newline="\n") as file:
            file.write(f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(categories)},\n')
            file.write('"annotations": [')
            for number, item in enumerate(members, 1):
                name, (rows, columns) = (
                    item.save_image(folder / part / "images").name,
                    item.entry.shape,
                )
                images.append({"id": number, "file_name": name, "height": rows, "width": columns})
                images[-1] |= _attributes(item, IMAGE)
                if place := item.place:
                    video = videos.setdefault(place.clip, len(videos) + 1)
                    images[-1] |= {"video_id": video, "frame_id": place.frame}
                    images[-1] |= {"made_by": item.made_by}
                for thing in item.objects():
                    count += 1
                    fields = {"id": count, "image_id": number} | _annotation(thing, (rows, columns))
                    fields |= _attributes(item, thing.id)
                    if place:
                        track = tracks.setdefault((place.clip, thing.id), len(tracks) + 1)
                        fields |= {"video_id": video, "track_id": track}
                    file.write(("\n" if count == 1 else ",\n") + json.dumps(fields))
            listed = [{"id": number, "name": name} for name, number in videos.items()]
            file.write("\n],\n" + f'"videos": {json.dumps(listed)},\n' * bool(videos))
            file.write(f'"images": {json.dumps(images)}}}\n')


def _attributes(item: ExportItem, number: int) -> dict[str, Any]:
    return {"attributes": values} if (values := item.attributes(number)) else {}


def _annotation(thing: MaskObject, shape: Shape) -> dict[str, Any]:
    return {
        "category_id": thing.kind + 1,
        "object_id": thing.id,
        "iscrowd": 0,
        "area": thing.area,
        "bbox": thing.xywh,
        "segmentation": {"size": shape, "counts": _encode(thing, shape)},
    }
