"""Putting the keys on napari's layers, and letting a person change them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from napari import Viewer
from napari.layers import Labels
from napari.utils.key_bindings import coerce_keybinding

from napari_c2fnet._qt.canvas.keys import KEYS, key_names, keys_for
from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.preferences import prefer
from napari_c2fnet.session.controller import Controller


def bind_keys(controller: Controller, canvas: Any, earlier: dict[str, str]) -> dict[str, str]:
    """On our own layers, because a layer's bindings win over the viewer's. Returns the keys."""

    # A generator is not repeated while its key is held, which would accept images unseen.
    def press(default: str, layer: object) -> Iterator[None]:
        keys_for(controller.reviewing)[default].run(controller, canvas)
        yield

    names = key_names()
    for layer in canvas.own:
        for name in earlier.values():
            layer.bind_key(name, None)
        for default in KEYS:
            layer.bind_key(names[default], partial(press, default), overwrite=True)
    return names


def change_key(default: str, name: str, menu_keys: set[str]) -> None:
    """With no `name`, it is the default again. Raises `C2FNetError` for a key that is taken."""
    names, binding = key_names(), coerce_keybinding(name := name or default)
    if not binding.parts[0].key:
        raise C2FNetError(f"{name} cannot be used as a key.")
    for other, key in KEYS.items():
        if other != default and coerce_keybinding(names[other]) == binding:
            raise C2FNetError(f"{name} is the key for {key.title}. Change that one first.")
    if name != default and (
        name in menu_keys or binding in {*Labels.class_keymap, *Viewer.class_keymap}
    ):
        raise C2FNetError(f"{name} is one of napari's own keys.")
    prefer("keys", {old: new for old, new in (names | {default: name}).items() if old != new})
