import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sk_hsi as hsi

# Table 8 of Olofsson et al. (2014), which has a row for each mapped class, in pixels of 30 m.
COUNTS = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
PIXELS = np.array([200_000, 150_000, 3_200_000, 6_450_000])
NAMES = ["deforestation", "gain", "forest", "non-forest"]
HECTARES = dict(zip(NAMES, PIXELS * 0.09, strict=True))


def sample(**options):
    mapped, true = np.divmod(np.repeat(np.arange(16), COUNTS.ravel()), 4)
    names = dict(enumerate(NAMES, 1))
    return hsi.accuracy_report(true + 1, mapped + 1, class_names=names, **options)


def thinned_map():
    """One pixel for each 10,000 of the paper's, and a line of no data."""
    return np.repeat(range(5), [100, *PIXELS // 10_000]).reshape(-1, 100)


@pytest.mark.parametrize(
    "estimate",
    [
        lambda: hsi.area_report(COUNTS.T, HECTARES),
        lambda: hsi.area_report(sample(), dict(reversed(HECTARES.items()))),
        lambda: hsi.area_report(sample(), thinned_map(), pixel_area=900 * 10_000),
    ],
    ids=["matrix", "names", "map"],
)
def test_the_worked_example_of_olofsson(estimate):
    areas = estimate()
    table = areas.per_class
    assert_allclose(table["hectares"], [21_158, 11_686, 285_770, 581_386], atol=0.5)
    assert_allclose(table["hectares_margin"], [6_158, 3_756, 15_510, 16_282], atol=0.5)
    assert_allclose(table["users_accuracy"], [0.88, 0.73, 0.93, 0.96], atol=0.005)
    assert_allclose(table["users_accuracy_margin"], [0.07, 0.10, 0.04, 0.02], atol=0.005)
    assert_allclose(table["producers_accuracy"], [0.75, 0.85, 0.93, 0.96], atol=0.005)
    assert_allclose(table["producers_accuracy_margin"], [0.21, 0.25, 0.03, 0.02], atol=0.005)
    overall = areas.overall_accuracy, areas.overall_accuracy_margin
    assert_allclose(overall, [0.947, 0.018], atol=0.0005)
    assert "21,158 ± 6,158" in str(areas)
    assert "Warning" not in str(areas)


def test_a_class_that_the_map_lacks_still_gets_an_area():
    areas = hsi.area_report(hsi.accuracy_report([1, 1, 1, 2], [1, 1, 1, 1]), {1: 100})
    missed = json.loads(json.dumps(areas.to_dict(), allow_nan=False))["classes"][1]
    assert (missed["hectares"], missed["producers_accuracy"]) == (25, 0)
    assert missed["users_accuracy"] is None


def test_patches_and_masked_points_are_named():
    report = sample(objects=np.arange(640) // 10, masked=np.arange(640) < 3)
    printed = str(hsi.area_report(report, HECTARES))
    assert "too narrow" in printed
    assert "3 point(s) have no class" in printed


@pytest.mark.parametrize(
    ("given", "mapped", "cause"),
    [
        (None, HECTARES | {"water": 5}, "Fewer than two.*water"),
        (None, HECTARES | {"gain": 0}, "gain.*no mapped area"),
        (None, HECTARES | {"gain": -1}, "at least 0"),
        (None, np.ones((2, 2)), "pixel_area"),
        (None, [1, 2, 3, 4], "dict of hectares"),
        (COUNTS[:3], HECTARES, "shape"),
        (COUNTS / 640, HECTARES, "counts"),
        (COUNTS, np.ones((2, 2)), "dict of hectares"),
    ],
)
def test_bad_input_is_refused(given, mapped, cause):
    with pytest.raises(ValueError, match=cause):
        hsi.area_report(sample() if given is None else given, mapped)
