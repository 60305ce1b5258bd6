import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation, distance_transform_edt, gaussian_filter

from napari_c2fnet.evaluation.metrics import _spread, dice, iou, s_measure, score, to_levels


def scene(seed, shape=(48, 64), share=0.2):
    """Random blobs, and a grey prediction that is roughly right and never quite 0 or 255."""
    random = np.random.default_rng(seed)
    field, noise = (gaussian_filter(random.normal(size=shape), sigma) for sigma in (4, 1))
    edge = np.quantile(field, 1 - share)
    probability = 1 / (1 + np.exp(-30 * (field - edge) - 5 * noise))
    return to_levels(0.02 + 0.9 * probability), field > edge


def square(top, left, size=10):
    mask = np.zeros((40, 40), bool)
    mask[top : top + size, left : left + size] = True
    return mask


def by_oracle(levels, truth, stretch):
    sod = pytest.importorskip("py_sod_metrics")
    counted = {
        "dice": sod.DICEHandler,
        "iou": sod.IOUHandler,
        "precision": sod.PrecisionHandler,
        "recall": sod.RecallHandler,
        "specificity": sod.SpecificityHandler,
        "accuracy": sod.OverallAccuracyHandler,
        "f": sod.FmeasureHandler,
    }
    handlers = {name: kind(True, True, with_binary=True) for name, kind in counted.items()}
    pair = (levels, truth * np.uint8(255)) if stretch else (levels / 255, truth)
    out = {}
    for kind in sod.Smeasure, sod.Emeasure, sod.WeightedFmeasure, sod.MAE:
        measure = kind()
        measure.step(*pair, normalize=stretch)
        out |= measure.get_results()
    measure = sod.FmeasureV2(handlers)
    measure.step(*pair, normalize=stretch)
    out |= measure.get_results()
    values = {name: out[name]["binary"] for name in counted if name != "f"} | {
        "s_measure": out["sm"],
        "weighted_f": out["wfm"],
        "mae": out["mae"],
        "adaptive_f": out["f"]["adaptive"],
        "mean_f": out["f"]["dynamic"].mean(),
        "adaptive_e": out["em"]["adp"],
        "mean_e": out["em"]["curve"].mean(),
    }
    curves = [out[name]["dynamic"] for name in ("precision", "recall", "f")] + [out["em"]["curve"]]
    return values, np.fliplr(curves)


def assert_agrees(levels, truth, stretch, but=()):
    values, curves = by_oracle(levels, truth, stretch)
    ours = score(levels, truth, stretch=stretch)
    for name in values.keys() - set(but):
        assert ours.values[name] == pytest.approx(values[name], abs=1e-5), name
    np.testing.assert_allclose(ours.curves, curves, atol=1e-5)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(20, 90), st.integers(20, 90)),
    share=st.floats(0.05, 0.9),
    binary=st.booleans(),
)
def test_every_measure_agrees_with_pysodmetrics(seed, shape, share, binary):
    levels, truth = scene(seed, shape, share)
    assert_agrees(to_levels(levels > 127) if binary else levels, truth, stretch=False)


@pytest.mark.parametrize("seed", range(4))
def test_stretched_measures_agree_with_pysodmetrics(seed):
    assert_agrees(*scene(seed), stretch=True)


def test_empty_and_full_masks_agree_with_pysodmetrics():
    levels, truth = scene(0)
    assert_agrees(levels, np.zeros_like(truth), stretch=False)
    assert_agrees(levels, np.ones_like(truth), stretch=False, but=["specificity"])
    assert_agrees(np.zeros_like(levels), truth, stretch=True)


def test_a_shifted_square_has_the_scores_worked_out_on_paper():
    truth, found = square(10, 10), square(10, 15, size=20)
    expected = {
        "dice": 100 / 500,
        "iou": 50 / 450,
        "precision": 50 / 400,
        "recall": 50 / 100,
        "specificity": 1150 / 1500,
        "accuracy": 1200 / 1600,
        "mae": 400 / 1600,
    }
    values = score(to_levels(found), truth).values
    assert {name: values[name] for name in expected} == pytest.approx(expected)
    assert (dice(found, truth), iou(found, truth)) == pytest.approx((100 / 500, 50 / 450))


def test_grey_maps_keep_the_scores_that_pysodmetrics_gave_them():
    levels, truth = scene(1)
    expected = {
        "s_measure": 0.694616,
        "weighted_f": 0.502582,
        "mae": 0.226285,
        "adaptive_f": 0.670706,
        "mean_f": 0.502949,
        "adaptive_e": 0.877654,
        "mean_e": 0.631051,
    }
    values = score(levels, truth).values
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert s_measure(levels / 255, truth) == values["s_measure"]


def test_finding_nothing_in_an_empty_frame_is_right_and_one_pixel_is_a_false_alarm():
    empty = square(0, 0, size=0)
    right, wrong = (score(to_levels(found), empty).values for found in (empty, square(3, 3, 1)))
    assert [right[name] for name in ("dice", "iou", "s_measure", "false_alarm_rate")] == [
        1,
        1,
        1,
        0,
    ]
    assert [wrong[name] for name in ("dice", "iou", "false_alarm_rate")] == [0, 0, 1]
    assert dice(empty, empty) == iou(empty, empty) == 1


def test_only_stretching_makes_an_object_of_a_faint_map():
    faint, empty = square(5, 5) * np.uint8(9), square(0, 0, size=0)
    assert score(faint, empty).values["false_alarm_rate"] == 0
    assert score(faint, empty, stretch=True).values["false_alarm_rate"] == 1


def test_an_object_on_the_last_row_and_column_can_be_scored():
    corner = square(39, 39, size=1)
    assert s_measure(corner, corner) == pytest.approx(1)


@pytest.mark.parametrize("density", [0.002, 0.02, 0.2])
def test_ties_for_the_nearest_true_pixel_are_broken_as_scipy_does(density):
    rng = np.random.default_rng(0)
    inside, levels = rng.random((90, 110)) < density, rng.integers(0, 256, (90, 110), np.uint8)
    nearest = distance_transform_edt(~inside, return_distances=False, return_indices=True)
    reached = binary_dilation(inside, np.ones((7, 7)))
    assert (_spread(levels, inside) == levels[tuple(nearest)])[reached].all()
