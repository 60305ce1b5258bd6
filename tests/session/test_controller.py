"""The workspace and its controller, on napari's real layers and asyncio's loop, with no window."""

import asyncio
import threading
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from napari.components import ViewerModel

from napari_c2fnet import Box, Click, Project, dice
from napari_c2fnet._qt.canvas.canvas import NapariCanvas
from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.session.editor import Editor
from napari_c2fnet.session.image_list import ImageList
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.session import Session
from napari_c2fnet.session.workspace import Workspace


def wait(workspace, condition=lambda: True):
    """Until the condition holds and nothing is under way."""
    deadline = time.monotonic() + 60
    while workspace.controller.busy or workspace.tasks.running or not condition():
        assert time.monotonic() < deadline, workspace.messages
        workspace.loop.run_until_complete(asyncio.sleep(0.002))


@pytest.fixture
def workspace(samples, segmenter, file_order, monkeypatch):
    monkeypatch.setattr(Model, "load", lambda *_, **__: Model(segmenter))
    monkeypatch.setattr("napari_c2fnet.session.finetuner.SCORING_DELAY_SECONDS", 1e6)
    with closing(asyncio.new_event_loop()) as loop:
        workspace = Workspace(loop, partial(NapariCanvas, ViewerModel(), loop))
        workspace.open(samples)
        wait(workspace, lambda: workspace.controller.editor)
        yield workspace
        workspace.close()


def test_hurried_actions_after_an_accept_reach_no_unseen_image(workspace):
    controller, shown = workspace.controller, workspace.controller.canvas.plane.copy()
    controller.accept()
    controller.mark(Click(5, 5))
    controller.accept_empty()
    controller.accept()
    wait(workspace)
    [label] = workspace.project.labels()
    np.testing.assert_array_equal(workspace.project.read(label), shown)
    assert (label.name, controller.editor.name) == ("01-polyp.jpg", "02-polyp.jpg")
    assert controller.editor.history.untouched


def test_events_come_on_the_loops_thread_and_say_what_changed(workspace):
    heard, threads = [], set()

    def hear(event):
        heard.append((event.signal.name, *event.args))
        threads.add(threading.current_thread())

    workspace.events.connect(hear)
    workspace.controller.accept_empty()
    wait(workspace)
    first, second, (_, status), accepted = heard[:4]
    assert [(name, entry.name, entry.status) for name, entry, _ in (first, second)] == [
        ("entry_changed", "01-polyp.jpg", "empty"),
        ("entry_changed", "02-polyp.jpg", "unseen"),
    ]
    assert (status.render.editor.name, accepted) == ("02-polyp.jpg", ("accepted",))
    assert threads == {threading.current_thread()}


def test_brushwork_is_saved_by_itself_and_undone_in_one_step(workspace):
    controller, project = workspace.controller, workspace.project
    proposal = controller.canvas.plane.copy()
    controller.canvas.mask.paint((20, 20), 1)
    wait(workspace, lambda: project.mask("01-polyp.jpg") is not None)
    assert project.mask("01-polyp.jpg")[20, 20]
    controller.edit(Editor.undo)
    wait(workspace, lambda: project.mask("01-polyp.jpg") is None)
    np.testing.assert_array_equal(controller.canvas.plane, proposal)


def test_a_message_that_is_newer_than_an_accept_outlasts_it(workspace):
    workspace.messages.fail("Old.")
    workspace.controller.accept()
    workspace.messages.news = "New."
    wait(workspace)
    assert (workspace.messages.failure, workspace.messages.news) == ("", "New.")


def test_accepting_ignores_a_hint_and_one_key_takes_it(workspace, segmenter, monkeypatch):
    monkeypatch.setattr("napari_c2fnet.inference.proposing.PRESENT", 1.1)  # It doubts everything.
    controller, project = workspace.controller, workspace.project
    controller.move(lambda session: session.go("09-frog.jpg"))
    wait(workspace)
    assert "a dashed hint" in controller.status.description
    assert len(controller.canvas.lines.data) > 100
    controller.accept()
    wait(workspace)
    label = project.label("09-frog.jpg")
    assert (label.state, label.details.weights) == ("empty", segmenter.fingerprint)

    controller.move(lambda session: session.go("07-moth.jpg"))
    wait(workspace)
    controller.edit(Editor.take_hint)
    wait(workspace)
    hint = segmenter.look(controller.editor.image).hint()
    assert hint.sum() > 10_000
    np.testing.assert_array_equal(controller.canvas.plane > 0, hint)
    assert not len(controller.status.render.hint_edges)
    controller.save()
    controller.edit(Editor.undo)
    wait(workspace)
    assert not controller.canvas.plane.any()
    assert len(controller.status.render.hint_edges)


def test_a_search_adds_what_is_on_screen_but_never_to_another_image(workspace):
    controller, proposal = workspace.controller, workspace.controller.canvas.plane > 0
    seen = Box.around(proposal).grown(0.3, 0, proposal.shape)
    controller.edit(Editor.clear)
    controller.search(seen)
    wait(workspace)
    assert dice(controller.canvas.plane > 0, proposal) > 0.85
    controller.search(seen)
    controller.move(Session.skip)
    wait(workspace)
    assert controller.editor.history.untouched


def test_a_fine_tune_waits_for_the_label_that_was_just_accepted(workspace, monkeypatch):
    def count(path, **options):
        raise C2FNetError(f"{len(workspace.project.labels())} label")

    monkeypatch.setattr("napari_c2fnet.finetuning.jobs.finetune", count)
    workspace.controller.canvas.plane[20, 20] = 1
    workspace.controller.run(lambda: time.sleep(0.3))  # A slow disk.
    workspace.controller.accept()
    workspace.finetuner.start()
    wait(workspace, lambda: workspace.messages.failure)
    assert workspace.messages.failure == "1 label"


def test_a_model_from_an_earlier_release_is_offered_a_new_start(workspace, earlier_weights):
    workspace.project.models.adopt(earlier_weights)
    workspace.load_model()
    wait(workspace, lambda: "Fine-tune afresh" in workspace.messages.finetune)
    workspace.project.models.use(0)
    workspace.load_model()
    wait(workspace, lambda: not workspace.messages.finetune)


def test_closing_saves_brushwork_that_nothing_has_collected_yet(workspace):
    path = workspace.project.path
    workspace.controller.canvas.plane[20, 20] = 1
    assert workspace.close() == ""
    with Project.open(path) as project:
        assert project.mask("01-polyp.jpg")[20, 20]


def test_the_list_follows_the_work_and_a_search_steers_the_keys(workspace):
    images = ImageList(workspace)
    images.search = "POLYPS"
    images.reload()
    workspace.controller.move(Session.skip)  # While the list is being read.
    wait(workspace)
    assert (images.listing.names, images.listing.states["01-polyp.jpg"]) == (
        ["05-two-polyps.jpg"],
        "skipped",
    )
    for _ in range(2):
        workspace.controller.accept()
        wait(workspace)
    assert images.listing.states["05-two-polyps.jpg"] == "accepted"
    assert images.listing.labelled == 2
    assert "last in the list" in workspace.messages.news


def test_a_stopped_task_delivers_nothing_and_a_failed_one_says_why(workspace):
    heard = []
    workspace.tasks.start("Counting", lambda progress: 3, heard.append)
    for thread in workspace.tasks.stop():
        thread.join()
    workspace.tasks.start(
        "Opening", lambda _: Project.open(workspace.project.path / "x"), heard.append
    )
    wait(workspace)
    assert heard == []
    assert workspace.messages.failure.endswith("x: not a project")
