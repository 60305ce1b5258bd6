"""What a workspace tells its widgets. Every event is sent on the loop's thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from psygnal import Signal, SignalGroup

from napari_c2fnet.project.attributes import Attribute
from napari_c2fnet.project.models import Version
from napari_c2fnet.project.records import Entry, ObjectClass, State
from napari_c2fnet.session.render_state import RenderState


class Loop(Protocol):
    """The main thread's event loop: Qt's in a window, and asyncio's without one."""

    def call_soon_threadsafe(self, callback: Callable[[], object], /) -> object: ...
    def call_later(self, seconds: float, callback: Callable[[], object], /) -> object: ...


@dataclass(frozen=True)
class ImageStatus:
    """The image on screen."""

    render: RenderState
    classes: list[ObjectClass]
    attributes: list[Attribute]
    entry: Entry | None
    """None without a project."""
    reason: str
    """Where its first mask came from, or else why the queue picked it."""

    def class_of(self, number: int) -> ObjectClass:
        name = self.render.step.classes.get(number)
        return next((kind for kind in self.classes if kind.name == name), self.classes[0])

    @property
    def description(self) -> str:
        step, editor = self.render.step, self.render.editor
        if self.entry and self.entry.edited and not editor.history.at_rest:
            by = editor.history.begun_by and f" by {editor.history.begun_by}"
            return f"Edited{by}. The old label stays until you accept."
        if self.render.review:
            return self.render.review.description
        tracked = self.reason.startswith("tracked")
        if (
            self.entry
            and self.entry.state is not State.UNSEEN
            and not (tracked and step is editor.offered)
        ):
            if editor.label and not editor.label.details.one_by_one:
                return (
                    f"{self.entry.state.capitalize()} in playback by {editor.label.details.author}"
                )
            by = f" · by {editor.label.details.author}" if editor.label else ""
            return self.entry.state.capitalize() + by
        if editor.prediction is None:
            return "No proposal yet"
        if step is not editor.prediction.proposal and step is not editor.offered:
            return "Edited"
        hint = "a dashed hint" * bool(len(self.render.hint_edges))
        if tracked and step is editor.offered:
            return " · ".join(
                filter(None, [f"{'Mask' if step.ids else 'Nothing'} {self.reason}", hint])
            )
        return " · ".join(filter(None, [editor.prediction.estimate, hint, self.reason]))


class Events(SignalGroup):
    opened = Signal()
    """Another project or layer is open, or none."""
    image_shown = Signal(ImageStatus)
    """The image on screen, or its mask, may have changed."""
    entry_changed = Signal(Entry, object)
    """One image's state may have changed, or its `Review` or lack of one."""
    entries_changed = Signal()
    """Many images have been added, or have changed their states."""
    accepted = Signal()
    timeline_made = Signal()
    mode_changed = Signal()
    """Between labelling and reviewing."""
    keys_changed = Signal()
    snapshots_changed = Signal()
    auto_changed = Signal()
    model_loaded = Signal(int)
    """With the model's version."""
    finetuned = Signal(Version)
    """A fine-tune has ended, whether or not its model passed."""
