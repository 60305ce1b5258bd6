"""The sentences that the panel shows. News never replaces a failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from psygnal import SignalGroupDescriptor

from napari_c2fnet.errors import C2FNetError

MENU_ADVICE = {
    "run `c2fnet check`": "choose More ▸ Check and repair",
    "run `c2fnet check --images FOLDER`": "choose More ▸ Find moved images…",
    "run `c2fnet finetune --afresh`": "choose Model ▸ Fine-tune afresh",
    "`c2fnet groups`": "More ▸ Groups…",
    "give --allow-moves": "tick Let images change sides",
    "give --fit": "tick Stretch masks",
}


def for_the_panel(text: str) -> str:
    for command, menu in MENU_ADVICE.items():
        text = text.replace(command, menu)
    return text


@dataclass
class Messages:
    """Setting a field sends `events.all`."""

    news: str = "Open a folder of images to begin."
    failure: str = ""
    no_model: str = ""
    """Why there is no model. It stays until there is one."""
    finetune: str = ""
    """What came of the last fine-tune."""
    prompt: str = ""
    """What the next click on the canvas is for, if not for the mask."""
    events: ClassVar = SignalGroupDescriptor()

    def fail(self, text: str) -> None:
        self.failure = for_the_panel(text)

    def report(self, summary: str, problems: Sequence[str] = ()) -> None:
        self.news = summary.strip()
        if problems:
            self.fail("\n".join(problems))

    def trying(self, action: Callable[..., object], *arguments: Any) -> None:
        """Calls `action`, and shows its error if the user can put that right."""
        try:
            action(*arguments)
        except C2FNetError as error:
            self.fail(str(error))

    def clear(self) -> None:
        self.news = self.failure = ""
