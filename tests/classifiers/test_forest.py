"""The forest's prediction and storage, on trees that scikit-learn grows."""

import pickle

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_limits

import sk_hsi as hsi

STOCK = {"best": RandomForestClassifier, "random": ExtraTreesClassifier}
TABLE, NUMBERS = make_classification(3001, 12, n_informative=6, n_classes=5, random_state=0)
LABELS = np.array(["soil", "grass", "water", "road", "roof"])[NUMBERS]


def both(X, y, n_estimators=10, splitter="best", sample_weight=None, **settings):
    # With this criterion scikit-learn grows our trees too, so the results must be the same.
    settings = {"criterion": "entropy", **settings}
    ours = hsi.ForestClassifier(n_estimators, splitter=splitter, random_state=0, **settings)
    stock = STOCK[splitter](n_estimators, random_state=0, **settings)
    return ours.fit(X, y, sample_weight), stock.fit(X, y, sample_weight)


def assert_same(ours, stock, X):
    assert_array_equal(ours.predict_proba(X), stock.predict_proba(X))
    assert_array_equal(ours.predict(X), stock.predict(X))


@pytest.mark.parametrize("splitter", STOCK)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"n_estimators": 1},
        {"n_estimators": 41},
        {"max_depth": 3},
        {"min_samples_leaf": 4, "criterion": "entropy", "class_weight": "balanced"},
        {"min_weight_fraction_leaf": 0.02, "criterion": "gini"},
        {"max_leaf_nodes": 30, "criterion": "gini", "class_weight": {"soil": 9}},
        {"ccp_alpha": 0.01, "criterion": "gini", "bootstrap": True, "max_samples": 0.5},
        {"bootstrap": False, "sample_weight": np.arange(400) % 4 / 3},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_results_are_exactly_scikit_learns(splitter, settings):
    ours, stock = both(TABLE[:400], LABELS[:400], splitter=splitter, **settings)
    assert_same(ours, stock, TABLE)
    assert_allclose(ours.feature_importances_, stock.feature_importances_)


def test_parameters_and_defaults_are_scikit_learns():
    ours, stock = hsi.ForestClassifier().get_params(), RandomForestClassifier().get_params()
    assert dict(ours.items() - stock.items()) == {"splitter": "best", "bootstrap": "auto"}
    assert stock.keys() - ours.keys() == {"warm_start"}


def test_out_of_bag_score():
    ours, stock = both(TABLE[:200], LABELS[:200], 30, oob_score=True)
    assert ours.oob_score_ == stock.oob_score_
    assert_array_equal(ours.oob_decision_function_, stock.oob_decision_function_)
    assert not hasattr(ours.set_params(oob_score=False).fit(TABLE[:9], LABELS[:9]), "oob_score_")


@pytest.mark.parametrize("splitter", STOCK)
def test_values_on_and_beside_each_threshold(splitter):
    # Halfway between neighbouring float32 values lies a threshold that float32 cannot hold.
    X = (3000 + np.arange(200) * np.spacing(np.float32(3000))).astype(np.float32)
    X = np.concatenate([X, -X, np.random.default_rng(0).normal(size=200)])[:, None]
    ours, stock = both(X, np.arange(600) % 3, 3, splitter)
    exact = np.concatenate([tree.tree_.threshold for tree in stock.estimators_])[:, None]
    near = exact.astype(np.float32)
    for values in (exact, near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)):
        assert_same(ours, stock, values)


@pytest.mark.parametrize("settings", [{}, {"max_depth": 4}])
@pytest.mark.parametrize("n_estimators", [2, 4, 6])
def test_ties_go_to_the_first_class(n_estimators, settings):
    X = TABLE.round()
    ours, stock = both(X[:30], np.arange(30) % 2, n_estimators, **settings)
    assert (stock.predict_proba(X) == 0.5).any()
    assert_same(ours, stock, X)


def test_one_class_constant_bands_and_constraints():
    assert_same(*both(TABLE[:20], np.full(20, 7)), TABLE)
    assert_same(*both(np.ones((20, 12)), LABELS[:20]), TABLE)
    constrained = {"monotonic_cst": [1, -1, 0] * 4, "criterion": "gini"}
    assert_same(*both(TABLE[:200], NUMBERS[:200] % 2, **constrained), TABLE)


def test_a_very_deep_tree():
    X = np.arange(600.0)[:, None]
    ours, stock = both(X, np.arange(600) % 2, 1, bootstrap=False)
    assert stock.estimators_[0].get_depth() > 500
    assert_same(pickle.loads(pickle.dumps(ours)), stock, X)


@pytest.fixture(scope="module")
def forests():
    return both(100 * TABLE[:300], LABELS[:300], 12)


