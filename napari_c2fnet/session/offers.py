"""What the model offers an image when it is opened: a proposal, or its clip's tracks."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Revision
from napari_c2fnet.session.editor import Editor, Prediction
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.suggestions import Suggestions, among_tracks, step_of
from napari_c2fnet.tracking.carry import REACH
from napari_c2fnet.tracking.follower import Follower
from napari_c2fnet.tracking.followers import Followers


class Offers:
    """For one model, or none."""

    def __init__(self, project: Project, model: Model | None) -> None:
        self._project, self.model = project, model
        self.followers = Followers(project, model.segmenter if model else None)
        self._classes = model and Suggestions(project, model.segmenter, model.version)

    def close(self) -> None:
        if self._classes:
            self._classes.close()

    def refresh(self) -> None:
        """Call it when labels have come from elsewhere."""
        self.followers.reload()
        if self._classes:
            self._classes.update()

    def accepted(self, editor: Editor, label: Revision) -> None:
        self.followers.reload(label.name)
        if self._classes:
            self._classes.accepted(editor, label)

    def predict(self, name: str, image: np.ndarray, *, along: bool) -> Prediction | None:
        """Slow. Someone who goes `along` a clip gets the quick proposals that playback shows."""
        if self.model is None:
            return None
        self._follower(name)
        return (self.model.quick() if along else self.model).predict(
            image, self._project.area(name)
        )

    def tracks(self, name: str, *, along: bool) -> bool:
        """Whether the image opens with its clip's tracks.

        Numbered files may hold many short clips. So unless someone goes `along` them, they do
        only near a keyframe.
        """
        if not (follower := self._follower(name)):
            return False
        frame = follower.clip.frame_of(name) or 0
        near = any(abs(frame - other) <= REACH for other in follower.tracks.keyframes)
        return (along or near or follower.clip.first.frame is not None) and follower.follows(frame)

    def offer(
        self, editor: Editor, prediction: Prediction | None, *, along: bool, lazy: bool
    ) -> str:
        """Gives the editor its prediction, or if `lazy` the way to one. Says where it is from."""
        history, follower = editor.history, self._follower(editor.name)
        taken = follower.tracks.top if follower else 0
        history.reserve(taken)
        if not (self.model and self._classes):
            return ""
        editor.predict = partial(self.model.predict, area=self._project.area(editor.name))
        if lazy and not prediction:
            return ""
        prediction = prediction or self.predict(editor.name, editor.image, along=along)
        assert prediction
        if follower and history.untouched and self.tracks(editor.name, along=along):
            frame = follower.clip.frame_of(editor.name) or 0
            with suppress(ImageError, DamageError):  # A keyframe's; reported when it is opened.
                if found := follower.result(frame, prediction.view):
                    start = step_of(found, taken)
                    editor.set_prediction(among_tracks(prediction, start), start)
                    nearest = min(follower.tracks.keyframes, key=lambda other: abs(other - frame))
                    return f"tracked from {follower.clip.name_of(nearest)}"
        if taken:
            renumbered = among_tracks(prediction, editor.step)
            prediction = replace(renumbered, hint=prediction.hint)
        suggestion = self._classes.start(prediction) if history.untouched else None
        editor.set_prediction(prediction, suggestion.step if suggestion else None)
        return suggestion.reason if suggestion else ""

    def _follower(self, name: str) -> Follower | None:
        with suppress(ImageError, DamageError):  # Of another frame.
            return self.followers.if_labelled(name)
        return None
