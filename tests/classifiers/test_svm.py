"""The support vector machine against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.svm import SVC

import sk_hsi as hsi


def blobs(n_classes, n_rows=200):
    X, y = make_blobs(n_rows + 1500, 5, centers=n_classes, cluster_std=7, random_state=0)
    return X[:n_rows] / 8, np.array(list("edcbaf"))[y[:n_rows]], X[n_rows:] / 8


def both(X, y, weights=None, **settings):
    return [kind(tol=1e-7, **settings).fit(X, y, weights) for kind in (hsi.SVMClassifier, SVC)]


def assert_same(ours, stock, X):
    assert_array_equal(ours.predict(X), stock.predict(X))
    assert_allclose(ours.decision_function(X), stock.decision_function(X), atol=1e-4)


def test_parameters_are_those_of_svc():
    expected = SVC().get_params()
    expected.pop("probability", None)
    assert hsi.SVMClassifier().get_params() == expected


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"gamma": "auto", "C": 30, "class_weight": "balanced"},
        {"gamma": 0.0},
        {"kernel": "linear", "decision_function_shape": "ovo"},
        {"kernel": "poly", "coef0": 1.0},
        {"kernel": "poly", "degree": 6, "coef0": 0.5, "break_ties": True},
        {"kernel": "sigmoid", "gamma": 0.05, "coef0": -0.3},
        {"kernel": laplacian_kernel},
    ],
)
def test_same_results_as_svc(settings, n_classes):
    X, y, new = blobs(n_classes)
    ours, stock = both(X, y, **settings)
    assert_same(ours, stock, new)
    assert_same(ours, stock, new[:3].astype(np.float32))
    if settings.get("kernel") == "linear":
        assert_allclose(ours.coef_, stock.coef_, atol=1e-4)
    else:
        assert not hasattr(ours, "coef_")


@pytest.mark.parametrize(("n_rows", "cache_size"), [(200, 200), (900, 200), (200, 0.01)])
def test_each_way_of_training_finds_the_same_model(n_rows, cache_size):
    X, y, _ = blobs(4, n_rows)
    weights = np.random.default_rng(0).uniform(0.5, 2, n_rows)
    ours, stock = both(X, y, weights, cache_size=cache_size, class_weight={"b": 2})
    for name in ("support_", "support_vectors_", "n_support_", "class_weight_"):
        assert_array_equal(getattr(ours, name), getattr(stock, name))
    assert_allclose(ours.dual_coef_, stock.dual_coef_, atol=1e-2)
    assert_allclose(ours.intercept_, stock.intercept_, atol=1e-4)


def test_ties():
    X, y, new = blobs(6)
    ours, stock = both(X, y, C=50)
    first = stock.predict(new)
    assert_array_equal(ours.predict(new), first)
    broken = stock.set_params(break_ties=True).predict(new)
    assert (first != broken).sum() > 10
    assert_array_equal(ours.set_params(break_ties=True).predict(new), broken)
    with pytest.raises(ValueError, match="break_ties"):
        ours.set_params(decision_function_shape="ovo").predict(new)


def test_a_decision_of_exactly_zero():
    ours, stock = both([[-1.0], [1.0]], [0, 1], kernel="linear")
    assert ours.decision_function([[0.0]]) == 0
    assert ours.predict([[0.0]]) == stock.predict([[0.0]])


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("settings", "offset"),
    [
        ({"gamma": 0.2}, 0),
        ({"C": 1e3, "gamma": 0.01}, 100),
        ({"C": 10, "gamma": 20}, 0),
        ({"kernel": "poly", "C": 10}, 0),
        ({"kernel": "poly", "degree": 2, "coef0": 2}, 10),
        ({"kernel": "poly", "degree": 5, "coef0": -0.3}, 0),
    ],
    ids=str,
)
def test_rows_nearer_the_boundary_than_float32_can_tell(n_classes, settings, offset):
    X, y, _ = blobs(n_classes)
    X += offset
    ours, stock = both(X, y, **settings)
    for name in ("support_vectors_", "n_support_", "dual_coef_", "intercept_"):
        setattr(ours, name, getattr(stock, name))
    near, far = X[:100], X[100:]
    labels = stock.predict(near)
    for _ in range(26):
        middle = (near + far) / 2
        same = (stock.predict(middle) == labels)[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    assert (stock.predict(far) != labels).sum() > 20
    rows = np.vstack([near, far])
    assert_array_equal(ours.predict(rows), stock.predict(rows))


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_any_scale_and_distant_rows(scale):
    X, y, new = blobs(3)
    new[::7] *= 1e25
    assert_same(*both(X * scale, y), new * scale)


@pytest.mark.parametrize("scale", [1e-50, 1, 1e50])
@pytest.mark.parametrize("degree", [0, 1, 3])
def test_a_polynomial_beyond_the_range_of_float32(scale, degree):
    X, y, new = blobs(3)
    new *= np.geomspace(1e-45, 1e45, len(new))[:, None]
    ours, stock = both(X * scale, y, kernel="poly", degree=degree)
    assert_array_equal(ours.predict(new * scale), stock.predict(new * scale))


def test_precomputed_kernel_and_rows_without_weight():
    X, y, new = blobs(3)
    assert_same(*both(X @ X.T, y, kernel="precomputed"), new @ X.T)
    weights = np.arange(len(X)) % 3
    ours, stock = both(X, y, weights, kernel="linear")
    assert_same(ours, stock, new)
    assert_array_equal(ours.support_vectors_, X[ours.support_])
    ours = hsi.SVMClassifier(kernel="precomputed").fit(X @ X.T, y, weights)
    assert_array_equal(ours.predict(new @ X.T), stock.predict(new))


def test_indian_pines_as_integers():
    scene = hsi.load_indian_pines()
    X, y = (
        np.asarray(scene.cube)[scene.labels > 0].astype(np.uint16),
        scene.labels[scene.labels > 0],
    )
    ours, stock = both(X[::15], y[::15], C=100)
    assert_array_equal(ours.predict(X[::4]), stock.predict(X[::4]))


def test_calibrated_probabilities():
    X, y, new = blobs(3)
    ours, stock = (
        CalibratedClassifierCV(kind(), ensemble=False).fit(X, y).predict_proba(new)
        for kind in (hsi.SVMClassifier, SVC)
    )
    assert_allclose(ours, stock, atol=1e-3)


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning):
        assert hsi.SVMClassifier(max_iter=2).fit(*blobs(3)[:2]).fit_status_ == 1


def test_bad_input():
    X, y, new = blobs(3)
    svm = hsi.SVMClassifier(kernel="poly").fit(X, y)
    with pytest.raises(ValueError, match="overflows"):
        svm.predict(new * 1e200)
    with pytest.raises(ValueError, match="weights of class e"):
        svm.fit(X, y, y != "e")
    with pytest.raises(NotFittedError):
        svm.predict(new)


@pytest.mark.parametrize("name", ["support_vectors_", "n_support_", "dual_coef_", "intercept_"])
@pytest.mark.parametrize("axis", [0, -1])
def test_damaged_state_is_refused(name, axis):
    X, y, new = blobs(3)
    svm = hsi.SVMClassifier().fit(X, y)
    setattr(svm, name, np.delete(getattr(svm, name), 0, axis))
    with pytest.raises(ValueError, match="damaged"):
        svm.predict(new)
