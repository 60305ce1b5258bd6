"""Which image comes next, in a real window."""

from napari_c2fnet import Queue


def test_images_come_shuffled_until_another_order_is_chosen(window, samples):
    window.open(samples)
    window.wait(lambda: "Adding images" not in window.workspace.tasks.running)
    project, order, seen = window.workspace.project, window.panel.images.order, []
    listed = [entry.name for entry in project.entries()]
    assert order.currentText() == "Shuffled"
    for _ in range(5):
        seen.append(window.name)
        window.press("A")
    assert len(set(seen)) == 5
    assert seen != sorted(seen)

    order.setCurrentText("File order")
    order.textActivated.emit("File order")
    window.settle()
    here = listed.index(window.name)
    window.press("A")
    assert window.name == next(n for n in listed[here + 1 :] + listed if n not in seen)
    assert Queue(project).order == "files"
