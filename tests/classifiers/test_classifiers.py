"""PLS-DA against scikit-learn's regression, and spectral angles against Spectral Python."""

from unittest.mock import Mock

import numpy as np
import pytest
import spectral
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression

import sk_hsi as hsi
from sk_hsi._linalg._pls import partial_least_squares
from sk_hsi._utils._shared_work import SharedWork, offering
from sk_hsi.classifiers import _plsda


@pytest.fixture(scope="module")
def spectra(pines):
    known = pines.labels > 0
    return np.asarray(pines.cube, float)[known][::5], pines.labels[known][::5]


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("step", [4, 40])
def test_plsda_is_regression_on_indicators(spectra, scale, step):
    X, y = spectra[0][::step], spectra[1][::step]
    ours = hsi.PLSDAClassifier(6, scale=scale).fit(X, y)
    stock = PLSRegression(6, scale=scale, tol=1e-22, max_iter=5000)
    stock.fit(X, y[:, None] == ours.classes_)
    expected = stock.predict(spectra[0])
    assert_allclose(ours.decision_function(spectra[0]), expected, atol=1e-7)
    assert_array_equal(ours.predict(spectra[0]), ours.classes_[expected.argmax(axis=1)])
    assert_allclose((X - ours.mean_) @ ours.x_rotations_, stock.transform(X), atol=1e-3)


def test_plsda_with_every_component_is_least_squares():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 4)), rng.integers(3, size=100)
    X = np.c_[X, X[:, 0] - X[:, 1], np.full(100, 0.1)]
    design = np.c_[X, np.ones(100)]
    expected = design @ np.linalg.lstsq(design, np.eye(3)[y])[0]
    for scale in (False, True):
        plsda = hsi.PLSDAClassifier(6, scale=scale).fit(X, y)
        assert plsda.n_components_ == 4
        assert_allclose(plsda.decision_function(X), expected, atol=1e-9)
    with pytest.raises(ValueError, match="only 6 bands"):
        hsi.PLSDAClassifier(7).fit(X, y)


def test_plsda_keeps_its_precision_in_float32_under_an_offset(spectra):
    X, y = spectra
    expected = hsi.PLSDAClassifier().fit(X, y).decision_function(X)
    shifted = (X + 1e6).astype(np.float32)
    scores = hsi.PLSDAClassifier().fit(shifted, y).decision_function(shifted)
    assert scores.dtype == np.float32
    assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize(("n_rows", "expected"), [(6, 2), (30, 6), (300, 12)])
def test_plsda_default_components(spectra, n_rows, expected):
    plsda = hsi.PLSDAClassifier().fit(spectra[0][:n_rows], np.arange(n_rows) % 3)
    assert plsda.n_components_ == expected


def test_plsda_probabilities_are_the_best_softmax(spectra):
    X, y = spectra[0][::2], spectra[1][::2]
    plsda = hsi.PLSDAClassifier().fit(X, y)
    scores = plsda.decision_function(X)
    targets = (len(y) * (y[:, None] == plsda.classes_) + 1) / (len(y) + len(plsda.classes_))
    best = minimize_scalar(lambda s: -(targets * log_softmax(s * scores, axis=1)).sum()).x
    assert_allclose(plsda.predict_proba(X), np.exp(log_softmax(best * scores, axis=1)), atol=1e-4)


def test_plsda_neighbours_share_one_fit_and_equal_lone_fits(spectra, monkeypatch):
    settings = [(2, False), (9, True), ("auto", False), (5, True), (1, False)]
    steps = [hsi.PLSDAClassifier(n, scale=scale) for n, scale in settings]
    alone = [clone(step).fit(*spectra) for step in steps]
    fit = Mock(wraps=_plsda.partial_least_squares)
    monkeypatch.setattr(_plsda, "partial_least_squares", fit)
    # Invalid neighbours fail on their own.
    work = SharedWork([*steps, hsi.PLSDAClassifier(10_000), hsi.PLSDAClassifier(None)])
    for step, expected in zip(steps, alone, strict=True):
        with offering(step, work):
            step.fit(*spectra)
        np.testing.assert_equal(vars(step), vars(expected))
    assert fit.call_count == 2


