"""What adding a folder or importing labels would do, with a few pictures."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_c2fnet.errors import ImageError, ProjectError
from napari_c2fnet.exchange.import_plan import EXAMPLES as EXAMPLES
from napari_c2fnet.exchange.importing import Imported
from napari_c2fnet.images.masks import Value
from napari_c2fnet.images.reading import read_image
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.add_plan import plan_adding
from napari_c2fnet.project.project import Project
from napari_c2fnet.session.thumbnails import thumbnail

SIZE = (150, 210)
PROBLEMS = 200


@dataclass(frozen=True)
class Preview:
    text: str
    possible: bool
    """Whether anything would be done."""
    thumbnails: dict[str, np.ndarray]
    folders: dict[str, str]
    values: dict[Value, str] = field(default_factory=dict)


def adding_preview(source: Path, folders: dict[str, str]) -> Preview:
    plan, thumbnails = plan_adding([source], folders), {}
    for path in plan.files[:: max(len(plan.files) // EXAMPLES, 1)][:EXAMPLES]:
        with suppress(ImageError):  # Adding reports it.
            image = read_image(path)
            thumbnails[str(path)] = thumbnail(image, np.zeros(image.shape[:2], bool), SIZE)
    text = "\n".join([plan.summary, *plan.problems[:PROBLEMS]])
    return Preview(text, bool(plan.files), thumbnails, plan.folders)


def import_preview(project: Project, work: Callable[..., Imported], progress: Progress) -> Preview:
    """`work` is `import_labels` with its source and options."""
    imported, thumbnails = work(project, dry_run=True, progress=progress), {}
    for name, label in imported.plan.examples.items():
        mask = label.mask > 0
        for box in label.boxes.values():
            mask[box.slices] = True
        with suppress(ImageError, ProjectError):  # A video's frame may not be in the project yet.
            thumbnails[name] = thumbnail(project.image(name), mask, SIZE)
    text = "\n\n".join([imported.summary, *imported.problems[:PROBLEMS]])
    possible = bool(imported.accepted or imported.drafted)
    return Preview(
        text, possible, thumbnails, imported.plan.folders, dict(imported.plan.values.keys())
    )
