"""Every picture below a folder, one at a time and without a project."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_c2fnet.errors import ImageError
from napari_c2fnet.images.reading import image_shapes, read_image
from napari_c2fnet.images.scan import EVERY_FRAME, FrameChoice, Skipped, find_images, is_video


@dataclass(frozen=True)
class Frame:
    """A still image, or one frame of a file. It holds no pixels, so it can go to a worker."""

    path: Path
    file: str
    """`path` below the folder that was given, with forward slashes."""
    number: int | None = None
    problem: str | None = None
    """Why the file, or the rest of it, cannot be read."""

    @property
    def name(self) -> str:
        """As a project would name it: `a/b.jpg`, `clip.mp4#120`."""
        return frame_name(self.file, self.number)

    def load(self) -> np.ndarray:
        """(rows, columns, 3) uint8 RGB. Raises `ImageError`. Quickest in the order of finding."""
        if self.problem:
            raise ImageError(self.problem)
        return read_image(self.path, self.number)


def frame_name(file: str, number: int | None) -> str:
    return file if number is None else f"{file}#{number}"


def find_frames(
    source: Path, choice: FrameChoice = EVERY_FRAME, passed: Skipped | None = None
) -> Iterator[Frame]:
    """The frames of what `find_images` finds. A bad file is a frame whose `load` raises."""
    root = source if source.is_dir() else source.parent
    for path in find_images(source, passed):
        file = path.relative_to(root).as_posix()
        try:
            for number in _numbers(path, choice):
                yield Frame(path, file, number)
        except ImageError as error:
            yield Frame(path, file, problem=str(error))


def _numbers(path: Path, choice: FrameChoice) -> Iterable[int | None]:
    if not is_video(path):
        return image_shapes(path)
    if choice.duplicates:  # Most videos need no decoding for this.
        return list(image_shapes(path))[:: choice.stride]
    from napari_c2fnet.images import video_reader

    return (number for number, _ in video_reader.chosen(path, choice))
