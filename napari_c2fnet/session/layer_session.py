"""Working on the user's own layers, with no project. Their Labels layer holds the only copy."""

from napari_c2fnet.project.classes import DEFAULT
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.layer_data import LayerData
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.session import SessionReport
from napari_c2fnet.session.undo import Step, UndoHistory


class LayerSession:
    """What a `Controller` needs of a `Session`. With `propose`, a blank frame gets a proposal."""

    def __init__(self, data: LayerData, *, propose: bool) -> None:
        self.data, self._propose = data, propose
        self.editor: Editor | None = None
        self.problems: list[str] = []
        self.wanted: int | None = None
        """The frame that the slider is on. Frames that it has only passed are never read."""
        self._model: Model | None = None
        self._histories: dict[int | None, UndoHistory] = {}

    def follow_slider(self) -> None:
        frame = self.wanted
        if self.editor is None or self.editor.frame != frame:
            mask, history = self.data.mask(frame), self._histories.get(frame)
            if not (history and history.step.objects.equals(RunLengths.of(mask))):
                start = Step.of(mask)
                # A mask that counts as stored is never replaced by a proposal.
                stored = None if self._propose and not start.ids else "in the layer"
                history = self._histories[frame] = UndoHistory(start, stored)
            self.editor = Editor(self.data.name, self.data.image(frame), history, frame)

    def use(self, model: Model) -> None:
        self._model = model

    def plan(self, afresh: bool = False) -> None:
        """Runs the model, once the frame is on screen."""
        editor = self.editor
        if self._model and editor and editor.prediction is None and editor.frame == self.wanted:
            editor.set_prediction(prediction := self._model.predict(editor.image))
            self.data.note_proposal(editor.frame, prediction.proposal.objects.array())

    def report(self, before: Editor | None) -> SessionReport:
        problems, self.problems = self.problems, []
        return SessionReport([DEFAULT], [], [], "", "\n".join(problems), "")

    def save(self, editor: Editor | None = None) -> None:
        if editor := editor or self.editor:
            editor.history.saved = editor.step

    def close(self) -> None:
        pass
