"""Controls as the panel wants them: each has a tooltip, and none takes the keys from the canvas."""

import html
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from psygnal import SignalInstance
from qtpy.QtCore import QAbstractItemModel, Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLineEdit,
    QMenu,
    QMessageBox,
    QProgressBar,
    QPushButton,
    QTableView,
    QVBoxLayout,
    QWidget,
)
from superqt import QElidingLabel

Action = tuple[str, str, Callable[[], object]]
"""Its text, its tooltip, and what it does."""


def listen(widget: QWidget, update: Callable[[], object], *signals: SignalInstance) -> None:
    """Calls `update` now, and after each of the signals for as long as the widget exists."""

    def slot(*_: object) -> None:
        update()

    for signal in signals:
        signal.connect(slot)
        widget.destroyed.connect(lambda _=None, signal=signal: signal.disconnect(slot))
    update()


def button(text: str, tooltip: str, action: Callable[[], object] | None = None) -> QPushButton:
    control = QPushButton(text)
    control.setToolTip(tooltip)
    control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    if action:
        control.clicked.connect(lambda: action())
    return control


def menu_button(text: str, tooltip: str, actions: Iterable[Action | None]) -> QPushButton:
    """`None` draws a line between actions."""
    control = button(text, tooltip)
    menu = QMenu(control)
    menu.setToolTipsVisible(True)
    for action in actions:
        if action is None:
            menu.addSeparator()
        else:
            item = menu.addAction(action[0])
            item.setToolTip(action[1])
            item.triggered.connect(lambda _=False, run=action[2]: run())
    control.setMenu(menu)
    return control


class Choice(QComboBox):
    def offer(self, options: Iterable[str]) -> None:
        """Each once. A list that is the same already is left alone, as it may be open."""
        wanted = list(dict.fromkeys(options))
        if wanted != [self.itemText(i) for i in range(self.count())]:
            self.clear()
            self.addItems(wanted)

    def wheelEvent(self, event: Any) -> None:
        event.ignore()  # Scrolling past it must not change it.


def choice(options: Iterable[str], tooltip: str, chosen: Callable[[str], object]) -> Choice:
    control = Choice()
    control.addItems(list(options))
    control.setToolTip(tooltip)
    control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    control.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    control.setMinimumContentsLength(6)
    control.textActivated.connect(chosen)
    return control


def line_edit(placeholder: str, tooltip: str) -> QLineEdit:
    """It takes the keys only when it is clicked, and Enter gives them back."""
    control = QLineEdit(placeholderText=placeholder, toolTip=tooltip)
    control.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
    control.returnPressed.connect(control.clearFocus)
    return control


def table_view(rows: QAbstractItemModel, tooltip: str) -> QTableView:
    """A plain list of rows, whose first column takes the room that is left."""
    table = QTableView(toolTip=tooltip, showGrid=False, wordWrap=False, minimumHeight=46)
    table.setModel(rows)
    table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    table.setEditTriggers(QTableView.EditTrigger.NoEditTriggers)
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
    table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    table.horizontalHeader().hide()
    table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(20)
    return table


def label(text: str = "", *, wrap: bool = False) -> Any:
    """Plain text, whatever a file is called. It is cut short unless it may wrap."""
    control = QLabel(text) if wrap else QElidingLabel(text)
    control.setTextFormat(Qt.TextFormat.PlainText)
    control.setWordWrap(wrap)
    control.setMinimumWidth(1)
    return control


def confirmed(parent: QWidget, title: str, question: str) -> bool:
    """Enter and Escape both answer no."""
    yes, no = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No
    return QMessageBox.question(parent, title, as_html(question), yes | no, no) == yes


def as_html(text: str) -> str:
    return f"<qt>{html.escape(text)}</qt>".replace("\n", "<br>")


def pixmap(rgb: np.ndarray) -> QPixmap:
    rows, columns, _ = rgb.shape
    pixels = rgb.tobytes()
    return QPixmap.fromImage(
        QImage(pixels, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
    )


def row(*controls: QWidget, stretch: Iterable[int] = ()) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for control in controls:
        layout.addWidget(control)
    for index, share in enumerate(stretch):
        layout.setStretch(index, share)
    return holder


def stack(parent: QWidget, *parts: QWidget) -> QVBoxLayout:
    """Lays out `parts` in `parent`, from top to bottom."""
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part)
    return layout


def rule() -> QFrame:
    line = QFrame()
    line.setFixedHeight(1)
    line.setStyleSheet("background: rgba(128, 128, 128, 90)")
    return line


def progress_bar() -> QProgressBar:
    bar = QProgressBar(textVisible=False, maximum=0)
    bar.setFixedHeight(6)
    return bar
