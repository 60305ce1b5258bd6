"""The panel on a computer where something is missing."""

import shutil
import threading

from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from window import LEFT

from napari_c2fnet._qt.dialogs.doctor import ReportWindow
from napari_c2fnet._qt.panel.status_area import TaskRow
from napari_c2fnet.inference.engines.onnx_engine import compiled_folder
from napari_c2fnet.notices import log
from napari_c2fnet.weights.backbones import backbone_file
from napari_c2fnet.weights.header import BACKBONES, SHIPPED


def test_without_a_network_the_brush_works_and_the_advice_stays(window, samples, start_hub):
    start_hub(b"").close()
    window.workspace.open(samples)
    window.wait(lambda: "Check the network" in window.message and window.controller.editor)
    window.settle()
    name = window.name
    window.press("A")
    assert window.workspace.project.labels() == []
    window.press("2")
    window.drag((60, 200), (60, 260))
    window.press("A")
    assert window.workspace.project.mask(name)[60, 230]
    assert "save it here as" in window.panel.status.no_model.toolTip()


def test_the_download_shows_progress_and_goes_on_after_cancel(
    window, samples, start_hub, segmenter
):
    compiled = compiled_folder(SHIPPED, 24)
    hub = start_hub(backbone_file(BACKBONES[0]).read_bytes())
    shutil.copytree(compiled, compiled_folder(SHIPPED, 24))  # Compiling has tests of its own.
    hub.stalls_at = hub.pin.size // 2
    window.workspace.open(samples)

    def half_done():
        return [row for row in window.panel.findChildren(TaskRow) if row.bar.value() == 500]

    window.wait(half_done)
    assert half_done()[0].label.text().startswith("Downloading the encoder")
    QTest.mouseClick(half_done()[0].cancel, LEFT)
    window.wait(window.panel.status.retry.isVisible)
    hub.stalls_at = None
    QTest.mouseClick(window.panel.status.retry, LEFT)
    window.wait(lambda: window.mask.any() or window.controller.editor.prediction)
    assert hub.starts[1] > 0.49 * hub.pin.size
    assert "no model" not in window.message


def test_a_notice_from_any_thread_reaches_the_panel(window):
    threading.Thread(target=log.warning, args=["The GPU cannot be used."]).start()
    window.wait(lambda: window.panel.status.failure.text(), seconds=10)
    assert window.panel.status.failure.text() == "The GPU cannot be used."


def test_the_report_on_the_computer_is_copied_with_one_click(window, segmenter):
    [item] = [x for x in window.panel.open_bar.more.menu().actions() if "computer" in x.text()]
    item.trigger()
    window.wait(lambda: window.panel.findChild(ReportWindow))
    QTest.mouseClick(window.panel.findChild(ReportWindow).copy, LEFT)
    assert "Self-check: passed" in QApplication.clipboard().text()
