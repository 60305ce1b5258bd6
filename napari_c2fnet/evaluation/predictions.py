"""What is scored: a model, or a folder of masks or probability maps that anything has written."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from napari_c2fnet.errors import ImageError, LabelError
from napari_c2fnet.evaluation.dataset import Dataset, Sample, mask_files, size
from napari_c2fnet.evaluation.metrics import to_levels
from napari_c2fnet.images.masks import as_grey, read_mask
from napari_c2fnet.images.pairing import either, pair
from napari_c2fnet.images.reading import read_raster
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.models import Models
from napari_c2fnet.project.project import Project, is_project

MOST_IDS = 31
FEWEST_SHADES = 16

Shape = tuple[int, ...]


@dataclass(frozen=True)
class EvaluationSettings:
    stretch: bool = False
    """Stretches each prediction to 0..1, as published tables do."""
    resize: bool = False
    """Brings prediction files of another size to their mask's."""
    values: Literal["probabilities", "ids"] | None = None
    """What the greys in prediction files are. By default it is told from the whole folder."""
    device: str | None = None
    quality: str | None = None


class ModelPredictions:
    def __init__(
        self,
        weights: Path | None,
        dataset: Dataset,
        settings: EvaluationSettings,
        progress: Progress,
    ) -> None:
        from napari_c2fnet.inference.segmenter import Segmenter

        if dataset.samples[0].image is None:
            raise LabelError(
                f"{dataset.path}: holds masks only, and a model needs images; "
                "name the folder that has both"
            )
        self.segmenter = Segmenter(
            weights, settings.device, quality=settings.quality, progress=progress
        )
        self.learned_from: set[str] = set()
        """Keys of the project revisions that it is known to have trained on."""
        self.seconds: list[float] = []

    @classmethod
    def in_use(
        cls, models: Models, dataset: Dataset, settings: EvaluationSettings, progress: Progress
    ) -> ModelPredictions:
        number = models.current()
        predictions = cls(models.file(number), dataset, settings, progress)
        predictions.learned_from = models.learned(number)
        return predictions

    def levels(self, sample: Sample, shape: Shape, image: np.ndarray | None) -> np.ndarray:
        assert image is not None
        start = time.perf_counter()
        probabilities = self.segmenter.look(image).probabilities()
        self.seconds.append(time.perf_counter() - start)
        return to_levels(probabilities)


class SavedPredictions:
    def __init__(self, folder: Path, dataset: Dataset, settings: EvaluationSettings) -> None:
        self.folder, self.resize = folder, settings.resize
        files, _ = mask_files(folder)
        pairing = pair([sample.name for sample in dataset.samples], files)
        # An affix may be on the truth's side: `a.png` predicts `a_mask.png`.
        reverse = pair(pairing.unpaired_labels, pairing.unpaired_images).pairs
        self.files = pairing.pairs | {name: file for file, name in reverse.items()}
        self.contested = pairing.contested
        if not self.files:
            cause = f"no file is named like those of {dataset.path}: {dataset.samples[0].name}, …"
            raise LabelError(f"{folder}: {[*pairing.doubts, cause][0]}")
        paths = (folder / file for file in self.files.values())
        self.ids = settings.values == "ids" if settings.values else _hold_ids(paths)

    def levels(self, sample: Sample, shape: Shape, image: np.ndarray | None) -> np.ndarray:
        if rivals := self.contested.get(sample.name):
            raise LabelError(f"{self.folder}: {sample.name} fits {either(rivals)}")
        if sample.name not in self.files:
            raise LabelError(f"{self.folder}: has no prediction for {sample.name}")
        path = self.folder / self.files[sample.name]
        grey = None if self.ids else _read_grey(path)
        levels = to_levels(read_mask(path) > 0) if grey is None else _scaled(grey, path)
        if levels.shape == shape:
            return levels
        if not self.resize:
            raise LabelError(
                f"{path}: is {size(levels.shape)} and the true mask {size(shape)}; "
                "if both show the whole image, pass --resize"
            )
        return cv2.resize(levels, shape[::-1], interpolation=cv2.INTER_LINEAR)


Predictions = ModelPredictions | SavedPredictions


def open_predictions(
    source: str | Path, dataset: Dataset, settings: EvaluationSettings, progress: Progress
) -> Predictions:
    """`source` is a folder of predictions, a weights file, a project, or the word "shipped"."""
    path = Path(source)
    if source == "shipped":
        return ModelPredictions(None, dataset, settings, progress)
    if is_project(path):
        with Project.open(path) as project:
            return ModelPredictions.in_use(project.models, dataset, settings, progress)
    if path.is_file():
        return ModelPredictions(path, dataset, settings, progress)
    return SavedPredictions(path, dataset, settings)


def _read_grey(path: Path) -> np.ndarray | None:
    """None for a file in colour or with transparency, which can only be a mask."""
    raster = read_raster(path)
    pixels = raster.samples if raster.palette is None else raster.rgb()
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] in (2, 4):
        if np.ptp(pixels[..., -1]):
            return None
        pixels = pixels[..., :-1]
    return grey if (grey := as_grey(pixels)).ndim == 2 else None


def _full(grey: np.ndarray) -> int:
    return np.iinfo(grey.dtype).max if grey.dtype.kind in "ui" else 1


def _scaled(grey: np.ndarray, path: Path) -> np.ndarray:
    if grey.dtype == np.uint8:
        return grey
    if grey.dtype.itemsize > 2 and grey.dtype.kind in "ui":
        return to_levels(read_mask(path) > 0)  # Nobody scales probabilities to 32 bits.
    if not 0 <= grey.min() <= grey.max() <= _full(grey):
        raise LabelError(f"{path}: holds values outside 0 to 1, so it is not a probability map")
    return to_levels(grey / _full(grey))


def _hold_ids(paths: Iterable[Path]) -> bool:
    """Whether dark greys are objects or faint probabilities. One file alone cannot always say."""
    doubtful = None
    for path in paths:
        try:
            grey = _read_grey(path)
        except ImageError:
            continue  # It is reported when its turn comes.
        if grey is None or not (top := grey.max()):
            continue
        if grey.dtype.kind == "f" or top > _full(grey) / 2:
            return False
        # An object borders on the background; the peak of a smooth map does not.
        cliff = top == 1 or (grey[cv2.dilate(np.uint8(grey == 0), None) > 0] == top).any()
        if not cliff and np.unique(grey).size >= FEWEST_SHADES:
            return False
        if not cliff or top > MOST_IDS:
            doubtful = f"{path}: its values, up to {top}, could be object ids or low probabilities"
    if doubtful:
        raise LabelError(f"{doubtful}; pass --values ids or --values probabilities")
    return True
