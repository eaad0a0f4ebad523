"""The forest's own trainer, against scikit-learn's and against literal formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import sk_hsi as hsi
from sk_hsi._linalg import _forest_growth
from sk_hsi._utils._shared_work import SharedWork, offering

STOCK = {"best": RandomForestClassifier, "random": ExtraTreesClassifier}
TABLE, NUMBERS = make_classification(4000, 20, n_informative=6, n_classes=5, random_state=0)
TABLE = TABLE.astype(np.float32)
X, y = TABLE[:600], NUMBERS[:600]
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, 600)
both_splitters = pytest.mark.parametrize("splitter", STOCK)


def forest(n_estimators=5, **settings):
    return hsi.ForestClassifier(n_estimators, **{"random_state": 0, **settings})


def assert_same_trees(first, second):
    for name, array in first.trees_.items():
        assert_array_equal(array, second.trees_[name])


def nodes(tree, X, node=0, rows=None, depth=0):
    """Yield each node of the first tree, its depth, its rows and, for a split, the left ones."""
    rows = np.arange(len(X)) if rows is None else rows
    child = tree["children"][node]
    left = X[rows, tree["features"][node]] <= tree["thresholds"][node]
    yield node, depth, rows, None if child == node else left
    if child != node:
        yield from nodes(tree, X, child, rows[left], depth + 1)
        yield from nodes(tree, X, child + 1, rows[~left], depth + 1)


def weighted_gini(rows):
    totals = np.bincount(y[rows], WEIGHTS[rows])
    return totals.sum() - (totals**2).sum() / totals.sum()


@both_splitters
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 4},
        {"min_samples_leaf": 7},
        {"min_samples_leaf": 0.02, "max_features": None},
        {"min_samples_split": 0.1, "max_features": 0.2},
        {"min_impurity_decrease": 0.002, "max_features": "log2"},
    ],
    ids=str,
)
def test_a_tree_keeps_its_rules_and_reports_its_own_leaves_and_gains(splitter, settings):
    ours = forest(1, splitter=splitter, bootstrap=False, **settings).fit(X, y, WEIGHTS)
    probabilities, gains = ours.predict_proba(X), np.zeros(20)
    for node, depth, rows, left in nodes(ours.trees_, X):
        assert depth <= (ours.max_depth or 600)
        assert len(rows) >= {1: 1, 7: 7, 0.02: 12}[ours.min_samples_leaf]
        if left is None:
            totals = np.bincount(y[rows], WEIGHTS[rows], 5)
            assert_allclose(probabilities[rows[0]], totals / totals.sum(), rtol=1e-6)
            assert settings or np.count_nonzero(totals) == 1
            continue
        gain = weighted_gini(rows) - weighted_gini(rows[left]) - weighted_gini(rows[~left])
        assert len(rows) >= {2: 2, 0.1: 60}[ours.min_samples_split]
        assert gain / WEIGHTS.sum() >= ours.min_impurity_decrease - 1e-9
        gains[ours.trees_["features"][node]] += gain
    assert_allclose(ours.feature_importances_, gains / gains.sum(), atol=1e-5)


@pytest.mark.parametrize("min_samples_leaf", [1, 200])
def test_the_split_is_scikit_learns_where_each_value_has_its_own_bin(min_samples_leaf):
    settings = {"max_depth": 1, "max_features": None, "min_samples_leaf": min_samples_leaf}
    for seed in range(5):
        coarse, weights = (2 * X).round(), np.random.default_rng(seed).exponential(size=600) ** 2
        ours = forest(1, bootstrap=False, **settings).fit(coarse, y, weights).trees_
        stock = DecisionTreeClassifier(**settings).fit(coarse, y, weights).tree_
        assert (ours["features"][0], ours["thresholds"][0]) == (
            stock.feature[0],
            stock.threshold[0],
        )


@both_splitters
def test_accuracy_importances_and_size_are_like_scikit_learns(splitter):
    ours = forest(100, splitter=splitter).fit(X, y)
    stock = STOCK[splitter](100, random_state=0).fit(X, y)
    held_out = TABLE[600:], NUMBERS[600:]
    assert ours.score(*held_out) == pytest.approx(stock.score(*held_out), abs=0.02)
    assert_allclose(ours.feature_importances_, stock.feature_importances_, atol=0.01)
    n_nodes = sum(tree.tree_.node_count for tree in stock.estimators_)
    assert len(ours.trees_["children"]) == pytest.approx(n_nodes, rel=0.15)


@both_splitters
def test_trees_depend_on_the_seed_and_not_on_the_threads(splitter):
    with threadpool_limits(1):
        alone = forest(splitter=splitter).fit(X, y)
    with threadpool_limits(2):
        for n_jobs in (None, 3, -1):
            assert_same_trees(alone, forest(splitter=splitter, n_jobs=n_jobs).fit(X, y))
    other = forest(splitter=splitter, random_state=1).fit(X, y)
    assert (alone.predict(TABLE) != other.predict(TABLE)).any()


@both_splitters
@pytest.mark.parametrize(
    "values",
    [
        3000 + np.arange(600) * np.spacing(np.float32(3000)),
        np.arange(-300, 300) * 1.4e-45,
        np.arange(-300, 300) * 1.1e36,
        np.r_[-3e38, np.arange(598), 3e38],
    ],
    ids=["adjacent", "subnormal", "huge", "outliers"],
)
def test_any_two_values_are_parted_among_constant_bands(splitter, values):
    table = np.ones((600, 40), np.float32)
    table[:, 23] = values
    ours = forest(2, splitter=splitter, bootstrap=False).fit(table, y)
    assert_array_equal(ours.predict_proba(table), np.eye(5)[y])
    assert ours.feature_importances_[23] == 1


def test_best_splits_are_blind_to_scale_and_to_how_far_outliers_lie():
    spiked = np.where(np.abs(X) > 2, X * 1e25, X * 1e-20)
    plain, other = forest().fit(X, y), forest().fit(spiked, y)
    assert_array_equal(plain.trees_["features"], other.trees_["features"])


@both_splitters
def test_rows_that_cannot_be_parted_share_a_leaf(splitter):
    table, labels = np.repeat([[0.0, 5], [1, 5]], 4, axis=0), list("aaabbbcc")
    ours = forest(splitter=splitter, bootstrap=False).fit(table, labels)
    assert_allclose(ours.predict_proba(table[[0, 7]]), [[0.75, 0.25, 0], [0, 0.5, 0.5]])
    for rows in (slice(1), slice(3), slice(4)):
        stump = forest(splitter=splitter).fit(table[rows], labels[rows])
        assert len(stump.trees_["children"]) == 5
        assert not stump.feature_importances_.any()


@both_splitters
@pytest.mark.parametrize("bootstrap", [False, True])
def test_weights_of_any_size_and_rows_without_weight(splitter, bootstrap):
    weights, settings = WEIGHTS * (y != 2), {"splitter": splitter, "bootstrap": bootstrap}
    ours = forest(**settings).fit(X, y, weights)
    assert not ours.predict_proba(TABLE)[:, 2].any()
    for factor in (2.0**-500, 2.0**500):
        assert_same_trees(ours, forest(**settings).fit(X, y, factor * weights))


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize(
    ("class_weight", "share"),
    [(None, 0.1), ("balanced", 0.5), ("balanced_subsample", 0.5), ({"rare": 27}, 0.75)],
)
def test_class_weights(bootstrap, class_weight, share):
    labels = np.repeat(["common", "rare"], [540, 60])
    ours = forest(50, bootstrap=bootstrap, class_weight=class_weight).fit(0 * X, labels)
    assert ours.predict_proba(X[:1])[0, 1] == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("max_samples", [7, 0.012])
def test_max_samples_is_the_number_of_draws(max_samples):
    shares = forest(max_samples=max_samples).fit(0 * X, y).trees_["shares"][5:]
    assert len(shares) == 5
    assert_allclose(7 * shares, (7 * shares).round())


def test_out_of_bag_scores_are_those_of_unseen_rows():
    ours = forest(100, oob_score=True).fit(X, y)
    assert ours.oob_score_ == pytest.approx(ours.score(TABLE[600:], NUMBERS[600:]), abs=0.05)
    assert_allclose(ours.oob_decision_function_.sum(axis=1), 1)
    assert_same_trees(ours, forest(100).fit(X, y))
    balanced = forest(100, oob_score=balanced_accuracy_score).fit(X, y).oob_score_
    assert balanced == balanced_accuracy_score(y, ours.oob_decision_function_.argmax(axis=1))
    with pytest.warns(UserWarning, match="no out-of-bag score"):
        forest(2, oob_score=True).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "weights", "message"),
    [
        ({"splitter": "random", "oob_score": True}, None, "need bootstrap=True"),
        ({"bootstrap": False, "max_samples": 9}, None, "need bootstrap=True"),
        ({"class_weight": {0: -1}}, None, "class_weight must"),
        ({}, np.zeros(600), "non-zero"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, weights, message):
    with pytest.raises(ValueError, match=message):
        forest(**settings).fit(X, y, weights)


def test_forests_in_a_search_rank_the_bands_once(monkeypatch):
    forests, alone, calls = [forest(), forest(max_depth=3)], forest(max_depth=3).fit(X, y), []
    rank = _forest_growth._rank
    monkeypatch.setattr(_forest_growth, "_rank", lambda *args: calls.append(rank(*args)))
    work = SharedWork(forests)
    for step in forests:
        with offering(step, work):
            step.fit(X, y)
    assert len(calls) == 20
    assert_same_trees(forests[1], alone)
