import gc
import weakref

from qtpy.QtWidgets import QApplication

from napari_c2fnet._qt.tasks import Tasks


def test_a_stopped_task_outlives_its_last_signals(qapp):
    """Qt would otherwise call a slot that the garbage collector has emptied, and crash."""
    tasks, heard = Tasks(), []
    task = weakref.ref(tasks.start("Counting", lambda progress: 3, heard.append))
    for thread in tasks.stop():
        thread.join()
    gc.collect()
    assert task() is not None
    QApplication.processEvents()
    gc.collect()
    assert task() is None
    assert heard == []
