"""A better start than the bare proposal: a neighbouring frame's label, and suggested classes."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from napari_c2fnet.classification.suggester import ClassSuggester
from napari_c2fnet.errors import CancelledError
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Revision
from napari_c2fnet.session.editor import Editor, Prediction
from napari_c2fnet.session.undo import Step
from napari_c2fnet.tracking.carry import classes_for
from napari_c2fnet.tracking.tracker import Tracker


@dataclass(frozen=True)
class Suggestion:
    step: Step
    reason: str


class Suggestions:
    """For one version of the model. It learns the classes in a thread of its own."""

    def __init__(self, project: Project, segmenter: Segmenter, version: int) -> None:
        self._version = version
        self._suggester = ClassSuggester(project, segmenter)
        self.tracker = Tracker(project, segmenter)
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
            self.tracker.keep(label, editor.prediction.view, editor.step.objects)
        self.update()

    def start(self, name: str, prediction: Prediction) -> Suggestion | None:
        """Quick: it uses only what is at hand. None if that adds nothing to the proposal."""
        if prediction.version != self._version:
            return None
        if carried := self.tracker.carry(name, prediction.view):
            label, ids, found = carried
            classes = classes_for(prediction.view, found, ids, label, self._suggester)
            return Suggestion(Step.of(found, classes), f"carried from {label.name}")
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

        seen = {key: view.embedding for key, (view, _) in self.tracker.sources.items()}
        self._suggester.update(stop_if_closed, seen)
