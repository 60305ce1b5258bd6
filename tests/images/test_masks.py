import cv2
import numpy as np
import pytest
from PIL import Image

from napari_c2fnet.errors import LabelError
from napari_c2fnet.images.masks import read_mask, read_regions, write_mask

DISC = np.hypot(*np.mgrid[-48:48, -64:64]) < 30
WHITE = DISC * np.uint8(255)


def paletted(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(bytes(colours))
    return image


BINARY = {
    "ones.png": Image.fromarray(DISC.astype(np.uint8)),
    "white.png": Image.fromarray(WHITE),
    "bits.png": Image.fromarray(DISC),
    "rgb.bmp": Image.fromarray(WHITE).convert("RGB"),
    "wide.png": Image.fromarray(DISC * np.uint16(65535)),
    "float.tif": Image.fromarray(DISC.astype(np.float32)),
    "noisy.jpg": Image.fromarray(WHITE).convert("RGB"),
    "soft.png": Image.fromarray(np.maximum(WHITE, cv2.GaussianBlur(WHITE, (5, 5), 0) // 2)),
    "alpha.png": Image.fromarray(np.dstack([0 * WHITE] * 3 + [WHITE])),
    "white-first.png": paletted(~DISC, [255, 255, 255, 0, 0, 0]),
    "on-white.png": Image.fromarray(np.dstack([WHITE | 255, ~WHITE, ~WHITE])),
}


@pytest.mark.parametrize("name", BINARY)
def test_every_binary_convention_reads_as_zeros_and_ones(tmp_path, name):
    BINARY[name].save(tmp_path / name)
    np.testing.assert_array_equal(read_mask(tmp_path / name), DISC)


@pytest.mark.parametrize("scale", [1, 50, 1000])
def test_id_maps_keep_their_ids(tmp_path, objects, scale):
    write_mask(tmp_path / "a.png", objects.astype(int) * scale)
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png"), objects.astype(int) * scale)


def test_a_palette_gives_indices_without_the_outline_of_voc(tmp_path, objects):
    colours = [0, 0, 0] + [c for i in range(1, 255) for c in (i, 9, 0)] + [224, 224, 192]
    outlined = objects.copy()
    outlined[0] = 255
    paletted(outlined, colours).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png"), objects)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_colours_are_told_apart_even_through_jpeg(tmp_path, name):
    rgb = np.zeros((*DISC.shape, 3), np.uint8)
    rgb[:, :61, 0], rgb[:, 61:, 1] = WHITE[:, :61], WHITE[:, 61:]
    Image.fromarray(rgb).save(tmp_path / name)
    ids, colours = read_regions(tmp_path / name)
    assert colours == {0: 0, 1: "#00ff00", 2: "#ff0000"}
    assert np.mean(ids == rgb[..., 1] // 255 + 2 * (rgb[..., 0] // 255)) > 0.99


def test_what_is_no_clear_mask_is_refused_by_name(tmp_path, objects):
    noise = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "photo.png")
    Image.fromarray(DISC.astype(np.uint8)).save(tmp_path / "ones.jpg")
    write_mask(tmp_path / "ignore.png", np.where(objects == 5, 255, objects))
    (tmp_path / "broken.png").write_bytes(b"\x89PNG")
    for name in ("photo.png", "ones.jpg", "ignore.png", "broken.png"):
        with pytest.raises(LabelError, match=name):
            read_mask(tmp_path / name)


def test_a_wholly_transparent_mask_is_empty_unless_its_alpha_is_unused(tmp_path):
    for grey, expected in (WHITE | 255, DISC & False), (WHITE, DISC):
        Image.fromarray(np.dstack([grey] * 3 + [0 * WHITE])).save(tmp_path / "a.png")
        np.testing.assert_array_equal(read_mask(tmp_path / "a.png"), expected)


@pytest.mark.parametrize("name", ["blurred.png", "a.jpg"])
@pytest.mark.parametrize(("dim", "full"), [(100, 255), ((0, 0, 120), (255, 0, 0)), (100, 100)])
def test_a_dim_object_outlasts_jpeg_and_resizing(tmp_path, name, dim, full):
    both = np.hstack([np.multiply.outer(DISC, value) for value in (dim, full)]).astype(np.uint8)
    blurred = cv2.blur(both, (3, 3)) if dim != full and name == "blurred.png" else both
    Image.fromarray(blurred).save(tmp_path / name, quality=95)
    mask = read_mask(tmp_path / name)
    assert np.mean((mask > 0) != np.hstack([DISC, DISC])) < 0.005
    assert len(np.unique(mask)) == 2 + (dim != full)


def test_a_small_object_that_jpeg_has_all_but_lost_is_not_nothing(tmp_path):
    Image.fromarray(np.pad(np.ones((16, 16), np.uint8), 160)).save(tmp_path / "a.jpg", quality=95)
    with pytest.raises(LabelError, match="save the mask as PNG"):
        read_mask(tmp_path / "a.jpg")
