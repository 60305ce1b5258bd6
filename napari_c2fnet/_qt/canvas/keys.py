"""Every key, with the words that the panel and the manual show. napari leaves them free."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from qtpy.QtWidgets import QApplication, QInputDialog

from napari_c2fnet._qt.canvas.mouse import CLICK_MODE
from napari_c2fnet.marks import Point
from napari_c2fnet.preferences import preferences
from napari_c2fnet.session import object_edits
from napari_c2fnet.session.controller import Controller
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.timeline import Timeline


@dataclass(frozen=True)
class Key:
    title: str
    tooltip: str
    run: Callable[[Controller, Any], object]
    """Given the controller, and its `NapariCanvas`."""


def key_names() -> dict[str, str]:
    """What this person presses, by the default key."""
    return {default: default for default in KEYS} | preferences().get("keys", {})


def keys_for(reviewing: bool) -> dict[str, Key]:
    return KEYS | REVIEW_KEYS if reviewing else KEYS


def _use_clicks(controller: Controller, canvas: Any) -> None:
    canvas.restore()
    canvas.mask.mode = CLICK_MODE


def _send_back(controller: Controller, canvas: Any) -> None:
    def ask(place: Point | None) -> None:
        canvas.pick(None)
        comment, sent = QInputDialog.getText(QApplication.activeWindow(), "Send back", "Comment")
        if sent:
            controller.send_back(comment, place)

    if canvas.picking:
        ask(None)
    else:
        _use_clicks(controller, canvas)
        again = key_names()["S"]
        canvas.pick(ask, f"Click the place that is wrong, or press {again} for no place.")


def _on_objects(title: str, tooltip: str, edit: Callable[..., Any]) -> Key:
    return Key(title, tooltip, lambda c, _: c.edit(partial(Editor.change, edit=edit)))


def _on_timeline(title: str, tooltip: str, action: Callable[[Timeline], object]) -> Key:
    return Key(title, tooltip, lambda c, _: c.timeline and action(c.timeline))


def _step(count: int, controller: Controller, canvas: Any) -> None:
    if controller.timeline:
        controller.timeline.step(count)
    elif (dims := canvas.viewer.dims).ndim > 2:  # As napari's own arrow keys do.
        dims.set_current_step(dims.last_used, dims.current_step[dims.last_used] + count)


def _class_key(place: int) -> Key:
    tooltip = f"Give the selected object class number {place + 1}."
    return Key(f"Class {place + 1}", tooltip, lambda c, _: c.set_class(place))


CLASS_KEYS = [*(f"Ctrl+{n}" for n in range(1, 10)), *(f"F{n}" for n in range(1, 10))]
KEYS = {
    "A": Key("Accept", "Keep this mask as the label, and go on.", lambda c, _: c.accept()),
    "N": Key("Nothing here", "Label this image as empty, and go on.",
             lambda c, _: c.accept_empty()),
    "S": Key("Skip", "Set this image aside with its edits, and go on.",
             lambda c, _: c.move(Session.skip)),
    "Q": Key("Back", "Go to the image before this one.", lambda c, _: c.move(Session.back)),
    "W": Key("Forward", "Go to the image after this one, and leave this one as it is.",
             lambda c, _: c.move(Session.forward)),
    "C": Key("Clicks", "Return to clicks from napari's brush (2), eraser (1) or polygon (3).",
             _use_clicks),
    "H": Key("Hide all", "Hide the mask, or show it again.",
             lambda _, canvas: canvas.hide(not canvas.hidden)),
    "R": Key("Reset", "Return to the model's proposal. Ctrl+Z brings your edits back.",
             lambda c, _: c.edit(Editor.reset)),
    "U": Key("Uncertainty", "Show where the model is unsure.",
             lambda _, canvas: canvas.toggle_uncertainty()),
    "T": Key("Take hint", "Add the dashed outline, which the model doubts, to the mask.",
             lambda c, _: c.edit(Editor.take_hint)),
    "G": Key("Search", "Look for small objects in the part of the image that is on screen.",
             lambda c, canvas: c.search(canvas.visible())),
    "O": Key("New", "Start another object. Click an object to work on it again.",
             lambda c, _: c.edit(Editor.new_object)),
    "0": Key("Next object", "Select the next object.", lambda c, _: c.edit(Editor.next_object)),
    "I": Key("Zoom", "Fill the screen with the selected object, or else with the image again.",
             lambda _, canvas: canvas.zoom_to_object()),
    "D": _on_objects("Delete", "Delete the selected object.", object_edits.deleted),
    "J": _on_objects("Join", "Join the selected object with its nearest neighbour. "
                     "If several are selected in the list, join those.", object_edits.joined),
    "Y": _on_objects("Split", "Make each separate piece an object.", object_edits.split),
    "Shift+H": _on_objects("Hide", "Hide the selected object, or show it. It stays in the label.",
                           object_edits.hidden),
    "Shift+L": _on_objects("Lock", "Protect the selected object from changes, or unlock it.",
                           object_edits.locked),
    "8": _on_objects("Fill holes", "Fill the selected object's holes.", object_edits.holes_filled),
    "9": _on_objects("Smooth", "Smooth the selected object's outline.", object_edits.smoothed),
    ",": _on_objects("Shrink", "Move the outline inwards a little.", object_edits.shrunk),
    ".": _on_objects("Grow", "Move the outline outwards a little.", object_edits.grown),
    "K": Key("Next class", "Give the selected object the next class.", lambda c, _: c.next_class()),
    "Up": _on_timeline("Play", "Play the clip, with its masks.", Timeline.play),
    "Shift+Left": _on_timeline("Play back", "Play the clip backwards.", lambda t: t.play(-1)),
    "Down": _on_timeline("Pause", "Stop at this frame, to edit it.", Timeline.pause),
    "Left": Key("Frame before", "Go one frame back.", partial(_step, -1)),
    "Right": Key("Next frame", "Go one frame on.", partial(_step, 1)),
    "Shift+D": _on_timeline("Next doubt", "Go to the next place where the model is in doubt.",
                            Timeline.next_doubt),
    "Shift+A": _on_timeline("Accept stretch", "Accept the frames that you have just watched.",
                            lambda t: t.confirm(empty=False)),
    "Shift+N": _on_timeline("Empty stretch", "Label the frames that you have watched as empty.",
                            lambda t: t.confirm(empty=True)),
    **{key: _class_key(place) for place, key in enumerate(CLASS_KEYS)},
}  # fmt: skip
REVIEW_KEYS = {
    "A": Key("Approve", "Approve this label, with any edits of yours, and go on.", KEYS["A"].run),
    "N": Key("Nothing here", "Make this label empty, approve it, and go on.", KEYS["N"].run),
    "S": Key("Send back", "Return this label to its author, with a comment.", _send_back),
}
