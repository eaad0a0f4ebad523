from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error

import sk_hsi as hsi

RIDGE = {"pipeline": [{"regressor": {"step": "Ridge", "alpha": [0.1, 1e4]}}]}

single_split = partial(hsi.holdout_search, nested=False)


@pytest.fixture
def samples():
    """Thirty samples in triplicate, with whole-number values that include 0."""
    random, groups = np.random.default_rng(0), np.arange(90) // 3
    y = 2 * random.permutation(30)[groups]
    X = random.normal(size=(90, 14)) + np.outer(y, np.sin(np.arange(14))) / 10
    return X, y, groups


def test_the_score_is_the_winners_error_on_held_out_groups(samples):
    X, y, groups = samples
    y = np.where(groups == 4, np.nan, y)
    outcome = single_split(X, y, groups=groups, space=RIDGE, target="values")
    train, test = outcome.train, outcome.test
    assert sorted([*train, *test]) == np.flatnonzero(groups != 4).tolist()
    assert not set(groups[train]) & set(groups[test])
    expected = Ridge(0.1).fit(X[train], y[train]).predict(X[test])
    assert outcome.accuracy.rmsep == pytest.approx(root_mean_squared_error(y[test], expected))
    errors = outcome.leaderboard()["score"].tolist()
    assert 0 < errors[0] < errors[1]


def test_whole_numbers_are_not_silently_classes(samples):
    X, y, groups = samples
    with pytest.raises(ValueError, match="classes or measured values"):
        hsi.holdout_search(X, y, groups=groups)
    with pytest.raises(ValueError, match="ends in a classifier, but the labels need a regressor"):
        hsi.holdout_search(X, y + 0.5, groups=groups, space=hsi.default_space(images=False))


def test_each_object_gets_one_value_and_the_tray_none():
    made = hsi.make_trays(9, n_objects=6, n_varieties=1, shape=(64, 56), n_bands=24)
    amounts = np.random.default_rng(0).uniform(0, 1, (9, 7))
    values = [
        np.where(ids, own[ids], np.nan) for ids, own in zip(made.objects, amounts, strict=True)
    ]
    cubes = [
        np.asarray(cube) * (1 - 0.3 * np.nan_to_num(plane)[..., None] * (np.arange(24) > 15))
        for cube, plane in zip(made.cubes, values, strict=True)
    ]
    X, y, _ = hsi.labelled_pixels(cubes[1:], values[1:])
    found = hsi.predict_map(single_split(X, y).model, cubes[0])
    assert len(np.unique(found[~np.isnan(found)])) == 6
    assert np.isnan(found[np.isnan(values[0])]).mean() > 0.98
    both = ~np.isnan(found + values[0])
    assert_allclose(found[both], values[0][both], atol=0.15)
