"""A session against a plain model of what should be on screen and in the store."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from PIL import Image

from napari_c2fnet import Click, Project, Segmenter, State
from napari_c2fnet.errors import LabelError, ModelError
from napari_c2fnet.files import bundled
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.object_edits import deleted, grown, split
from napari_c2fnet.session.render_state import outline
from napari_c2fnet.session.session import Session

pytestmark = pytest.mark.usefixtures("file_order")
SHAPE = (48, 64)
pixels = st.tuples(st.integers(0, SHAPE[0] - 1), st.integers(0, SHAPE[1] - 1))
id_maps = arrays(
    np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9)), elements=st.integers(0, 3)
)


class RememberingSegmenter(Segmenter):
    """The real model, spared from looking at the same three images hundreds of times."""

    def __init__(self):
        super().__init__(device="cpu")
        self.views = {}

    def look(self, image):
        if image.tobytes() not in self.views:
            self.views[image.tobytes()] = super().look(image)
        return self.views[image.tobytes()]


@pytest.fixture(scope="module")
def model():
    return Model(RememberingSegmenter())


def small_project(folder):
    (folder / "images").mkdir()
    for path in sorted((bundled("sample_data") / "images").iterdir())[:3]:
        Image.open(path).resize(SHAPE[::-1]).save(folder / "images" / f"{path.stem}.png")
    project = Project.open(folder / "study.c2fnet", create=True)
    project.add(folder / "images")
    return project


def opened(project, model):
    session = Session(project)
    session.use(model)
    session.resume()
    return session


def test_any_sequence_of_actions_stores_what_was_on_screen(model):
    class Annotator(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.scratch = tempfile.TemporaryDirectory()
            self.session = opened(small_project(Path(self.scratch.name)), model)
            self.labels, self.stacks, self.redos = {}, {}, {}

        def teardown(self):
            self.session.close()
            self.session.project.close()
            self.scratch.cleanup()

        @property
        def name(self):
            return self.session.editor.name

        @property
        def screen(self):
            return self.session.editor.step.objects.array() > 0

        @property
        def stack(self):
            """(mask, brushed) for each step of the image on screen; first the proposal."""
            proposal = model.segmenter.look(self.session.editor.image).propose()
            return self.stacks.setdefault(self.name, [(proposal, np.zeros(SHAPE, bool))])

        def push(self, mask, brushed):
            self.stack.append((mask, brushed))
            self.redos[self.name] = []

        @rule(at=pixels, positive=st.booleans())
        def click(self, at, positive):
            mask, brushed = self.stack[-1]
            if brushed[at] and mask[at] != positive:
                with pytest.raises(LabelError):
                    self.session.editor.mark(Click(*at, positive))
                return
            before = self.session.editor.step
            self.session.editor.mark(Click(*at, positive))
            if self.session.editor.step is before:  # It has selected another object.
                assert positive == mask[at] == 1
                return
            self.session.editor.refine()
            assert self.screen[at] == positive
            assert (self.screen == mask)[brushed].all()
            self.push(self.screen, brushed)

        @rule(at=pixels, value=st.integers(0, 1))
        def paint(self, at, value):
            mask, brushed = (x.copy() for x in self.stack[-1])
            dab = np.zeros(SHAPE, bool)
            dab[at[0] : at[0] + 9, at[1] : at[1] + 9] = True
            mask[dab], brushed[dab] = value, True
            self.session.editor.paint(np.nonzero(dab), np.full(dab.sum(), value, np.uint8))
            self.push(mask, brushed)

        @rule(edit=st.sampled_from([deleted, split, grown]))
        def change(self, edit):
            with suppress(LabelError):
                self.session.editor.change(edit)
                self.push(self.screen, self.session.editor.step.brushed.array())

        @rule()
        def undo(self):
            if len(self.stack) > 1:
                self.redos[self.name].append(self.stack.pop())
            self.session.editor.undo()

        @rule()
        def redo(self):
            if self.redos.get(self.name):
                self.stack.append(self.redos[self.name].pop())
            self.session.editor.redo()

        @rule()
        def accept(self):
            self.labels[self.name] = self.stack[-1][0]
            self.session.accept()

        @rule(action=st.sampled_from([Session.back, Session.forward, Session.skip, Session.save]))
        def move(self, action):
            action(self.session)

        @rule()
        def reopen(self):
            name, path = self.name, self.session.project.path
            self.session.close()
            self.session.project.close()
            self.session = opened(Project.open(path), model)
            self.stacks = {name: stack[-1:] for name, stack in self.stacks.items()}
            self.redos = {}
            assert self.name == name

        @invariant()
        def screen_and_store_are_as_expected(self):
            project = self.session.project
            np.testing.assert_array_equal(self.screen, self.stack[-1][0])
            assert {label.name for label in project.labels()} == self.labels.keys()
            for name, mask in self.labels.items():
                np.testing.assert_array_equal(project.read(project.label(name)) > 0, mask)
                assert project.entry(name).state is (State.ACCEPTED if mask.any() else State.EMPTY)

    run_state_machine_as_test(Annotator, settings=settings(max_examples=20, stateful_step_count=30))


def test_an_edit_that_is_undone_leaves_a_label_unedited(tmp_path, model):
    with small_project(tmp_path) as project:
        session = opened(project, model)
        name = session.editor.name
        session.accept()
        session.back()
        session.editor.mark(Click(2, 2))
        session.save()
        assert project.entry(name).edited
        session.editor.undo()
        session.close()
        assert not project.entry(name).edited
        assert len(project.revisions(name)) == 1


def test_a_proposal_that_comes_late_leaves_a_persons_pixels_alone(tmp_path, model):
    with small_project(tmp_path) as project:
        session = Session(project)
        session.resume()
        session.editor.paint((np.array([3]), np.array([4])), np.array([1], np.uint8))
        session.use(model)
        assert np.argwhere(session.editor.step.objects.array()).tolist() == [[3, 4]]
        session.close()


def test_a_blank_that_was_on_screen_before_the_proposal_is_not_accepted(tmp_path, model):
    with small_project(tmp_path) as project:
        session = Session(project)
        session.resume()
        blank = session.editor.step
        session.use(model)
        with pytest.raises(ModelError, match="no proposal yet"):
            session.accept(blank)
        assert not project.labels()
        session.close()


def test_a_slip_onto_nothing_here_leaves_the_work_in_the_history(tmp_path, model):
    with small_project(tmp_path) as project:
        session = opened(project, model)
        editor = session.editor
        editor.paint((np.array([3]), np.array([4])), np.array([1], np.uint8))
        drawn = editor.step.objects.array()
        session.accept_empty()
        session.close()
        draft, label = project.revisions(editor.name)
        assert label.state is State.EMPTY
        np.testing.assert_array_equal(project.read(draft), drawn)


def test_a_sharper_answer_that_comes_after_accepting_is_no_edit(samples, tmp_path, model):
    with Project.open(tmp_path / "study.c2fnet", create=True) as project:
        project.add(samples)
        session = opened(project, model)
        editor = session.editor
        editor.mark(Click(300, 150))
        session.accept()
        editor.refine()
        session.back()
        session.close()
        assert not project.entry(editor.name).edited


def test_images_that_were_out_of_reach_get_their_turn_at_the_end(tmp_path, model):
    with small_project(tmp_path) as project:
        second = project.file(project.entries()[1].name)
        away = second.rename(tmp_path / "away")
        session = opened(project, model)
        session.accept()
        away.rename(second)
        session.accept()
        assert session.editor.name == second.name
        session.close()


def test_a_missing_image_is_named_and_passed_over(tmp_path, model):
    with small_project(tmp_path) as project:
        first, second, third = (entry.name for entry in project.entries())
        (tmp_path / "images" / second).unlink()
        session = opened(project, model)
        session.accept()
        assert session.editor.name == third
        assert [second in problem for problem in session.problems] == [True]
        assert [label.name for label in project.labels()] == [first]
        session.close()


def test_a_label_from_another_window_is_what_a_return_shows(tmp_path, model):
    with small_project(tmp_path) as project, Project.open(project.path) as other:
        session = opened(project, model)
        name = session.editor.name
        session.accept()
        other.accept(name, np.eye(*SHAPE, dtype=bool))
        session.back()
        np.testing.assert_array_equal(session.editor.step.objects.array(), np.eye(*SHAPE))
        session.close()


@pytest.mark.window
def test_a_killed_window_comes_back_with_its_edit(samples, tmp_path):
    script = f"""
