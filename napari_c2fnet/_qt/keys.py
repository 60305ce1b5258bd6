"""Every key, with the words that the panel shows for it. napari leaves these letters free."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from napari_c2fnet._qt.desk import Desk
from napari_c2fnet._qt.mouse import CLICK_MODE
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.sheet import Sheet


@dataclass(frozen=True)
class Command:
    key: str
    title: str
    tooltip: str
    run: Callable[[Desk], object]


def _click_tool(desk: Desk) -> None:
    desk.layers.restore()
    desk.layers.mask.mode = CLICK_MODE


def _toggle_doubt(desk: Desk) -> None:
    desk.layers.show_doubt(desk.layers.doubt not in desk.layers.viewer.layers)


def _next_class(desk: Desk) -> None:
    names = [kind.name for kind in desk.layers.classes]

    def step(sheet: Sheet) -> None:
        now = sheet.step.classes.get(sheet.selected, names[0])
        sheet.set_class(names[(names.index(now) + 1) % len(names)])

    if len(names) > 1:
        desk.edit(step)


COMMANDS = {
    command.key: command
    for command in (
        Command("A", "Accept", "Keep this mask as the label, and go on.", Desk.accept),
        Command(
            "N", "Nothing here", "Label this image as empty, and go on.",
            lambda desk: desk.move(Session.accept_empty, "accept"),
        ),
        Command(
            "S", "Skip", "Set this image aside with its edits, and go on.",
            lambda desk: desk.move(Session.skip),
        ),
        Command(
            "Q", "Back", "Go to the image before this one.",
            lambda desk: desk.move(Session.back),
        ),
        Command(
            "W", "Forward", "Go to the image after this one, and leave this one as it is.",
            lambda desk: desk.move(Session.forward),
        ),
        Command(
            "C", "Clicks", "Return to clicks from napari's brush (2), eraser (1) or polygon (3).",
            _click_tool,
        ),
        Command(
            "H", "Hide", "Hide the mask, or show it again.",
            lambda desk: desk.layers.hide(not desk.layers.hidden),
        ),
        Command(
            "R", "Reset", "Return to the model's proposal. Ctrl+Z brings your edits back.",
            lambda desk: desk.edit(Sheet.reset),
        ),
        Command("U", "Doubt", "Light up where the model is unsure.", _toggle_doubt),
        Command(
            "O", "New object", "Start another object. Click an object to work on it again.",
            lambda desk: desk.edit(Sheet.new_object),
        ),
        Command("K", "Class", "Give the selected object the next class.", _next_class),
    )
}  # fmt: skip


def bind_keys(desk: Desk) -> None:
    """On our own layers, because a layer's bindings win over the viewer's."""
    for command in COMMANDS.values():
        # A generator is not repeated while its key is held, which would accept images unseen.
        def press(layer: object, command: Command = command) -> Iterator[None]:
            command.run(desk)
            yield

        for layer in desk.layers.own:
            layer.bind_key(command.key, press, overwrite=True)
