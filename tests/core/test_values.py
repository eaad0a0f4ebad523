"""Images of measured values reach ``y`` unchanged, with NaN as the only mark of no label."""

import numpy as np
import pytest

import sk_hsi as hsi

NAN = np.nan


def cube_like(labels, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 0.8, (*np.shape(labels), 5))


def test_zero_is_a_value_and_nan_is_unlabelled():
    labels = np.array([[0, 0, NAN, 255], [1.25, -1, NAN, 255]])
    X, y, groups = hsi.labelled_pixels(cube_like(labels), labels)
    assert (X.target, X[:2].target, X.class_names) == ("values", "values", {})
    assert y.tolist() == [0, 0, 255, 1.25, -1, 255]
    assert groups.tolist() == [0, 0, 1, 0, 0, 1]


def test_images_are_judged_together():
    labels = [np.array([[0.0, 12.0]]), np.array([[NAN, 12.5]])]
    _, y, groups = hsi.labelled_pixels([cube_like(one, n) for n, one in enumerate(labels)], labels)
    assert (y.tolist(), groups.tolist()) == ([0, 12, 12.5], [0, 0, 1])


def test_whole_floats_are_classes_only_if_they_look_like_codes():
    codes = np.arange(17.0).reshape(1, -1)
    X, y, _ = hsi.labelled_pixels(cube_like(codes), codes)
    assert (X.target, y.tolist()) == ("classes", [*range(1, 17)])
    with pytest.raises(ValueError, match="target='classes' or target='values'"):
        hsi.labelled_pixels(cube_like(codes), 5 * codes)
    y = hsi.labelled_pixels(cube_like(codes), 5 * codes, target="values")[1]
    assert y.tolist() == [*range(0, 81, 5)]


def test_integers_are_classes_unless_they_are_called_values():
    cover = np.arange(101, dtype=np.uint8).reshape(1, -1)
    with pytest.warns(UserWarning, match="100 different integers"):
        assert hsi.labelled_pixels(cube_like(cover), cover)[0].target == "classes"
    y = hsi.labelled_pixels(cube_like(cover), cover, target="values", ignore=100)[1]
    assert (y.dtype, y.tolist()) == (float, [*range(100)])


def test_masks_and_fill_values_are_unlabelled():
    labels = np.array([[0, 1.5, -9999]])
    with pytest.warns(UserWarning, match="-9999 in label image 0"):
        assert hsi.labelled_pixels(cube_like(labels), labels)[1].tolist() == [0, 1.5]
    masked = np.ma.masked_less(labels, 1)
    assert hsi.labelled_pixels(cube_like(labels), masked)[1].tolist() == [1.5]


def test_what_cannot_be_values_is_refused():
    named = hsi.LabelImage([[1, 2]], class_names={1: "peel", 2: "scab"})
    for labels, message in ((named, "not values"), (np.array([[0.5, np.inf]]), "infinite")):
        with pytest.raises(ValueError, match=message):
            hsi.labelled_pixels(cube_like(labels), labels, target="values")


def test_finer_values_are_averaged_onto_the_cube():
    fine = [[1, 2, NAN, NAN], [3, 10, NAN, 0.5], [0, 0, NAN, NAN], [0, 0, NAN, NAN]]
    labels = hsi.LabelImage(fine, crs="EPSG:32633", transform=(1, 0, 100, 0, -1, 200))
    cube = hsi.Cube(cube_like(np.ones((2, 2))), crs="EPSG:32633", transform=(2, 0, 100, 0, -2, 200))
    assert hsi.labelled_pixels(cube, labels)[1].tolist() == [4, 0.5, 0]
