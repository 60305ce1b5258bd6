"""One sentence on the canvas, where the annotator is looking: an error, or what to do next."""

import textwrap
from typing import Any

from napari_c2fnet._qt.canvas.keys import key_names
from napari_c2fnet.preferences import prefer, preferences
from napari_c2fnet.project.records import Verdict
from napari_c2fnet.session.workspace import Workspace

ERROR, ADVICE = "#b3261e", "#1f4e79"
GUIDED = 3
"""A newcomer is told the next step on so many images."""
EDITED = "Click again until the outline is right, and then press {A}. Ctrl+Z undoes."
PROPOSED = "If the outline is right, press {A}. If not, left click adds and right click removes."
BLANK = "If there is an object, click it. If there is none, press {N}."
REVIEWING = "If the label is right, press {A}. If not, mend it first, or press {S} to send it back."


class Banner:
    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        self._overlay, self._workspace = viewer.canvas.overlays.text, workspace
        self._done: dict[str, int] = preferences().get("guided", {})
        self._shown = ""
        workspace.messages.events.all.connect(self._show)
        workspace.events.image_shown.connect(self._show)
        workspace.events.opened.connect(self._show)
        workspace.events.accepted.connect(self._count)

    def release(self) -> None:
        self._say("", ADVICE)

    def _count(self) -> None:
        if (done := self._done.get(self._mode, 0)) < GUIDED:
            self._done[self._mode] = done + 1
            prefer("guided", self._done)
            self._show()

    @property
    def _mode(self) -> str:
        return "reviewing" if self._workspace.reviewing else "labelling"

    def _show(self, *_: object) -> None:
        messages, controller = self._workspace.messages, self._workspace.controller
        review = controller and controller.status and controller.status.render.review
        if messages.prompt:
            self._say(messages.prompt, ADVICE)
        elif messages.failure and controller:
            self._say(messages.failure.splitlines()[0], ERROR)
        elif review and review.verdict is Verdict.SENT_BACK:
            assert controller
            editing = controller.editor and controller.editor.history.begun_by
            self._say(review.description + f" ({editing} has edited it.)" * bool(editing), ERROR)
        else:
            self._say(self._next_step(), ADVICE)

    def _next_step(self) -> str:
        workspace = self._workspace
        status = workspace.project and workspace.controller and workspace.controller.status
        if not status or self._done.get(self._mode, 0) >= GUIDED:
            return ""
        editor, text = status.render.editor, PROPOSED if status.render.step.ids else BLANK
        if workspace.reviewing:
            text = REVIEWING
        elif editor.prediction is None:
            return "The model is on its way. The brush (2) works already."
        elif not editor.history.untouched:
            text = EDITED
        return text.format_map(key_names())

    def _say(self, text: str, colour: str) -> None:
        if text != self._shown:
            self._shown, lines = text, textwrap.wrap(text, 60, max_lines=4, placeholder="…")
            style = {"color": "white", "box_color": colour, "position": "top_center"}
            self._overlay.update(style | {"text": "\n".join(lines), "visible": bool(text)})
