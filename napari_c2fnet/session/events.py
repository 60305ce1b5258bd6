"""What a workspace tells its widgets. Every event is sent on the loop's thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from psygnal import Signal, SignalGroup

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
    entry: Entry | None
    """None without a project."""
    reason: str
    """Where its first mask came from, or else why the queue picked it."""

    @property
    def description(self) -> str:
        step, editor = self.render.step, self.render.editor
        if self.entry and self.entry.edited:
            return "Edited. The old label stays until you accept."
        if self.entry and self.entry.state is not State.UNSEEN:
            return self.entry.state.capitalize()
        if editor.prediction is None:
            return "No proposal yet"
        if step is not editor.prediction.proposal and step is not editor.offered:
            return "Edited"
        if not step.objects.equals(editor.prediction.proposal.objects):
            return f"Mask {self.reason}"
        hint = "T takes the hint" * bool(len(self.render.hint_edges))
        return " · ".join(filter(None, [editor.prediction.estimate, hint, self.reason]))


class Events(SignalGroup):
    opened = Signal()
    """Another project or layer is open, or none."""
    image_shown = Signal(ImageStatus)
    """The image on screen, or its mask, may have changed."""
    entry_changed = Signal(Entry)
    """One image's state may have changed."""
    entries_changed = Signal()
    """Many images have been added, or have changed their states."""
    accepted = Signal()
    auto_changed = Signal()
    model_loaded = Signal(int)
    """With the model's version."""
    finetuned = Signal(Version)
    """A fine-tune has ended, whether or not its model passed."""
