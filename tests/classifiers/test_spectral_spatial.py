import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

import sk_hsi as hsi
from sk_hsi.classifiers import _kernel_ridge as ridges
from sk_hsi.classifiers import _spectral_spatial
from sk_hsi.classifiers._inner_folds import blocks_with_whole_patches, inner_folds
from sk_hsi.core._classes import spread_over_classes
from sk_hsi.core._workspace import SHARED


def scene(field, noise, seed=0):
    """Simulate square fields of four classes, 48 pixels a side."""
    rng = np.random.default_rng(seed)
    labels = np.kron(rng.integers(4, size=(48 // field,) * 2), np.ones((field, field), int))
    spectra = np.random.default_rng(9).normal(size=(4, 8))
    return spectra[labels] + rng.normal(0, noise, (48, 48, 8)), labels + 1


def accuracies(field, noise):
    X, y, _ = hsi.labelled_pixels(*scene(field, noise))
    cube, labels = scene(field, noise, seed=1)
    models = hsi.SpectralSpatialClassifier(n_centres=100), hsi.PLSDAClassifier()
    return models[0], *((hsi.predict_map(m.fit(X, y), cube) == labels).mean() for m in models)


def test_large_noisy_fields_are_smoothed():
    model, ours, pixelwise = accuracies(field=12, noise=2.5)
    assert 1 - ours < (1 - pixelwise) / 2
    assert model.view_weights_["bands"] + model.view_weights_["components"] < 0.5


def test_fine_detail_is_not():
    model, ours, pixelwise = accuracies(field=1, noise=1.5)
    assert ours > pixelwise - 0.02
    assert model.view_weights_["bands"] + model.view_weights_["components"] > 0.5


@pytest.mark.parametrize("side", [1, 4])
def test_one_patch_a_class_does_not_smooth_a_town_away(side):
    cube, labels = scene(field=4, noise=0.5)
    drawn = np.zeros_like(labels)
    for label in range(1, 5):
        row, col = np.random.default_rng(label).choice(np.argwhere(labels[::4, ::4] == label)) * 4
        drawn[row : row + side, col : col + side] = label
    X, y, _ = hsi.labelled_pixels(cube, drawn)
    model = hsi.SpectralSpatialClassifier().fit(X, y)
    assert model.view_weights_["bands"] == pytest.approx(1)
    assert not len(model.filter_.scales_)
    assert (hsi.predict_map(model, cube) == labels).mean() > 0.85


def test_grades_of_brightness_are_told_apart():
    rng = np.random.default_rng(0)
    brightness = rng.random((40, 40))
    cube = brightness[..., None] + rng.normal(0, 0.02, (40, 40, 30))
    labels = 1 + (6 * brightness).astype(int)
    X, y, _ = hsi.labelled_pixels(cube, labels)
    model = hsi.SpectralSpatialClassifier().fit(X[::7], y[::7])
    assert model.score(X, y) > 0.92


@pytest.mark.parametrize("kernel", [None, ridges.WIDE, ridges.NARROW])
def test_a_ridge_and_its_held_out_scores_equal_scikit_learns(kernel, monkeypatch):
    monkeypatch.setattr(ridges, "RIDGES", (0.3,))
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=(40, 5)) * [1, 2, 3, 4, 5], np.eye(3)[rng.integers(3, size=40)]
    # The fold's rows are no centres, so its model is the exact one.
    fold, centres = (np.arange(30, 40), np.arange(35, 40)), np.arange(30)
    strength, held_out = ridges.validate_ridge(X, targets, centres, kernel, [fold])
    ridge = ridges.fit_ridge(X, targets, np.arange(40), kernel, strength)
    scaled = (X - X.mean(axis=0)) * ridge["scale"]
    peer = KernelRidge(0.3, kernel="rbf", gamma=1) if kernel else Ridge(0.3, fit_intercept=False)
    features = scaled if kernel else np.c_[scaled, np.ones(40)]
    expected = peer.fit(features[:30], targets[:30]).predict(features)
    assert_allclose(held_out[35:], expected[35:], atol=2e-3)
    expected = peer.fit(features, targets).predict(features)
    assert_allclose(ridges.ridge_scores(X, ridge), expected, atol=2e-3)


def test_the_quick_exponential_is_as_exact_as_float32():
    exponents = np.linspace(-70, 1, 10_001, dtype=np.float32)
    values = exponents.copy()
    ridges._exp_float32(values)
    errors = values / np.exp(exponents.astype(float).clip(-60, 0)) - 1
    assert (abs(errors) < 2e-7 * (2 + abs(exponents))).all()


def test_a_large_image_is_predicted_in_tiles_as_it_is_whole(monkeypatch):
    cube, labels = scene(field=12, noise=2.5)
    X, y, _ = hsi.labelled_pixels(cube, labels)
    model = hsi.SpectralSpatialClassifier((0.5, 1), n_centres=50).fit(X, y)
    assert len(model.filter_.scales_)
    rows = np.random.default_rng(0).permutation(len(X))[:500]
    expected = model.predict_proba(X[rows])
    monkeypatch.setattr(SHARED, "strip_values", 5 * 48 * 8)
    in_strips, _, _ = hsi.labelled_pixels(cube, labels)
    assert_allclose(model.predict_proba(in_strips[rows]), expected, atol=1e-4)


def test_large_images_are_sampled_by_lines_without_their_missing_pixels(monkeypatch):
    monkeypatch.setattr(_spectral_spatial, "IMAGE_SAMPLE", 2 * 48 * 48 // 4)
    cube, labels = scene(field=12, noise=2.5)
    cube[0, :5] = np.nan
    X, y, _ = hsi.labelled_pixels([cube, cube + 0.1], [labels, labels])
    sample = _spectral_spatial.sample_lines(X[::100])
    lines = np.unique(48 * sample.image + sample.row)
    assert_array_equal(lines, np.r_[0:8, 32:40, 64:72])
    assert_allclose(sample, cube[sample.row, sample.col] + 0.1 * sample.image[:, None])
    assert len(sample) == 24 * 48 - 5
    assert hsi.SpectralSpatialClassifier(n_centres=50).fit(X, y).score(X, y) > 0.9


def test_an_image_with_no_data_on_the_sampled_lines_is_used_whole(monkeypatch):
    monkeypatch.setattr(_spectral_spatial, "IMAGE_SAMPLE", 48 * 48 // 4)
    cube, labels = scene(field=12, noise=0.5)
    cube[:8] = cube[32:40] = np.nan
    X, y, _ = hsi.labelled_pixels(cube, labels)
    assert hsi.SpectralSpatialClassifier(n_centres=50).fit(X, y).score(X, y) > 0.9


def test_the_blend_recovers_the_weights_that_made_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 5000, 4))
    chances = softmax(1.0 * scores[0] + 0.5 * scores[1], axis=1)
    classes = rng.multinomial(1, chances).argmax(axis=1)
    assert_allclose(ridges.blend_weights(scores, classes), [1, 0.5, 0], atol=0.06)


def test_inner_folds_keep_their_distance():
    X, y, _ = hsi.labelled_pixels(*scene(12, 1))
    for left_out, tested in inner_folds(X, y - 1, np.random.RandomState(0)):
        train = np.setdiff1d(np.arange(len(X)), left_out)
        apart = [np.abs(np.subtract.outer(axis[train], axis[tested])) for axis in (X.row, X.col)]
        assert np.maximum(*apart).min() == 3


def test_the_small_patches_of_a_rare_class_are_not_split():
    labels = np.ones((60, 60), int)
    labels[5:25, 5:25], labels[35:55, 35:55] = 2, 2
    X, y, _ = hsi.labelled_pixels(np.ones((60, 60, 1)), labels)
    blocks = blocks_with_whole_patches(X, y - 1)
    assert len(set(blocks[y == 2])) == 2
    assert len(set(blocks[y == 1])) > 30


def test_a_sample_spares_small_classes():
    classes = np.repeat([0, 1, 2], [10_000, 100, 1])
    rows = spread_over_classes(classes, 111, np.random.RandomState(0))
    assert_array_equal(np.bincount(classes[rows]), [100, 10, 1])
