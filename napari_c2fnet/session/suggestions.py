"""A better start than the bare proposal: the clip's tracks, and suggested classes."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_c2fnet.classification.suggester import ClassSuggester
from napari_c2fnet.errors import CancelledError
from napari_c2fnet.inference.embedding import Embedding
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Revision
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.session.editor import Editor, Prediction
from napari_c2fnet.session.undo import Step
from napari_c2fnet.tracking.follower import FrameResult

SEEN = 6


@dataclass(frozen=True)
class Suggestion:
    step: Step
    reason: str


def step_of(result: FrameResult, taken: int) -> Step:
    step = Step.of(result.ids.array(), result.classes)
    undecided = frozenset(() if result.tracked else step.ids)
    return replace(step, attributes=result.attributes, undecided=undecided, taken=taken)


def among_tracks(prediction: Prediction, start: Step) -> Prediction:
    """For a frame of a clip that opens with `start`, whose ids name tracks.

    A proposed object takes the id of the track that it lies on. Any other gets a new id, and is
    also offered as a hint.
    """
    tracks, proposed = start.objects.array(), prediction.proposal.objects
    ids, numbers = proposed.array(), np.zeros(int(proposed.values.max()) + 1, int)
    for number in prediction.proposal.ids:
        under = np.bincount(tracks[ids == number], minlength=2)[1:]
        numbers[number] = under.argmax() + 1 if under.any() else start.free_id + number - 1
    ids = numbers.astype(np.min_scalar_type(numbers.max()))[ids]
    proposal = replace(
        Step.proposed(ids), classes=start.classes, attributes=start.attributes, taken=start.taken
    )
    outlined = (ids > 0) | (prediction.hint.array() if prediction.hint else False)
    _, parts = cv2.connectedComponents(outlined.view(np.uint8))
    hint = outlined & ~np.isin(parts, np.unique(parts[tracks > 0]))
    return replace(prediction, proposal=proposal, hint=RunLengths.of(hint) if hint.any() else None)


class Suggestions:
    """For one version of the model. It learns the classes in a thread of its own."""

    def __init__(self, project: Project, segmenter: Segmenter, version: int) -> None:
        self._version = version
        self._suggester = ClassSuggester(project, segmenter)
        self._seen: dict[str, Embedding] = {}
        """Of the images that were labelled last, by the label's key."""
        self._pool = ThreadPoolExecutor(1, "c2fnet-classes")
        self._closed = False
        self.updating: Future[None] = self._pool.submit(self._update)

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=True)

    def update(self) -> None:
        """Call it when labels have come from elsewhere. It returns at once."""
        self.updating.cancel()
        self.updating = self._pool.submit(self._update)

    def accepted(self, editor: Editor, label: Revision) -> None:
        """Quick. `label` is what the editor's step has just been stored as."""
        if editor.prediction and editor.prediction.version == self._version:
            newest = label.key, editor.prediction.view.embedding
            self._seen = dict([*self._seen.items(), newest][-SEEN:])
        self.update()

    def start(self, prediction: Prediction) -> Suggestion | None:
        """Quick: it uses only what is at hand. None if that adds nothing to the proposal."""
        if prediction.version != self._version:
            return None
        if classes := self._suggester.suggest(
            prediction.view.embedding, prediction.proposal.objects.array()
        ):
            names = " and ".join(dict.fromkeys(classes.values()))
            return Suggestion(replace(prediction.proposal, classes=classes), f"looks like {names}")
        return None

    def _update(self) -> None:
        def stop_if_closed(task: str, done: float, total: float) -> None:
            if self._closed:
                raise CancelledError

        self._suggester.update(stop_if_closed, self._seen)