import os, signal, sys
from pathlib import Path
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
import numpy as np
from window import Window
window = Window()
window.open(Path({str(samples)!r}))
assert "torch" not in sys.modules or window.workspace.model.segmenter.device != "cpu"
window.press("A")
window.click(300, 150)
np.save({str(tmp_path / "seen.npy")!r}, window.mask)
print(window.name, flush=True)
window.pause(1)
os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    with Project.open(tmp_path / "images.c2fnet") as project:
        session = Session(project)
        session.resume()
        assert session.editor.name == result.stdout.strip(), result.stderr
        np.testing.assert_array_equal(
            session.editor.step.objects.array(), np.load(tmp_path / "seen.npy")
        )
        session.close()


@given(id_maps)
def test_runs_give_their_array_back(ids):
    np.testing.assert_array_equal(RunLengths.of(ids).array(), ids, strict=True)


@given(id_maps)
def test_the_outline_runs_exactly_between_pixels_that_differ(ids):
    edges, _ = outline(ids)
    padded = np.pad(ids, 1)
    middles = {(r - 0.5, c - 1.0) for r, c in np.argwhere(padded[1:] != padded[:-1])}
    middles |= {(r - 1.0, c - 0.5) for r, c in np.argwhere(padded[:, 1:] != padded[:, :-1])}
    lengths = np.abs(edges[:, 1] - edges[:, 0]).sum(1).astype(int)
    cracks = [
        tuple(start + (end - start) / length * (at + 0.5))
        for (start, end), length in zip(edges, lengths, strict=True)
        for at in range(length)
    ]
    assert sorted(cracks) == sorted(middles)
