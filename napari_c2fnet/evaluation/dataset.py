"""Labelled images, whether they lie in a project, a data-set folder or a folder of masks."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from napari_c2fnet.errors import LabelError
from napari_c2fnet.images.folder_names import IMAGES, MASKS, OBJECTS, folder_role
from napari_c2fnet.images.grouping import default_groups
from napari_c2fnet.images.layout import roles
from napari_c2fnet.images.masks import read_mask
from napari_c2fnet.images.pairing import labelled_images, list_files, pictures
from napari_c2fnet.images.reading import read_image
from napari_c2fnet.images.scan import natural_key
from napari_c2fnet.project.project import Project, is_project


@dataclass(frozen=True)
class Sample:
    name: str
    group: str
    """Empty when none is known."""
    mask: Callable[[], np.ndarray]
    """Reads the object ids."""
    image: Callable[[], np.ndarray] | None

    def picture(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """The image if there is one. Raises `LabelError` unless it has the mask's shape."""
        image = self.image() if self.image else None
        if image is not None and image.shape[:2] != shape:
            raise LabelError(f"{self.name}: is {size(image.shape)} and its mask {size(shape)}")
        return image


@dataclass(frozen=True)
class Dataset:
    path: Path
    samples: list[Sample]
    """In natural order, so that frames follow each other."""
    project: Project | None = None

    @property
    def name(self) -> str:
        path = self.path.resolve()
        return f"{path.parent.name}/{path.name}" if path.name == "masks" else path.name

    @classmethod
    def of_project(cls, project: Project) -> Dataset:
        """Its labels: accepted and empty masks, never drafts."""
        groups = {entry.name: entry.group for entry in project.entries()}
        samples = [
            Sample(r.name, groups[r.name], partial(project.read, r), partial(project.image, r.name))
            for r in sorted(project.usable_labels(), key=lambda label: natural_key(label.name))
        ]
        if not samples:
            raise LabelError(f"{project.path}: has no labels yet")
        return cls(project.path, samples, project)

    @classmethod
    def of_folder(cls, folder: Path) -> Dataset:
        masks, has_images = mask_files(folder)
        pairs = labelled_images(folder) if has_images else [(folder / m,) * 2 for m in masks]
        root = os.path.commonpath([image.parent for image, _ in pairs])
        names = [image.relative_to(root).as_posix() for image, _ in pairs]
        samples, groups = [], default_groups(names)
        for name, (image, mask) in zip(names, pairs, strict=True):
            reader = partial(read_image, image) if has_images else None
            samples.append(Sample(name, groups[name], partial(read_mask, mask), reader))
        return cls(folder, samples)


@contextmanager
def open_dataset(path: str | Path) -> Iterator[Dataset]:
    """Opens a project, or a folder of masks with or without images. Use it in a `with` block."""
    if is_project(path := Path(path)):
        with Project.open(path) as project:
            yield Dataset.of_project(project)
    else:
        yield Dataset.of_folder(path)


def mask_files(folder: Path) -> tuple[list[str], bool]:
    """The masks below a folder, and whether images lie with them."""
    if not folder.is_dir():
        raise LabelError(f"{folder}: {'is not a' if folder.exists() else 'no such'} folder")
    names, top = pictures(list_files(folder)), folder_role(folder.resolve().name)
    found = {n: role.kind for n, role in roles(names, top=MASKS * (top == MASKS)).items()}
    for kind in (MASKS, OBJECTS, ""):
        if masks := [name for name in found if found[name] == kind]:
            return masks, bool(kind) and not {IMAGES, ""}.isdisjoint(found.values())
    raise LabelError(f"{folder}: holds no masks")


def size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} × {shape[0]}"