@pytest.mark.parametrize("scale", [False, True])
def test_partial_least_squares_regresses_on_any_targets(scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 8)) * np.arange(1, 9)
    Y = X @ rng.normal(size=(8, 2)) * [1, 30] + rng.normal(size=(60, 2))
    both = np.cov(np.c_[X, Y].T)
    variances = np.diag(both)[8:] if scale else None
    latent = partial_least_squares(both[:8, :8], both[:8, 8:], 6, variances).first(3)
    stock = PLSRegression(3, scale=scale, tol=1e-22, max_iter=5000).fit(X, Y)
    predicted = (X - X.mean(axis=0)) @ latent.coefficients.T + Y.mean(axis=0)
    assert_allclose(predicted, stock.predict(X), atol=1e-6)


def test_plsda_on_constant_and_on_separable_data():
    flat = hsi.PLSDAClassifier().fit(np.full((9, 3), 0.1), [0, 1, 1] * 3)
    assert flat.n_components_ == 0
    assert flat.predict([[1, 2, 3]]) == 1
    apart = hsi.PLSDAClassifier().fit([[0], [1]] * 4, [0, 1] * 4)
    assert_allclose(apart.predict_proba([[0]]), [[0.9, 0.1]], atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint16])
def test_angles_to_class_means(spectra, dtype):
    X, y = spectra
    classes = np.unique(y)
    means = np.array([X[y == k].mean(axis=0) for k in classes])
    expected = spectral.spectral_angles(X[None], means)[0]
    X = X.astype(dtype)
    mapper = hsi.SpectralAngleClassifier().fit(X, y)
    assert_allclose(mapper.angles(X), expected, atol=1e-7)
    labels = classes[expected.argmin(axis=1)]
    assert_array_equal(mapper.predict(X), labels)
    far = expected.min(axis=1) > 0.03
    assert 0.1 < far.mean() < 0.9
    mapper.set_params(max_angle=0.03).fit(X, y)
    assert_array_equal(mapper.predict(X), np.where(far, 0, labels))
    assert_array_equal(mapper.classes_[mapper.decision_function(X).argmax(1)], mapper.predict(X))


@pytest.mark.filterwarnings("error")
def test_angles_to_a_library(spectra):
    X, library = spectra[0][50:], spectra[0][:50]
    names = np.array([f"mineral {i % 40}" for i in range(50)])
    mapper = hsi.SpectralAngleClassifier("all").fit(library, names)
    expected = spectral.spectral_angles(X[None], library)[0]
    assert_array_equal(mapper.predict(X), names[expected.argmin(axis=1)])
    least = [expected[:, names == name].min(axis=1) for name in mapper.classes_]
    assert_allclose(mapper.angles(X).T, least, atol=1e-7)


def test_float32_tells_close_references_apart(spectra):
    library = spectra[0][0] * np.random.default_rng(0).normal(1, 1e-4, (10, 200))
    mapper = hsi.SpectralAngleClassifier().fit(library, np.arange(10))
    assert_array_equal(mapper.predict(library.astype(np.float32)), np.arange(10))


@pytest.mark.parametrize(
    ("classes", "given", "rejected"),
    [
        ([1, 2], None, 0),
        (np.uint8([0, 1]), None, -1),
        (["a", "b"], None, "unclassified"),
        ([1, 2], 9, 9),
    ],
)
def test_the_label_of_rejected_pixels(classes, given, rejected):
    mapper = hsi.SpectralAngleClassifier(max_angle=0.1, reject_label=given).fit(np.eye(2), classes)
    rows = np.array([[5.0, 0], [0, 3], [1, 1], [0, 0]])
    assert mapper.predict(rows).tolist() == [*classes, rejected, rejected]
    assert hsi.predict_map(mapper, rows[None, :3]).tolist() == [[*classes, rejected]]


def test_rejected_pixels_reach_a_file(tmp_path):
    mapper = hsi.SpectralAngleClassifier(max_angle=0.1, reject_label=9).fit(np.eye(2), [1, 2])
    path = hsi.predict_map(mapper, np.array([[[5.0, 0], [1, 1], [0, 3]]]), tmp_path / "map.hdr")
    assert spectral.open_image(str(path)).read_band(0).tolist() == [[1, 9, 2]]


def test_the_reject_label_is_of_the_classes_kind():
    with pytest.raises(ValueError, match="must be a number"):
        hsi.SpectralAngleClassifier(max_angle=0.1, reject_label="none").fit(np.eye(2), [1, 2])
