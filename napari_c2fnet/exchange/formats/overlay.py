"""A video with the outlines drawn on it, to show a colleague."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path

import av
import cv2
import numpy as np

from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.images.overlay import with_outlines
from napari_c2fnet.images.reading import read_image
from napari_c2fnet.project.records import MODEL, ObjectClass

load = read_image


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`CLIP.mp4` of the labelled frames, with outlines, track ids and frame numbers."""
    for (part, clip), members in groupby(items, lambda x: (x.part, x.place and x.place.clip)):
        first = next(members)
        assert first.place
        (folder / part).mkdir(exist_ok=True)
        with av.open(folder / part / f"{clip}.mp4", "w") as container:
            rate = Fraction(first.place.rate).limit_denominator(1001)
            stream = container.add_stream("libx264", rate, {"crf": "20", "preset": "veryfast"})
            assert isinstance(stream, av.VideoStream)
            stream.cctx.height, stream.cctx.width = (side + side % 2 for side in first.entry.shape)
            for item in chain([first], members):
                frame = av.VideoFrame.from_ndarray(_drawn(item, classes), "rgb24")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())


def _drawn(item: ExportItem, classes: Sequence[ObjectClass]) -> np.ndarray:
    assert item.place
    colours = {number: classes[kind].colour for number, kind in item.kinds.items()}
    drawn = with_outlines(np.asarray(item.picture), item.mask, colours, numbered=True)
    text = f"{item.place.frame}" + " model-labelled" * (item.revision.details.origin == MODEL)
    size = max(len(drawn) / 900, 0.4)
    at = 6, len(drawn) - 8
    cv2.putText(drawn, text, at, cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), 1, cv2.LINE_AA)
    return drawn
