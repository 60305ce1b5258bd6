"""An object that is too small to be seen in a look at the whole picture."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_c2fnet import Box, C2FNetError, Click, dice, predict, read_image, read_mask
from napari_c2fnet.files import bundled
from napari_c2fnet.inference.tiles import windows
from napari_c2fnet.objects import separate


def scene(shape, top, left):
    """A frog of about 100 pixels on a plain ground, its mask, and a window around it."""
    folder = bundled("sample_data")
    frog, truth = read_image(folder / "images/09-frog.jpg"), read_mask(folder / "masks/09-frog.png")
    frog, truth = (cv2.resize(x, (256, 192), interpolation=cv2.INTER_AREA) for x in (frog, truth))
    image, mask = np.full((*shape, 3), frog.mean((0, 1)), np.uint8), np.zeros(shape, bool)
    place = Box(top, left, top + 192, left + 256)
    image[place.slices], mask[place.slices] = frog, truth > 0
    return image, mask, place.grown(0.1, 0, shape)


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(128, 1500))
def test_tiles_cover_the_picture_and_overlap(rows, columns, tile):
    tiles = windows((rows, columns), tile)
    assert {box.shape for box in tiles} == {(min(tile, rows), min(tile, columns))}
    for starts, length in (({t.top for t in tiles}, rows), ({t.left for t in tiles}, columns)):
        assert (min(starts), max(starts)) == (0, max(length - tile, 0))
        assert all(np.diff(sorted(starts)) <= tile * 2 / 3 + 1)


def test_an_object_across_the_edge_of_a_tile_is_found_in_one_piece(tmp_path):
    image, truth, _ = scene((320, 1100), 60, 190)
    assert truth[:, windows(truth.shape, 320)[0].right].any()
    cv2.imwrite(tmp_path / "wide.png", image[..., ::-1])
    predict(tmp_path / "wide.png", tmp_path / "out")
    assert predict(tmp_path / "wide.png", tmp_path / "out", tile=320).written == 1
    found = read_mask(tmp_path / "out/wide.png") > 0
    assert dice(found, truth) > 0.8
    assert len({*separate(found)[truth]} - {0}) == 1
    with pytest.raises(C2FNetError, match="128 pixels"):
        predict(tmp_path / "wide.png", tmp_path / "out", tile=16)
    assert (tmp_path / "out/wide.png").is_file()


def test_a_search_and_a_click_work_within_what_is_on_screen(segmenter):
    image, truth, seen = scene((3000, 4000), 2000, 700)
    view, nothing = segmenter.look(image), np.zeros_like(truth)
    assert dice(view.search(seen), truth) > 0.85
    for mask in view.answers(nothing, [Click(*np.argwhere(truth).mean(0).astype(int))], seen):
        assert dice(mask, truth) > 0.8
