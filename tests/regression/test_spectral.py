import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import sk_hsi as hsi
from sk_hsi.regression import _ridge, _spectral


def batches(n_batches, n_each, seed, batch_error=0.0):
    """Return simulated reflectance, the amount of what absorbs, and each row's batch."""
    rng = np.random.default_rng(seed)
    batch = np.repeat(np.arange(n_batches), n_each)
    amount = rng.uniform(1, 10, len(batch))
    seen = amount + batch_error * rng.normal(size=n_batches)[batch]
    X = rng.uniform(0.5, 1, (len(batch), 1)) * np.exp(-np.outer(seen, np.hanning(12)) / 4)
    return X + rng.normal(0, 0.001, X.shape), amount, batch


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("n_centres", [30, 29])
def test_kernel_ridge_and_its_folds_equal_scikit_learns(n_centres, monkeypatch):
    monkeypatch.setattr(_ridge, "STRENGTHS", np.array([0.01, 1e6]))
    X = np.random.default_rng(0).normal(size=(30, 3))
    # With a repeated row, 29 centres span all 30 rows, and the approximation is exact.
    X[-1] = X[0]
    y, folds, centres = np.sin(X[:, 0]), np.arange(30) % 4, np.arange(n_centres)
    own = _ridge.matern_kernel(X, X[centres])
    weights, held_out = _ridge.tuned_ridge(own, centres, y[:, None], folds)
    kernel, peer = Matern(np.sqrt(3), nu=1.5)(X) + 1, KernelRidge(0.01, kernel="precomputed")
    assert_allclose((own + 1) @ weights[:, 0], peer.fit(kernel, y).predict(kernel), atol=1e-8)
    expected = cross_val_predict(peer, kernel, y, cv=PredefinedSplit(folds))
    assert_allclose(held_out[:, 0], expected, atol=1e-8)


@pytest.mark.parametrize("sampled", [False, True])
def test_it_follows_a_curve_that_pls_cannot(sampled, monkeypatch):
    if sampled:
        for name, limit in {"MAX_EXACT_ROWS": 50, "N_CENTRES": 40, "MAX_ROWS": 80}.items():
            monkeypatch.setattr(_spectral, name, limit)
    training, (X, y, _) = batches(20, 5, 0), batches(20, 5, 1)
    ours, pls = (kind().fit(*training) for kind in (hsi.SpectralRegressor, hsi.PLSRegressor))
    assert rmse(ours, X, y) < rmse(pls, X, y) / 3


def test_the_interval_holds_on_new_batches():
    model = hsi.SpectralRegressor().fit(*batches(40, 4, 0, batch_error=0.5))
    X, y, _ = batches(500, 1, 1, batch_error=0.5)
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(X, coverage).T
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(coverage, abs=0.1)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, 90)


def test_several_targets_of_any_sign_and_a_constant_one():
    X, y, batch = batches(15, 4, 0)
    Y = np.c_[y, -100 * y, np.zeros(len(y))]
    model = hsi.SpectralRegressor().fit(X, Y, batch)
    assert_allclose(model.predict(X) / [1, 100, 1], Y / [1, 100, 1], atol=0.2)
    assert model.predict_interval(X).shape == (60, 3, 2)
