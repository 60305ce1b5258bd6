"""One attempt to beat a project's model in use: its labels, its judging and its record."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from napari_c2fnet.errors import DamageError, ImageError, ModelError
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.exchange.naming import counted
from napari_c2fnet.inference.onnx_export import export
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.learning.examples import Example
from napari_c2fnet.learning.gate import Marks, is_sure, judge
from napari_c2fnet.learning.holdout import Candidate, believable, trusted
from napari_c2fnet.learning.scores import POOL
from napari_c2fnet.network.model import Network
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.models import Version
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import TO_DO, Revision

ANCHORS = 24


@dataclass(frozen=True)
class Label:
    revision: Revision
    facts: Candidate
    example: Example


class Trial:
    def __init__(self, project: Project, device: str, progress: Progress) -> None:
        self.project, self.device, self.progress = project, device, progress
        self._anchors: dict[str, np.ndarray] = {}
        self._doubted = 0
        self.parent = project.models.current()
        self.current = Segmenter(
            project.models.file(self.parent), device, "fast", progress=progress
        )

    @classmethod
    @contextmanager
    def begin(cls, path: str, device: str, progress: Progress) -> Iterator["Trial"]:
        with Project.open(path) as project:
            try:
                with FileLock(project.path / "training.lock", timeout=0):
                    yield cls(project, device, progress)
            except Timeout:
                raise ModelError(f"{path}: is being fine-tuned already") from None

    def gather(self, count: int) -> list[Label]:
        """At most `count` new labels and half as many old ones, so the cost never grows."""
        learned, rng = self._learned(), np.random.default_rng(self.parent)
        labels = self.project.labels()
        # Labels that were imported together come in file order; a sample of them is more varied.
        labels = [labels[i] for i in rng.permutation(len(labels))]
        new = [label for label in labels if label.key not in learned]
        new.sort(
            key=lambda label: (
                label.details.unchanged,
                -label.time * (label.details.model is not None),
            )
        )
        chosen = new[:count] + [label for label in labels if label.key in learned][: count // 2]
        gathered = []
        for done, revision in enumerate(chosen):
            self.progress("Reading labels", done, len(chosen))
            try:
                image, truth = self.project.image(revision.name), self.project.read(revision) > 0
            except (ImageError, DamageError):
                continue  # It is reported when someone opens it.
            view, group = self.current.look(image), self.project.entry(revision.name).group
            agreement = dice(view.propose(), truth)
            facts = Candidate(
                revision.key, group, view.summary, agreement, revision.key in learned, is_sure(view)
            )
            gathered.append(Label(revision, facts, Example.of(image, truth)))
        candidates = [label.facts for label in gathered]
        self._anchors = self._sure_proposals(rng) if trusted(candidates) else {}
        usable = [gathered[i] for i in believable(candidates)]
        self._doubted = len(gathered) - len(usable)
        return usable

    def by_group(self) -> bool:
        """Whether the model will mostly be used on groups that have no labels."""
        labelled = "SELECT \"group\" FROM images WHERE state IN ('accepted', 'empty')"
        sql = f'SELECT AVG("group" IN ({labelled})) FROM images WHERE state IN (?, ?)'
        return (self.project.index.query(sql, *TO_DO)[0][0] or 0) < 0.5

    def marks(self, segmenter: Segmenter, labels: Sequence[Label]) -> list[Marks]:
        marks = []
        for done, label in enumerate(labels):
            self.progress("Judging", done, len(labels))
            view = segmenter.look(self.project.image(label.revision.name))
            truth = self.project.read(label.revision) > 0
            marks.append(Marks.of(view, truth, label.revision.details.model is not None))
        return marks

    def end(
        self,
        network: Network,
        before: Sequence[Marks],
        held_out: Sequence[Label],
        basis: str,
        training: Sequence[Label],
    ) -> dict[str, Any]:
        """Judges `network` as it would be run, keeps it, and puts it in use if it passes."""
        models = self.project.models
        with tempfile.TemporaryDirectory() as scratch:
            network.save(weights := Path(scratch, "candidate.safetensors"))
            if self.device == "cpu":  # Here, where torch is loaded already.
                export(weights, self.current.engine.grid, self.progress)
            candidate = Segmenter(weights, self.device, "fast")
            kept = [
                dice(candidate.look(self.project.image(name)).logits > 0, anchor)
                for name, anchor in self._anchors.items()
            ]
            verdict = judge(before, self.marks(candidate, held_out), basis, kept)
            doubted = f" It left out {counted(self._doubted, 'possible mistake')}."
            version = Version(
                parent=self.parent,
                summary=verdict.summary + doubted * bool(self._doubted),
                passed=verdict.passed,
                learned_from=[label.revision.key for label in training],
                held_out=[label.revision.key for label in held_out],
                dice_before=verdict.before,
                dice_after=verdict.after,
            )
            if models.current() != self.parent:
                version = replace(
                    version, passed=False, summary="Not used: the model was changed meanwhile."
                )
            version = models.add(weights, version)
        if version.passed:
            models.use(version.number)
        return asdict(version)

    def _sure_proposals(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Small bool masks, from a sample of the images without labels."""
        names = self.project.following(None, POOL)
        found = {}
        for name in rng.permutation(names)[:ANCHORS].tolist():
            self.progress("Reading images", 0, 0)
            with suppress(ImageError):
                if is_sure(view := self.current.look(self.project.image(name))):
                    found[name] = view.logits > 0
        return found

    def _learned(self) -> set[str]:
        """The keys of all that the model in use has learned from, through its ancestors too."""
        keys: set[str] = set()
        version = self.project.models.version(self.parent)
        while version.held_out:  # One that was never judged came from outside, and starts a line.
            keys.update(version.learned_from)
            version = self.project.models.version(version.parent)
        return keys
