import shutil

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from studies import link

from napari_c2fnet import C2FNetError, Project, read_image
from napari_c2fnet.batch import executors
from napari_c2fnet.batch.predict import predict
from napari_c2fnet.batch.streaming import stream
from napari_c2fnet.cli import main
from napari_c2fnet.errors import CancelledError
from napari_c2fnet.images.prediction_stamp import Stamp, digest, read_stamp, stamped
from napari_c2fnet.weights.header import SHIPPED


@pytest.fixture
def images(samples, segmenter, monkeypatch):
    """Two images, and a model that is loaded once."""
    monkeypatch.setattr(executors, "Segmenter", lambda *args, **options: segmenter)
    for path in sorted(samples.iterdir())[2:]:
        path.unlink()
    (samples / "01-polyp.jpg").rename(samples / "a.jpg")
    (samples / "02-polyp.jpg").rename(samples / "b.jpg")
    return samples


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_each_frame_gets_its_proposal_and_a_bad_file_is_named(images, segmenter, tmp_path, capsys):
    image, out = read_image(images / "a.jpg"), tmp_path / "out"
    (images / "b.jpg").write_text("not an image")
    tifffile.imwrite(images / "pages.tif", np.stack([image, image]), photometric="rgb")
    with pytest.raises(SystemExit) as ended:
        main(["predict", str(images), "--out", str(out)])
    assert ended.value.code == 1
    assert "b.jpg" in capsys.readouterr().err
    assert sorted(contents(out)) == ["a.png", "pages_000000.png", "pages_000001.png"]
    proposal = segmenter.look(image).propose()
    assert proposal.any()
    for path in out.iterdir():
        assert np.array_equal(Image.open(path), proposal * 255)


def test_only_changed_images_are_done_again_even_in_their_own_folder(images):
    assert predict(images, images).written == 2
    shutil.copyfile(images / "a.jpg", images / "b.jpg")
    again = predict(images, images)
    assert (again.written, again.kept, again.problems) == (1, 1, [])
    assert sorted(contents(images)) == ["a.jpg", "a.png", "b.jpg", "b.png"]
    assert np.array_equal(Image.open(images / "a.png"), Image.open(images / "b.png"))


@pytest.mark.parametrize("change", ["settings", "model"])
def test_an_interruption_leaves_no_mask_of_another_recipe(images, tmp_path, change):
    out, options = tmp_path / "out", {"probabilities": True}
    if change == "model":
        other = tmp_path / "other.safetensors"
        other.write_bytes(SHIPPED.read_bytes()[:-1] + b"\1")
        options = {"model": other}
    predict(images / "a.jpg", out)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executors.LocalExecutor, "map", cancel)
        with pytest.raises(CancelledError):
            predict(images / "a.jpg", out, **options)
    assert not contents(out)


def cancel(*arguments):
    raise CancelledError


def test_probabilities_are_shades_that_agree_with_the_mask(images, tmp_path):
    predict(images / "a.jpg", tmp_path / "out")
    mask = np.array(Image.open(tmp_path / "out/a.png"))
    predict(images / "a.jpg", tmp_path / "out", probabilities=True)
    shades = np.array(Image.open(tmp_path / "out/a.png"))
    assert np.unique(shades).size > 20
    assert np.array_equal(shades > 127, mask > 0)


def test_a_folder_of_true_masks_is_left_alone_unless_asked(images, tmp_path):
    truth = tmp_path / "truth"
    shutil.copyfile(truth / "01-polyp.png", truth / "b.png")
    before = contents(truth)
    with pytest.raises(C2FNetError, match=r"b\.png.*--overwrite"):
        predict(images, truth)
    assert contents(truth) == before
    assert predict(images, truth, overwrite=True).written == 2


@pytest.mark.parametrize("out", ["itself", "link"])
def test_an_input_is_never_overwritten(images, tmp_path, out):
    Image.open(images / "a.jpg").save(images / "c.png")
    if out == "link":
        link(tmp_path / "link", images)
    before = contents(images)
    with pytest.raises(C2FNetError, match="one of the images"):
        predict(images, tmp_path / "link" if out == "link" else images, overwrite=True)
    assert contents(images) == before


def test_an_edited_mask_and_another_images_mask_are_kept(images, tmp_path):
    out = tmp_path / "out"
    predict(images, out)
    Image.open(out / "a.png").rotate(180).save(out / "a.png")
    before = contents(out)
    [problem] = predict(images, out).problems
    assert "a.png" in problem
    shutil.copyfile(images / "a.jpg", tmp_path / "b.jpg")
    with pytest.raises(C2FNetError, match="another image"):
        predict(tmp_path / "b.jpg", out)
    assert contents(out) == before


def test_a_namesake_of_the_same_size_and_time_does_not_get_the_mask(images, tmp_path):
    predict(images / "a.jpg", tmp_path / "out")
    with pytest.raises(C2FNetError, match="another image"):
        predict(shutil.copy2(images / "a.jpg", tmp_path), tmp_path / "out")


def test_predictions_among_the_images_are_not_added_as_images(images, tmp_path):
    predict(images, images / "found")
    with Project.open(tmp_path / "p", create=True) as project:
        assert project.add(images).new == 2


def test_a_project_stands_for_its_model(images, tmp_path):
    Project.open(tmp_path / "p", create=True).close()
    predict(images / "a.jpg", tmp_path / "out")
    assert predict(images / "a.jpg", tmp_path / "out", model=tmp_path / "p").kept == 1


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2)), st.integers(0))
def test_a_signed_file_is_a_plain_png_and_any_change_shows(tmp_path, levels, place):
    path, signature = tmp_path / "a.png", Stamp(digest(1), digest(2))
    path.write_bytes(png := stamped(cv2.imencode(".png", levels)[1].tobytes(), signature))
    Image.open(path).verify()
    assert np.array_equal(Image.open(path), levels)
    assert read_stamp(path) == signature
    changed = bytearray(png)
    changed[place % (len(png) - 12)] ^= 1
    path.write_bytes(changed)
    assert read_stamp(path) is None


def test_batches_fill_up_keep_their_order_and_read_only_a_little_ahead():
    class Batching:
        engine = type("Engine", (), {"batch": 4})

        def look_at_all(self, images, tile):
            sizes.append(len(images))
            return [int(image[0]) for image in images]

    def load(number):
        loaded.append(number)
        if number == 7:
            raise C2FNetError("unreadable")
        return np.array([number])

    sizes, loaded, seen = [], [], []
    for number, result in stream(Batching(), range(99), load, lambda _, x: x, lambda _: True):
        assert isinstance(result, C2FNetError) if number == 7 else result == number
        assert len(loaded) <= number + 16
        seen.append(number)
    assert seen == loaded == list(range(99))
    assert max(sizes) == np.median(sizes) == 4


def test_a_project_stands_for_its_images(images, tmp_path):
    with Project.open(tmp_path / "study.c2fnet", create=True) as project:
        project.add(images)
    predict(images, tmp_path / "folder")
    predict(project.path, tmp_path / "project")
    ours, theirs = (
        {path.name: read_image(path) for path in (tmp_path / name).glob("*.png")}
        for name in ("project", "folder")
    )
    assert ours
    np.testing.assert_equal(ours, theirs)
