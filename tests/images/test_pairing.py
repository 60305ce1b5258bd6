import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_c2fnet.errors import LabelError
from napari_c2fnet.files import fold_name
from napari_c2fnet.images.pairing import labelled_images, pair
from napari_c2fnet.images.stems import unique_stems


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("a.jpg", "A.PNG"),
        ("a.jpg", "a_mask.png"),
        ("a.jpg", "a.jpg.png"),
        ("12.tiff", "p12.tiff"),
        ("Original/1.tif", "Ground Truth/1.tif"),
        ("train_images/case1/1.jpg", "train_gt/case1/1.png"),
        ("clip.mp4#120", "clip_000120.png"),
        ("é.jpg", "e\u0301.png"),
    ],
)
def test_published_namings_pair(image, label):
    assert pair([image, "other.jpg"], [label, "stray.png"]).pairs == {image: label}


def test_folders_that_disagree_never_pair_by_elimination():
    pairing = pair(["case1/1.jpg", "case2/1.jpg"], ["case1/1.png", "case3/1.png"])
    assert pairing.pairs == {"case1/1.jpg": "case1/1.png"}
    assert (pairing.unpaired_images, pairing.unpaired_labels) == (["case2/1.jpg"], ["case3/1.png"])


def test_a_pairing_that_could_go_two_ways_is_not_made():
    pairing = pair(["a.jpg", "a.png", "b.jpg"], ["a.png", "x/b.png", "y/b.png"])
    assert not pairing.pairs
    assert pairing.ambiguous == {"a.png": ["a.jpg", "a.png"]}
    assert pairing.contested == {"b.jpg": ["x/b.png", "y/b.png"]}


def test_stems_say_only_as_much_as_they_must():
    stems = unique_stems(["x/b.jpg", "x/a.jpg", "y/a.jpg", "y/a.png", "clip.mp4#7", "con.png"])
    assert list(stems.values()) == ["b", "x_a", "y_a_jpg", "y_a_png", "clip_000007", "con_"]


NAMES = st.lists(st.from_regex(r"([aAb]/){0,2}[aAb_]{1,3}\.(jpg|png)", fullmatch=True), unique=True)


@given(NAMES)
def test_stems_never_collide_and_never_pair_with_another_image(names):
    stems = unique_stems(names)
    assert len({fold_name(stem) for stem in stems.values()}) == len(names)
    pairs = pair(names, [f"masks/{stem}.png" for stem in stems.values()]).pairs
    assert all(label == f"masks/{stems[name]}.png" for name, label in pairs.items())


def test_a_data_set_is_found_among_its_outlines_and_litter(tmp_path):
    with pytest.raises(LabelError, match="no images with masks"):
        labelled_images(tmp_path)
    for name in ("Imgs/a.jpg", "GT/a.png", "GT/._a.png", "Edge/a.png", "Instance/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert labelled_images(tmp_path) == [(tmp_path / "Imgs/a.jpg", tmp_path / "GT/a.png")]
