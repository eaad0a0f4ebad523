import numpy as np
import pytest
from sklearn import config_context
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import sk_hsi as hsi


def mixtures(n_rows, n_bands, n_targets=1):
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(n_rows, 4))
    X = 5 + amounts @ rng.normal(size=(4, n_bands)) + rng.normal(0, 0.3, (n_rows, n_bands))
    Y = amounts[:, :n_targets] * [1, 3][:n_targets] + rng.normal(7, 0.2, (n_rows, n_targets))
    return X, Y[:, 0] if n_targets == 1 else Y


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("size", [(30, 50, 1), (90, 8, 1), (30, 50, 2), (90, 8, 2)])
def test_fit_and_errors_on_the_folds_equal_scikit_learns(size, scale):
    X, y = mixtures(*size)
    groups = np.arange(len(X)) % 4
    peer = PLSRegression(3, scale=scale, tol=1e-22, max_iter=5000).fit(X, y)
    ours = hsi.PLSRegressor(3, scale=scale).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), peer.predict(X), atol=1e-7)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-7)
    explained = (peer.x_scores_**2).sum(axis=0) * (peer.y_loadings_**2).sum(axis=0)
    vip = np.sqrt(X.shape[1] * peer.x_weights_**2 @ explained / explained.sum())
    np.testing.assert_allclose(ours.vip_, vip, atol=1e-7)
    held_out = cross_val_predict(peer, X, y, groups=groups, cv=LeaveOneGroupOut())
    chosen = hsi.PLSRegressor(scale=scale).fit(X, y, groups)
    np.testing.assert_allclose(chosen.rmsecv_[2], np.sqrt(((held_out - y) ** 2).mean(axis=0)))


def test_replicates_in_one_group_do_not_reward_more_components():
    X, y = (np.concatenate([part] * 3) for part in mixtures(31, 60))
    groups = np.tile(np.arange(31), 3)
    grouped = hsi.PLSRegressor().fit(X, y, groups)
    assert grouped.n_components_ == grouped.rmsecv_.argmin() + 1
    assert grouped.rmsecv_.min() > 0.15
    assert hsi.PLSRegressor().fit(X, y, np.arange(93)).rmsecv_.min() < 0.01


def test_nan_is_unlabelled():
    X, y = mixtures(40, 6)
    some = hsi.PLSRegressor(2).fit(X, np.where(np.arange(40) < 30, y, np.nan))
    np.testing.assert_allclose(some.coef_, hsi.PLSRegressor(2).fit(X[:30], y[:30]).coef_)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_hands_each_fit_the_groups_of_its_rows(routing, monkeypatch):
    X, y = mixtures(40, 6)
    groups, seen = np.arange(40) % 8, []
    read = hsi.PLSRegressor._training_data

    def record(self, X, values, given):
        seen.append(np.array_equal(given, groups[np.isin(y, values)]))
        return read(self, X, values, given)

    monkeypatch.setattr(hsi.PLSRegressor, "_training_data", record)
    pipeline = Pipeline([("scale", StandardScaler()), ("pls", hsi.PLSRegressor())])
    with config_context(enable_metadata_routing=routing):
        search = hsi.PipelineSearchCV(pipeline, {"pls__scale": [False, True]}, cv=GroupKFold(2))
        search.fit(X, y, groups=groups)
    assert seen == [True] * 5
