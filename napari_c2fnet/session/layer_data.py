"""An Image layer's pixels with its Labels layer's: proposing for all, exporting and fine-tuning."""

import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from imagecodecs import imwrite

from napari_c2fnet.errors import LabelError, parsing
from napari_c2fnet.files import data_folder
from napari_c2fnet.finetuning import jobs
from napari_c2fnet.images.masks import as_ids, object_ids
from napari_c2fnet.images.rgb import Extremes, stack_extremes, to_rgb
from napari_c2fnet.images.stems import unique_stems
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Details
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.tracking.keyframes import LOST, MOST_OBJECTS
from napari_c2fnet.tracking.memory import Memory, Search, sure_memories


@dataclass(frozen=True)
class LayerData:
    """One image, whose only frame is None, or a stack of frames along the first axis."""

    name: str
    frames: Sequence[int | None]
    images: Any
    masks: Callable[[], Any]
    """A layer may be given another array at any time."""
    proposals: dict[int | None, list[int]]
    """Checksums of what the model has proposed, which must not pass for a person's work."""

    def image(self, frame: int | None) -> np.ndarray:
        if frame is None:
            return to_rgb(self.images)
        return to_rgb(self.images[frame], None if self.images.dtype == np.uint8 else self._extremes)

    @cached_property
    def _extremes(self) -> Extremes:
        return stack_extremes(lambda frame: np.asarray(self.images[frame]), len(self.frames))

    def mask(self, frame: int | None) -> np.ndarray:
        with parsing(f"The mask of {self.name}"):
            return as_ids(np.array(self.masks() if frame is None else self.masks()[frame]))

    def note_proposal(self, frame: int | None, mask: np.ndarray) -> None:
        self.proposals.setdefault(frame, []).append(_checksum(mask))

    def propose(self, segmenter: Segmenter, progress: Progress) -> None:
        """Fills masks that are still blank."""
        for done, frame in enumerate(self.frames):
            progress("Proposing masks", done, len(self.frames))
            proposal = segmenter.look(self.image(frame)).objects()
            at = ... if frame is None else frame
            self.masks()[at] = np.where(proposal, proposal, self.masks()[at])
            self.note_proposal(frame, proposal)

    def follow(self, start: int, segmenter: Segmenter, progress: Progress) -> int:
        """Tracks one frame's objects both ways, up to a mask that a person has drawn or changed.

        Returns how many frames were given a mask.
        """
        look, ids, count = segmenter.quick().look, self.mask(start), 0
        if not 0 < len(numbers := object_ids(ids)) <= MOST_OBJECTS:
            raise LabelError(f"Following begins at a frame with 1 to {MOST_OBJECTS} objects.")
        search = Search(look(self.image(start)))
        keyframe = {i: [search.remember(ids == i)] for i in numbers}
        for frames in (range(start + 1, len(self.frames)), range(start - 1, -1, -1)):
            recent, seen = dict[int, list[Memory]](), start
            for frame in frames:
                progress("Following", count, 0)
                if abs(frame - seen) > LOST or self.is_by_hand(frame):
                    break
                memories = {i: (keyframe[i], recent.get(i, [])) for i in numbers}
                ids, finds = Search(look(self.image(frame))).find_all(memories)
                recent = sure_memories(ids, finds)
                if self.is_by_hand(frame):  # Someone has been quicker.
                    break
                self.masks()[frame] = ids
                self.note_proposal(frame, ids)
                count, seen = count + bool(ids.any()), frame if ids.any() else seen
        return count

    def is_by_hand(self, frame: int) -> bool:
        """Whether its mask is neither blank nor the model's."""
        mask = self.mask(frame)
        return bool(mask.any()) and _checksum(mask) not in self.proposals.get(frame, [])


@contextmanager
def as_project(layers: Sequence[LayerData], checked: bool, progress: Progress) -> Iterator[Project]:
    """A temporary project of the masks that a person has drawn or changed.

    If they have all been `checked`, blank masks and unchanged proposals are labels too.
    """
    stems = unique_stems([f"{layer.name.replace('/', '_')}.png" for layer in layers])
    with (
        tempfile.TemporaryDirectory() as scratch,
        Project.open(Path(scratch, "layers.c2fnet"), create=True) as project,
    ):
        labels: dict[Path, tuple[RunLengths, Details]] = {}
        for layer, stem in zip(layers, stems.values(), strict=True):
            for done, frame in enumerate(layer.frames):
                progress(f"Reading {layer.name}", done, len(layer.frames))
                mask = layer.mask(frame)
                proposals = layer.proposals.get(frame, [])
                unchanged = _checksum(mask) in proposals
                if checked or (mask.any() and not unchanged):
                    name = f"{stem}.png" if frame is None else f"{stem}/{stem}_{frame:06}.png"
                    (file := Path(scratch, "images", name)).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    imwrite(file, layer.image(frame), level=1)
                    model = 0 if proposals else None
                    details = Details(origin="viewer", model=model, unchanged=unchanged)
                    labels[file] = RunLengths.of(mask), details
        if not labels:
            raise LabelError(
                "No mask has been drawn or changed. If the masks are right as they are, "
                "tick “I have checked every mask”."
            )
        if problems := project.add(list(labels), progress).problems:
            raise LabelError(problems[0])
        for entry, (runs, details) in zip(project.entries(), labels.values(), strict=True):
            progress("Reading the masks", 0, 0)
            project.accept(entry.name, runs.array(), details)
        yield project


def finetune_layers(
    layers: Sequence[LayerData], checked: bool, longer: bool, progress: Progress
) -> tuple[str, Path | None]:
    """Starts from the shipped model. Returns what happened, and the new file if it passed."""
    with as_project(layers, checked, progress) as project:
        version = jobs.finetune(project.path, longer=longer, low_priority=True, progress=progress)
        if not version.passed:
            return version.summary, None
        path = data_folder() / "models" / time.strftime("%Y-%m-%d-%H%M%S.safetensors")
        path.parent.mkdir(parents=True, exist_ok=True)
        project.models.save_as(path)
    return f"{version.summary} It is saved as {path}", path


def _checksum(mask: np.ndarray) -> int:
    return zlib.crc32(np.packbits(mask > 0).data)
