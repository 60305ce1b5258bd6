"""CVAT for video: one XML file for each clip, with a shape of each track on each frame."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import cv2
import numpy as np

from napari_c2fnet.exchange.export_items import ExportItem, MaskObject
from napari_c2fnet.exchange.formats.cvat import declared_classes, documents, read_shapes
from napari_c2fnet.exchange.import_source import ImportedLabel, LabelFile, Shape, Source
from napari_c2fnet.exchange.polygons import rings
from napari_c2fnet.marks import Box
from napari_c2fnet.project.records import ObjectClass

SIDES = ("width", "height")
MAX_FRAMES = 1_000_000
NOTE = "Outlines are polygons, right to half a pixel."
load = None


def find(source: Source) -> list[LabelFile]:
    """The tracks of one task or job. A frame with no shape is empty. A `group_id` joins tracks."""
    found = []
    for name, root in documents(source, with_tracks=True):
        with source.reporting(name):
            if root.find("meta/project") is not None:
                raise ValueError("holds a whole CVAT project; export each task on its own")
            shapes, classes = _by_frame(root), declared_classes(root)
            clip = root.findtext("meta/source") or root.findtext("meta/*/source") or ""
            size = {side: root.findtext(f"meta//original_size/{side}") for side in SIDES}
            for frame in sorted({*_labelled(root), *shapes}):
                where, read = (
                    f"{source.folder / name}: frame {frame}",
                    partial(_read, size, shapes[frame]),
                )
                found.append(
                    LabelFile(f"{name}#{frame}", where, read, classes, frame=(clip, frame))
                )
    return found


def _labelled(root: Element) -> Iterator[int]:
    """The frames that the file speaks of. Our own files list them, as others may have no label."""
    if (own := root.findtext("meta/*/labelled_frames")) is not None:
        yield from map(int, own.split())
        return
    first, last = (int(root.findtext(f"meta/*/{end}_frame") or 0) for end in ("start", "stop"))
    if last - first > MAX_FRAMES:
        raise ValueError(f"is past the limit of {MAX_FRAMES:,} frames")
    step = (root.findtext("meta/*/frame_filter") or "").partition("=")[2]
    yield from range(first, last + 1, int(step or 1))


def _by_frame(root: Element) -> defaultdict[int, list[Element]]:
    """The shapes that are in sight, each with its track's label and id."""
    tracks, shapes = root.findall("track"), defaultdict(list)
    groups = [int(track.get("group_id") or 0) for track in tracks]
    frames, top = sorted({*_labelled(root)}), max(groups, default=0)
    for place, (track, group) in enumerate(zip(tracks, groups, strict=True), 1):
        drawn = sorted(track.iterfind("*[@frame]"), key=lambda shape: int(shape.attrib["frame"]))
        at = np.searchsorted(frames, [int(shape.attrib["frame"]) for shape in drawn])
        for shape, (here, following) in zip(drawn, pairwise([*at, len(frames)]), strict=True):
            if shape.get("outside", "0").strip() == "1":
                continue
            if following - here > 1:  # Those between would pass for empty ones.
                raise ValueError(
                    f"track {track.get('id')} has no shape on the frame after "
                    f"{shape.get('frame')}; export it from CVAT again, which fills them in"
                )
            shape.attrib |= {"label": track.attrib["label"], "group_id": str(group or top + place)}
            shapes[int(shape.attrib["frame"])].append(shape)
    return shapes


def _read(size: dict[str, str | None], shapes: list[Element], shape: Shape) -> ImportedLabel:
    image = Element("image", {side: value or "0" for side, value in size.items()})
    image.extend(shapes)
    return read_shapes(image, shape, tracks=True)


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`CLIP.xml`, with polygon tracks and no pixels. The `group_id` is the track's id here."""
    for (part, clip), members in groupby(items, lambda x: (x.part, x.place and x.place.clip)):
        root, frames = Element("annotations"), []
        SubElement(root, "version").text = "1.1"
        task = SubElement(SubElement(root, "meta"), "task")
        tracks: dict[tuple[int, int, int], Element] = {}
        for item in members:
            assert item.place
            frames.append(item.place.frame)
            for thing in item.objects():
                for piece, points in enumerate(_polygons(thing)):
                    if (key := (thing.id, thing.kind, piece)) not in tracks:
                        about = {"label": classes[thing.kind].name, "group_id": str(thing.id)}
                        tracks[key] = SubElement(root, "track", about, id=str(len(tracks)))
                    _add(tracks[key], item.place.frame, points)
        assert item.place
        for track in tracks.values():
            _close_gaps(track, item.place.count)
        facts = {"name": clip, "size": item.place.count, "mode": "interpolation", "start_frame": 0}
        facts |= {"stop_frame": item.place.count - 1, "source": item.place.name}
        facts |= {"labelled_frames": " ".join(map(str, frames))}
        for tag, value in facts.items():
            SubElement(task, tag).text = str(value)
        labels, size = SubElement(task, "labels"), SubElement(task, "original_size")
        for kind in classes:
            SubElement(SubElement(labels, "label"), "name").text = kind.name
        for side, length in zip(SIDES, item.entry.shape[::-1], strict=True):
            SubElement(size, side).text = str(length)
        ElementTree.indent(root)
        (folder / part).mkdir(exist_ok=True)
        (folder / part / f"{clip}.xml").write_bytes(
            ElementTree.tostring(root, "utf-8", xml_declaration=True)
        )


def _polygons(thing: MaskObject) -> Iterator[str]:
    """Traced at twice the size, so that they run around the pixels' centres."""
    box = Box(*(2 * side for side in vars(thing.box).values()))
    for ring in rings(replace(thing, box=box, pixels=thing.pixels.repeat(2, 0).repeat(2, 1))):
        fewer = cv2.approxPolyDP(ring.astype(np.int32), 0.9, True)[:, 0]
        points = ((fewer if len(fewer) > 3 else ring) + 0.5) / 2
        yield ";".join(f"{x:.2f},{y:.2f}" for x, y in points.tolist())


def _add(track: Element, frame: int, points: str, outside: bool = False) -> None:
    flags = {"keyframe": "1", "outside": f"{outside:d}", "occluded": "0", "z_order": "0"}
    SubElement(track, "polygon", flags, frame=str(frame), points=points)


def _close_gaps(track: Element, count: int) -> None:
    """CVAT would draw the last shape on, unless the next one says that the object is outside."""
    shown = {int(shape.attrib["frame"]): shape.attrib["points"] for shape in track}
    for frame, points in shown.items():
        if frame + 1 not in shown and frame + 1 < count:
            _add(track, frame + 1, points, outside=True)
    track[:] = sorted(track, key=lambda shape: int(shape.attrib["frame"]))
