"""The default classifier on groups, few patches, a change of light, texture and plain tables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sk_hsi as hsi
from sk_hsi.classifiers import _discriminant, _log_views
from sk_hsi.classifiers._inner_folds import group_numbers, inner_folds
from sk_hsi.core._image import NO_DATA, Strip
from sk_hsi.core._workspace import SHARED

from .test_spectral_spatial import scene


def model():
    return hsi.SpectralSpatialClassifier(n_centres=60)


def held_out(X, y, groups, by):
    numbers = group_numbers(X, groups, np.arange(len(y)))
    folds = inner_folds(X, y - 1, np.random.RandomState(0), numbers)
    return sorted(sorted(set(by[tested].tolist())) for _, tested in folds)


def test_folds_keep_images_and_groups_whole():
    X, y, images = hsi.labelled_pixels(*zip(*(scene(6, 1, seed) for seed in range(4)), strict=True))
    assert held_out(X, y, None, images) == [[0], [1], [2], [3]]
    days = np.array(["a", "b", "a", "b"])[images]
    assert held_out(X, y, days, images) == [[0, 2], [1, 3]]
    assert held_out(np.asarray(X), y, days, images) == [[0, 2], [1, 3]]
    X, y, thirds = hsi.labelled_pixels(*scene(6, 1), groups=np.indices((48, 48))[0] // 16 + 1)
    assert held_out(X, y, None, X.row // 16) == [[0], [1], [2]]
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model().fit(X, y, thirds[1:])


def test_images_of_one_class_each_are_cut_into_blocks():
    cubes = [scene(48, 1, seed)[0] for seed in range(2)]
    X, y, _ = hsi.labelled_pixels(cubes, [np.full((48, 48), label) for label in (1, 2)])
    assert held_out(X, y, None, y) == [[1, 2]] * 5


def test_one_image_that_its_spectra_solve_carries_to_a_darker_one():
    cube, labels = scene(12, 0.3)
    X, y, _ = hsi.labelled_pixels(np.exp(cube / 4), labels)
    fitted = model().fit(X, y)
    assert fitted.view_weights_["shape"] == 1
    cube, labels = scene(2, 0.3, seed=1)
    assert (hsi.predict_map(fitted, 0.8 * np.exp(cube / 4)) == labels).mean() > 0.98


def test_patches_smoother_than_the_scene_do_not_smooth_it_away():
    rng = np.random.default_rng(0)
    labels, drawn = scene(1, 0)[1], np.zeros((48, 48), int)
    for number, (row, col) in enumerate(12 * np.argwhere(np.ones((4, 4)))):
        labels[row : row + 7, col : col + 7] = 1 + number % 4
        drawn[row + 1 : row + 6, col + 1 : col + 6] = 1 + number % 4
    cube = np.random.default_rng(9).normal(size=(5, 8))[labels] + rng.normal(0, 1.1, (48, 48, 8))
    X, y, _ = hsi.labelled_pixels(cube, drawn)
    fitted = model().fit(X, y)
    assert fitted.view_weights_["bands"] + fitted.view_weights_["components"] == pytest.approx(1)


def test_classes_that_differ_only_in_texture_are_told_apart(monkeypatch):
    labels = 1 + np.indices((48, 48))[0] // 8 % 2
    cubes = 1 + np.random.default_rng(0).normal(0, 0.03, (3, 48, 48, 4)) * labels[..., None]
    X, y, _ = hsi.labelled_pixels(list(cubes[:2]), [labels] * 2)
    fitted = model().fit(X[::3], y[::3])
    assert (hsi.predict_map(fitted, cubes[2]) == labels).mean() > 0.9
    whole = _log_views.texture(hsi.to_pixels(cubes[2]), *fitted.logs_)
    monkeypatch.setattr(SHARED, "strip_values", 5 * 48 * 4)
    part = _log_views.texture(hsi.to_pixels(cubes[2])[1100:1200], *fitted.logs_)
    assert_allclose(part, whole[1100:1200], atol=1e-4)


def test_window_statistics_equal_a_literal_loop():
    values, state = np.random.default_rng(0).random((9, 11, 1)), np.zeros((9, 11), np.uint8)
    state[3, 4] = NO_DATA
    plane = np.where(state, np.nan, values[..., 0])

    def mean(a, row, col, r):
        return np.nanmean(a[max(row - r, 0) : row + r + 1, max(col - r, 0) : col + r + 1])

    smooth = np.reshape([mean(plane, *place, 1) for place in np.ndindex(9, 11)], (9, 11))
    expected = [plane[1, 5]]
    for r in _log_views.RADII:
        expected += [mean(plane, 1, 5, r), np.log(mean((plane - smooth) ** 2, 1, 5, r) + 1e-6)]
    found = _log_views.window_statistics(Strip(values, state, 0), np.array([1]), np.array([5]))
    assert_allclose(found[0], expected)


def test_a_discriminant_follows_bayes_rule_in_and_out_of_folds():
    classes = np.arange(50) % 3
    X = np.random.default_rng(0).normal(size=(50, 4)).cumsum(axis=1) + classes[:, None]
    means = np.array([X[:40][classes[:40] == c].mean(axis=0) for c in range(3)])
    within = np.cov((X - means[classes])[:40].T, bias=True)
    within = 0.9 * within + 0.1 * np.diag(np.diag(within))
    logs = np.transpose([multivariate_normal(m, within).logpdf(X[40:]) for m in means])
    expected = softmax(logs + np.log(np.bincount(classes[:40])), axis=1)
    targets, last = np.eye(3)[classes], np.arange(40, 50)
    fitted = _discriminant.fit_discriminant(X[:40], targets[:40])
    assert_allclose(_discriminant.discriminant_scores(X[40:], fitted), expected)
    assert_allclose(_discriminant.validate_discriminant(X, targets, [(last, last)])[40:], expected)


def test_fit_settles_whether_the_image_is_used(tmp_path):
    cube, labels = scene(12, 0.5)
    X, y, _ = hsi.labelled_pixels(cube + 5, labels)
    table = np.asarray(X)
    fitted = model().fit(table[::3], y[::3])
    assert list(fitted.view_weights_) == ["bands", "components", "shape"]
    assert fitted.score(table, y) > 0.95
    hsi.save_model(fitted, path := tmp_path / "model.skops")
    assert_array_equal(hsi.predict_map(path, cube + 5).ravel(), fitted.predict(table))
    with pytest.raises(ValueError, match="needs the image"):
        fitted.fit(X, y).predict(table)
    with pytest.raises(ValueError, match="StandardScaler"):
        make_pipeline(StandardScaler(), model()).fit(X, y)
