"""Suggesting an object's class from labelled examples, kept in `cache/examples/`."""

import threading
from collections import Counter
from contextlib import suppress

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.files import atomic_write
from napari_c2fnet.inference.embedding import Embedding
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Revision, State
from napari_c2fnet.resizing import cells, miniature

SIDE = 192
MOST_OBJECTS = 32
LABELS = 40
"""The newest labels of each class that serve as its examples."""
RIDGE = 0.3
MARGIN = 0.15
"""How far the best class must be ahead of the next, where an example of it scores about 1."""


def object_features(embedding: Embedding, ids: np.ndarray) -> dict[int, np.ndarray]:
    """Each object's mean over the deepest features, which light and distance sway least."""
    small, grid = miniature(ids[embedding.window.slices], SIDE), embedding.engine.grid
    features = embedding.engine.fetch(embedding.features[-1]).reshape(-1, grid**2)
    numbers = np.unique(small[small > 0])[:MOST_OBJECTS]
    return {int(i): _unit(features @ cells(small == i, grid).ravel()) for i in numbers}


class ClassSuggester:
    """For one version of the model. `suggest` is quick, and safe while another thread studies."""

    def __init__(self, project: Project, segmenter: Segmenter) -> None:
        self._project, self._engine, self._weights = (
            project,
            segmenter.engine,
            segmenter.fingerprint,
        )
        self._folder = project.path / "cache" / "examples"
        self._known: dict[str, dict[int, np.ndarray]] = {}
        self._chosen: list[Revision] = []
        self._newest: Revision | None = None
        self._fitted: tuple[list[str], np.ndarray, np.ndarray] | None = None
        self._lock = threading.Lock()

    def update(
        self, progress: Progress = no_progress, seen: dict[str, Embedding] | None = None
    ) -> None:
        """Catches up with the project's labels, however they came.

        Each costs one pass of the encoder, once, unless `seen` has its image under its key.
        """
        names = self._project.classes.names()
        if len(names) < 2:
            return
        with self._lock:
            labels, examples, known = self._labels(), [], {}
            for done, label in enumerate(labels):
                progress("Studying the classes", done, len(labels))
                with suppress(ImageError, DamageError):  # Reported when someone opens it.
                    known[label.key] = self._known.get(label.key) or self._load(label, seen or {})
                for number, features in known.get(label.key, {}).items():
                    examples.append((label.class_of(number), features))
            self._known, self._fitted = known, _fit(examples)
            for path in self._folder.glob("[!.]*"):
                if path.stem not in {f"{self._weights}-{key}" for key in known}:
                    with suppress(OSError):
                        path.unlink()

    def suggest(self, embedding: Embedding, ids: np.ndarray) -> dict[int, str]:
        """Class names by object id. Doubtful objects are left out.

        So are all objects, until `update` has found examples of two classes.
        """
        if (fitted := self._fitted) is None:
            return {}
        names, centre, weights = fitted
        scores = {
            i: _unit(x - centre) @ weights for i, x in object_features(embedding, ids).items()
        }
        return {i: names[s.argmax()] for i, s in scores.items() if np.ptp(np.sort(s)[-2:]) > MARGIN}

    def _labels(self) -> list[Revision]:
        """The newest first. Only those saved since the last call are read from the index."""
        fresh = self._project.labels(after=self._newest)[::-1]
        renewed = {label.name for label in fresh}
        counts: Counter[str] = Counter()
        chosen = []
        for label in (*fresh, *(old for old in self._chosen if old.name not in renewed)):
            names = set(label.details.classes.values()) or {label.default_class}
            if label.state is State.ACCEPTED and min(counts[name] for name in names) < LABELS:
                counts.update(names)
                chosen.append(label)
        self._chosen, self._newest = chosen, fresh[0] if fresh else self._newest
        return chosen

    def _load(self, label: Revision, seen: dict[str, Embedding]) -> dict[int, np.ndarray]:
        path = self._folder / f"{self._weights}-{label.key}.safetensors"
        with suppress(OSError, SafetensorError):
            return {int(number): x for number, x in load(path.read_bytes()).items()}
        ids = self._project.read(label)
        embedding = seen.get(label.key) or Embedding.at(
            self._engine, self._project.image(label.name), self._project.area(label.name)
        )
        described = object_features(embedding, ids)
        with suppress(OSError):  # It only saves time.
            self._folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as partial:
                partial.write_bytes(save({str(number): x for number, x in described.items()}))
        return described


def _fit(
    examples: list[tuple[str, np.ndarray]],
) -> tuple[list[str], np.ndarray, np.ndarray] | None:
    """Ridge regression onto the classes, each of which weighs the same however rare it is."""
    names = sorted({name for name, _ in examples})
    if len(names) < 2:
        return None
    wanted = np.array([[name == other for other in names] for name, _ in examples], np.float32)
    weight = wanted @ (1 / wanted.sum(0))
    weight /= weight.mean()
    features = np.stack([x for _, x in examples])
    centre = np.average(features, 0, weight)
    features = _unit(features - centre)
    duals = np.linalg.solve(
        features @ features.T + np.diag(RIDGE / weight), wanted - 1 / len(names)
    )
    return names, centre, features.T @ duals


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)
