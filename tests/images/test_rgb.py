import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from napari_c2fnet.errors import ImageError
from napari_c2fnet.images.rgb import to_rgb

pytestmark = pytest.mark.filterwarnings("error")

PICTURE = np.random.default_rng(0).integers(0, 231, (24, 32, 3), np.uint8)
WIDE = PICTURE.astype(np.uint16)
FORMS = {
    "bytes in 16 bits": WIDE,
    "10 bits": WIDE << 2,
    "12 bits shifted": WIDE << 4,
    "12 bits scaled": (PICTURE / 255 * 4095).round().astype(np.uint16),
    "16 bits shifted": WIDE << 8,
    "16 bits scaled": WIDE * 257,
    "big-endian": (WIDE << 8).astype(">u2"),
    "int64": PICTURE.astype(np.int64),
    "float to 1": PICTURE / 255,
    "float16 to 1": (PICTURE / 255).astype(np.float16),
    "float to 255": PICTURE.astype(np.float32),
    "float to 65535": PICTURE * 257.0,
    "alpha": np.dstack([PICTURE, np.zeros((24, 32), np.uint8)]),
    "12 bits with a 16-bit alpha": np.dstack([WIDE << 4, np.full((24, 32), 65535, np.uint16)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_one_picture_is_the_same_at_any_depth(form):
    before = FORMS[form].copy()
    assert np.array_equal(to_rgb(FORMS[form]), PICTURE)
    assert np.array_equal(FORMS[form], before)


def test_grey_fills_all_three_channels():
    grey = PICTURE[..., 0]
    for form in grey, grey[..., None], PICTURE[..., :2]:
        assert np.array_equal(to_rgb(form), np.dstack([grey] * 3))


@pytest.mark.parametrize("white", [1, 255])
def test_nan_infinity_and_overshoot_leave_the_other_pixels_alone(white):
    image = PICTURE / 255 * white
    image[0, :5] = np.array([np.nan, np.inf, -np.inf, 1.1 * white, -0.1 * white])[:, None]
    rgb = to_rgb(image)
    assert rgb[0, :5, 0].tolist() == [0, 255, 0, 255, 0]
    assert np.array_equal(rgb[1:], PICTURE[1:])


@pytest.mark.parametrize(
    "values", [[-1000, -600, 1000], [-1.0, -0.6, 1.0], [0, 2e-6, 1e-5], [0, 2 * 10**8, 10**9]]
)
def test_measurements_in_other_units_are_stretched(values):
    assert to_rgb(np.array([values]))[0, :, 0].tolist() == [0, 51, 255]


@given(
    arrays.arrays(
        st.sampled_from(["?", "u1", "i1", "u2", "i2", "i4", "u8", "f2", "f4", "f8"]),
        st.tuples(st.integers(1, 4), st.integers(1, 4), st.integers(1, 4)),
    )
)
def test_any_numbers_give_bytes_without_a_warning(image):
    rgb = to_rgb(image)
    assert (rgb.shape, rgb.dtype, rgb.flags.c_contiguous) == ((*image.shape[:2], 3), np.uint8, True)


@pytest.mark.parametrize(
    "array", [np.ones(5), np.ones((3, 9, 9)), np.ones((0, 4)), np.ones((4, 4), complex)]
)
def test_what_is_not_a_picture_is_refused(array):
    with pytest.raises(ImageError, match="is not a"):
        to_rgb(array)
