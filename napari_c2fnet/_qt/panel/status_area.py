"""The workspace's messages, and a progress bar with a Cancel button for each running task."""

import time

from qtpy.QtWidgets import QWidget

from napari_c2fnet._qt.widgets import as_html, button, label, listen, progress_bar, row, stack
from napari_c2fnet.session.tasks import Task
from napari_c2fnet.session.workspace import Workspace

LINES = 2
"""The rest of a long list of problems is in the tooltip."""
BY_HAND = "Or get http"


class StatusArea(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.labels = [label(wrap=True) for _ in range(4)]
        self.news, self.failure, self.no_model, self.finetune = self.labels
        tooltip = "Load the model. A download goes on where it stopped."
        self.retry = button("Try again", tooltip, workspace.load_model)
        for control in (self.failure, self.no_model):
            control.setStyleSheet("border-left: 3px solid #e5484d; padding: 2px")
        self._layout = stack(self, *self.labels[:3], self.retry, self.finetune)
        self._rows: dict[Task, TaskRow] = {}
        listen(self, self._show_messages, workspace.messages.events.all)
        listen(self, self._show_tasks, workspace.tasks.changed)

    def text(self) -> str:
        return "\n".join(filter(None, (control.text() for control in self.labels)))

    def _show_messages(self) -> None:
        said = self.workspace.messages
        no_model = said.no_model and f"There is no model, but the brush (2) works. {said.no_model}"
        texts = said.news, said.failure, no_model, said.finetune
        for control, text in zip(self.labels, texts, strict=True):
            lines = text.splitlines()
            control.setToolTip(as_html("\n".join(lines[:40])))
            if control is self.no_model and BY_HAND in text:  # Its address and path do not fit.
                advice = "To install it by hand, point here, or use More ▸ Check this computer…"
                lines = [text.partition(BY_HAND)[0] + advice]
            if len(lines) > LINES + 1:
                lines[LINES:] = [f"…and {len(lines) - LINES:,} more (point here)"]
            control.setText("\n".join(lines))
            control.setVisible(bool(text))
        self.retry.setVisible(bool(no_model))

    def _show_tasks(self) -> None:
        shown = [task for task in self.workspace.tasks.running.values() if task.shown]
        for task in self._rows.keys() - set(shown):
            self._rows.pop(task).deleteLater()
        for task in shown:
            if task not in self._rows:
                self._rows[task] = TaskRow(task)
                self._layout.addWidget(self._rows[task])


class TaskRow(QWidget):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.label, self.bar = label(f"{task.title}…"), progress_bar()
        tooltip = "Stop this. Nothing that is saved is lost."
        self.cancel = button("Cancel", tooltip, task.cancelled.set)
        stack(left := QWidget(), self.label, self.bar)
        stack(self, row(left, self.cancel, stretch=(1, 0)))
        self._start = (0.0, 0.0, time.monotonic())
        task.progressed.connect(self._show)
        self.destroyed.connect(lambda _=None, slot=self._show: task.progressed.disconnect(slot))

    def _show(self, text: str, done: float, total: float) -> None:
        if total != self._start[0] or done < self._start[1]:
            self._start = (total, done, time.monotonic())
        _, first, since = self._start
        if not total:
            text += f": {done:,.0f}" if done else "…"
        elif done > first and (elapsed := time.monotonic() - since) > 1:
            left = max(total - done, 0) * elapsed / (done - first)
            text += f", {left:.0f} s left" if left < 100 else f", {left / 60:.0f} min left"
        self.label.setText(text)
        self.bar.setRange(0, 1000 if total else 0)
        self.bar.setValue(round(1000 * min(done / (total or 1), 1)))
