"""Every key, with the words that the panel and the manual show. napari leaves them free."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from napari_c2fnet._qt.canvas.layers import Layers
from napari_c2fnet._qt.canvas.mouse import CLICK_MODE
from napari_c2fnet.session.controller import Controller
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.session import Session


@dataclass(frozen=True)
class Key:
    title: str
    tooltip: str
    run: Callable[[Controller, Any], object]
    """Given the controller, and its canvas's `Layers`."""


def _use_clicks(controller: Controller, layers: Layers) -> None:
    layers.restore()
    layers.mask.mode = CLICK_MODE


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
    "H": Key("Hide", "Hide the mask, or show it again.",
             lambda _, layers: layers.hide(not layers.hidden)),
    "R": Key("Reset", "Return to the model's proposal. Ctrl+Z brings your edits back.",
             lambda c, _: c.edit(Editor.reset)),
    "U": Key("Uncertainty", "Show where the model is unsure.",
             lambda _, layers: layers.toggle_uncertainty()),
    "T": Key("Take hint", "Add the dashed outline, which the model doubts, to the mask.",
             lambda c, _: c.edit(Editor.take_hint)),
    "G": Key("Search", "Look for small objects in the part of the image that is on screen.",
             lambda c, layers: c.search(layers.visible())),
    "O": Key("New object", "Start another object. Click an object to work on it again.",
             lambda c, _: c.edit(Editor.new_object)),
    "K": Key("Class", "Give the selected object the next class.", lambda c, _: c.next_class()),
}  # fmt: skip


def bind_keys(controller: Controller, layers: Layers) -> None:
    """On our own layers, because a layer's bindings win over the viewer's."""
    for letter, key in KEYS.items():
        # A generator is not repeated while its key is held, which would accept images unseen.
        def press(layer: object, key: Key = key) -> Iterator[None]:
            key.run(controller, layers)
            yield

        for layer in layers.own:
            layer.bind_key(letter, press, overwrite=True)
