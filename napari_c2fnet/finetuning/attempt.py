"""One attempt to beat a project's model in use: its labels, its judging and its record."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from napari_c2fnet.errors import DamageError, ImageError, ModelError
from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.finetuning.gate import GOOD_ENOUGH, LabelScore, compare_models
from napari_c2fnet.finetuning.holdout import LabelInfo, false_alarms, trusted, undisputed
from napari_c2fnet.inference.engines.onnx_export import export
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.network.model import Network
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.models import Version
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Revision
from napari_c2fnet.project.score_cache import POOL
from napari_c2fnet.training.augmentation import Example

ALIKE = 0.95


@dataclass(frozen=True)
class LabelledImage:
    revision: Revision
    info: LabelInfo
    example: Example


@dataclass(frozen=True)
class FinetuneData:
    labels: list[LabelledImage]
    disputed: int
    """How many more were left out, as likely mistakes."""
    trusted: bool
    """Whether they agree with the current model where it is sure. If not, the rest is empty."""
    reference_masks: dict[str, np.ndarray]
    """Its sure proposals on images without labels, as small bool masks: for the gate."""
    pseudo_labels: list[Example]
    """Other such proposals, for training. Corrections alone make it forget the easy images."""


@dataclass(frozen=True)
class ValidationSet:
    """What a new model has to pass."""

    data: FinetuneData
    held_out: list[LabelledImage]
    basis: str
    before: list[LabelScore]
    """The current model's, on the labels that are held out."""


class Attempt:
    def __init__(self, project: Project, device: str, progress: Progress) -> None:
        self.project, self.progress = project, progress
        self.parent, self.began = project.models.current(), time.time()
        self.current = Segmenter(
            project.models.file(self.parent), device, "fast", progress=progress
        )
        self.device = self.current.device

    @classmethod
    @contextmanager
    def begin(cls, path: str, device: str, progress: Progress) -> Iterator[Attempt]:
        with Project.open(path) as project:
            try:
                with FileLock(project.path / "training.lock", timeout=0):
                    yield cls(project, device, progress)
            except Timeout:
                raise ModelError(f"{path}: is being fine-tuned already") from None

    def read_labels(self, count: int) -> FinetuneData:
        """At most `count` new labels and half as many old ones, so the cost never grows."""
        learned, rng = self.project.models.learned(self.parent), np.random.default_rng(self.parent)
        labels = self.project.usable_labels()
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
                image, truth = self.project.cropped(revision.name), self._truth(revision)
            except ImageError, DamageError:
                continue  # It is reported when someone opens it.
            view, group = self.current.look(image), self.project.entry(revision.name).group
            agreement, known = dice(view.propose(), truth), revision.key in learned
            info = LabelInfo(
                revision.key, group, view.summary, agreement, known, view.is_sure, not truth.any()
            )
            gathered.append(LabelledImage(revision, info, Example.of(image, truth)))
        candidates = [label.info for label in gathered]
        usable = [gathered[i] for i in undisputed(candidates)]
        trust, sample = trusted(candidates), min(count + 14, 200)
        reference_masks, pseudo_labels = (
            self._unlabelled(sample, candidates, rng) if trust else ({}, [])
        )
        return FinetuneData(
            usable, len(gathered) - len(usable), trust, reference_masks, pseudo_labels
        )

    def by_group(self) -> bool:
        """Whether the model will mostly be used on groups that have no labels."""
        return self.project.share_in_labelled_groups() < 0.5

    def validation_set(
        self, data: FinetuneData, held_out: list[LabelledImage], basis: str
    ) -> ValidationSet:
        return ValidationSet(data, held_out, basis, self._scores(self.current, held_out))

    def end(
        self,
        network: Network,
        validation_set: ValidationSet,
        training: Sequence[LabelledImage],
        afresh: bool = False,
    ) -> Version:
        """Judges `network` as it would be run, keeps it, and puts it in use if it passes.

        One that began `afresh`, from the shipped model, need not propose what the current one does.
        """
        models, data = self.project.models, validation_set.data
        with tempfile.TemporaryDirectory() as scratch:
            network.save(weights := Path(scratch, "candidate.safetensors"))
            if self.device == "cpu":  # Here, where torch is loaded already.
                export(weights, self.current.engine.grid, self.progress)
            candidate = Segmenter(weights, self.device, "fast")
            kept = [
                dice(candidate.look(self.project.cropped(name)).logits > 0, reference)
                for name, reference in data.reference_masks.items()
                if not afresh
            ]
            verdict = compare_models(
                validation_set.before,
                self._scores(candidate, validation_set.held_out),
                validation_set.basis,
                kept,
            )
            disputed = f" It left out {plural(data.disputed, 'possible mistake')}."
            version = Version(
                parent=0 if afresh else self.parent,
                time=self.began,
                summary=verdict.summary + disputed * bool(data.disputed),
                passed=verdict.passed,
                learned_from=[label.revision.key for label in training],
                held_out=[label.revision.key for label in validation_set.held_out],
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
        return version

    def _truth(self, label: Revision) -> np.ndarray:
        return self.project.cropped(label.name, self.project.read(label) > 0)

    def _scores(self, segmenter: Segmenter, labels: Sequence[LabelledImage]) -> list[LabelScore]:
        scores = []
        for done, label in enumerate(labels):
            self.progress("Testing", done, len(labels))
            view = segmenter.look(self.project.cropped(label.revision.name))
            truth = self._truth(label.revision)
            scores.append(LabelScore.of(view, truth, label.revision.details.model is not None))
        return scores

    def _unlabelled(
        self, count: int, labels: list[LabelInfo], rng: np.random.Generator
    ) -> tuple[dict[str, np.ndarray], list[Example]]:
        """Anchors and reminders, in turn, from the sure proposals on a sample of images to do."""
        names = rng.permutation(self.project.following(None, POOL))[:count].tolist()
        summaries, alarms = np.array([label.summary for label in labels]), false_alarms(labels)
        corrected = np.array([label.agreement < GOOD_ENOUGH for label in labels])
        reference_masks, pseudo_labels = {}, []
        for turn, name in enumerate(names):
            self.progress("Reading images", turn, len(names))
            with suppress(ImageError):
                view = self.current.look(self.project.cropped(name))
                likeness = summaries @ view.summary
                if not view.is_sure or alarms[nearest := likeness.argmax()]:
                    continue
                if turn % 2 == 0:
                    reference_masks[name] = view.logits > 0
                # What resembles a corrected image probably has the same fault.
                elif not (corrected[nearest] and likeness[nearest] > ALIKE):
                    pseudo_labels.append(Example.of(view.image, view.propose()))
        return reference_masks, pseudo_labels