def test_any_type_layout_and_number_of_rows(forests):
    X = 100 * TABLE
    for table in (X.astype("int16"), X.astype(">f4"), np.asfortranarray(X), X[::-3]):
        assert_same(*forests, table)
    for n_rows in (1, 511, 512, 513):
        assert_same(*forests, X[:n_rows])


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e39])
def test_values_that_float32_cannot_hold_are_refused(forests, value):
    X = TABLE.copy()
    X[-1, -1] = value
    for call in (forests[0].predict, lambda X: hsi.ForestClassifier().fit(X, LABELS)):
        with pytest.raises(ValueError, match=r"NaN or infinity|too large for float32"):
            call(X)


@pytest.mark.parametrize(("weights", "fault"), [([1, -1, 1], "Negative"), ([1, 1], "inconsistent")])
def test_bad_weights_are_refused(weights, fault):
    with pytest.raises(ValueError, match=fault):
        hsi.ForestClassifier().fit(TABLE[:3], LABELS[:3], weights)


def test_a_failed_fit_leaves_no_trees():
    forest = hsi.ForestClassifier(2).fit(TABLE[:50], LABELS[:50])
    with pytest.raises(ValueError, match="NaN"):
        forest.fit([[np.nan]], [1])
    with pytest.raises(NotFittedError):
        forest.predict([[1.0]])


def test_pixels_are_trained_on_without_their_masked_rows():
    cube = hsi.make_potatoes(1, shape=(20, 20), n_bands=16, random_state=0).cubes[0]
    X = hsi.BackgroundRemover().fit_transform(hsi.to_pixels(cube))
    y, weights, kept = np.where(X.masked, 9, X.row % 3), 1 + X.col % 4, ~X.masked
    assert 0 < kept.sum() < len(X)
    ours = hsi.ForestClassifier(5, random_state=0).fit(X, y, weights)
    plain = hsi.ForestClassifier(5, random_state=0)
    assert_same(ours, plain.fit(np.asarray(X)[kept], y[kept], weights[kept]), X)
    with pytest.raises(ValueError, match=r"wavelengths .* differ"):
        ours.predict(hsi.to_pixels(hsi.Cube(cube.data, cube.wavelengths + 100)))


@pytest.mark.parametrize(("budget", "n_jobs", "used"), [(1, None, 1), (2, None, 2), (1, 3, 3)])
def test_training_keeps_to_the_thread_budget(monkeypatch, budget, n_jobs, used):
    seen, fit = [], RandomForestClassifier.fit
    monkeypatch.setattr(
        RandomForestClassifier, "fit", lambda self, *a: seen.append(self.n_jobs) or fit(self, *a)
    )
    with threadpool_limits(budget):
        hsi.ForestClassifier(3, criterion="entropy", n_jobs=n_jobs).fit(TABLE[:50], LABELS[:50])
    assert seen == [used]


def test_saved_forests_are_small_and_plain(forests):
    ours, stock = forests
    assert len(pickle.dumps(ours)) < len(pickle.dumps(stock)) / 5
    assert b"sklearn.tree" not in pickle.dumps(ours)
    assert_same(skops.io.loads(skops.io.dumps(ours), [hsi.ForestClassifier]), stock, 100 * TABLE)


def reloaded(forest, **arrays):
    state = forest.__getstate__()
    copy = hsi.ForestClassifier()
    copy.__setstate__({**state, "trees_": {**state["trees_"], **arrays}})
    return copy


def test_a_forest_saved_in_the_other_byte_order(forests):
    ours, stock = forests
    swapped = {name: a.astype(a.dtype.newbyteorder()) for name, a in ours.trees_.items()}
    assert_same(reloaded(ours, **swapped), stock, 100 * TABLE)


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [
        ("roots", 1, 10**6),
        ("strides", 0, 10**9),
        ("children", 0, 0),
        ("children", 0, 2**32 - 1),
        ("children", -1, 0),
        ("features", -1, 12),
        ("thresholds", -1, 0),
        ("thresholds", 0, np.nan),
        ("outcomes", -1, 10**6),
        ("shares", 0, np.nan),
    ],
)
def test_a_damaged_value_is_refused(forests, name, index, value):
    array = forests[0].trees_[name].copy()
    array[index] = value
    with pytest.raises(ValueError, match="saved forest is damaged"):
        reloaded(forests[0], **{name: array})


def test_damaged_arrays_are_refused(forests):
    ours = forests[0]
    for name, array in ours.trees_.items():
        for damaged in (array[:-1], array[:0], array[None], array.astype(complex), list(array)):
            with pytest.raises(ValueError, match="saved forest is damaged"):
                reloaded(ours, **{name: damaged})
    for change in ({"n_features_in_": 3}, {"classes_": np.arange(2)}, {"trees_": {}}):
        with pytest.raises(ValueError, match="saved forest is damaged"):
            hsi.ForestClassifier().__setstate__({**ours.__getstate__(), **change})
