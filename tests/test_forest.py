"""The forest, against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

import sk_hsi as hsi

STOCK = {"best": RandomForestClassifier, "random": ExtraTreesClassifier}
TABLE, NUMBERS = make_classification(3001, 12, n_informative=6, n_classes=5, random_state=0)
LABELS = np.array(["soil", "grass", "water", "road", "roof"])[NUMBERS]


def both(X, y, n_estimators=10, splitter="best", sample_weight=None, **settings):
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
        {"max_leaf_nodes": 30, "class_weight": {"soil": 9}},
        {"ccp_alpha": 0.01, "bootstrap": True, "max_samples": 0.5},
        {"bootstrap": False, "sample_weight": np.arange(400) % 4 / 3},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_results_are_exactly_scikit_learns(splitter, settings):
    ours, stock = both(TABLE[:400], LABELS[:400], splitter=splitter, **settings)
    assert_same(ours, stock, TABLE)
    assert_array_equal(ours.feature_importances_, stock.feature_importances_)
