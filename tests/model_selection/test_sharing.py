import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline

import sk_hsi as hsi
from sk_hsi._utils._shared_work import shared_work

CALLS = []


class Sharing(ClassifierMixin, BaseEstimator):
    def __init__(self, number=0):
        self.number = number

    def fit(self, X, y):
        CALLS.append("fit")
        total = shared_work(self).get("sum", lambda: CALLS.append("sum") or np.sum(np.asarray(X)))
        assert total == np.sum(np.asarray(X))
        self.model_ = GaussianNB(var_smoothing=self.number).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.fixture(autouse=True)
def _no_calls():
    CALLS.clear()


def fitted(pixels, pipeline, grid, kind=hsi.PipelineSearchCV, **options):
    X, y, groups = pixels
    options = {"cv": GroupKFold(2), "refit": False, "error_score": "raise", **options}
    return kind(pipeline, grid, **options).fit(X, y, groups=groups)


def test_neighbours_share_only_on_the_same_rows(potato_pixels):
    pipeline = Pipeline([("first", "passthrough"), ("last", Sharing())])
    fitted(potato_pixels, pipeline, {"first": [hsi.SNV(), hsi.MSC()], "last__number": [0, 1, 2]})
    assert (CALLS.count("fit"), CALLS.count("sum")) == (12, 4)


def test_an_estimator_inside_a_step_shares_nothing(potato_pixels):
    bag = BaggingClassifier(Sharing(), 2, max_samples=0.5, random_state=0)
    fitted(potato_pixels, bag, {"estimator__number": [0, 1]})
    assert CALLS.count("sum") == CALLS.count("fit") == 8


@pytest.mark.parametrize(
    ("last", "grid"),
    [
        (hsi.SVMClassifier(), {"last__C": [0.1, 10, 100], "last__gamma": ["scale", 0.5]}),
        (hsi.PLSDAClassifier(), {"last__n_components": [2, 9, 4]}),
        (hsi.ForestClassifier(5, random_state=0), {"last__splitter": ["best", "random"]}),
        (hsi.ForestClassifier(5, random_state=0), {"last__max_depth": [2, None]}),
    ],
)
def test_shared_work_changes_no_score(potato_pixels, last, grid):
    pipeline = Pipeline([("first", hsi.SNV()), ("last", last)])
    grid = {"first": [hsi.SNV(), "passthrough"], **grid}
    ours = fitted(potato_pixels, pipeline, grid).cv_results_
    stock = fitted(potato_pixels, pipeline, grid, GridSearchCV).cv_results_
    assert_array_equal(ours["mean_test_score"], stock["mean_test_score"])


TWINS = Pipeline([("bands", "passthrough"), ("a", None), ("b", None), ("last", Sharing())])
GRID = {
    "bands": ["passthrough", hsi.BandSelector()],
    "a": [None, hsi.SNV()],
    "b": [None, hsi.SNV()],
}


def test_twins_are_fitted_and_listed_once(potato_pixels):
    search = fitted(potato_pixels, TWINS, GRID)
    # With no SNV, one or two.
    assert CALLS.count("fit") == 3 * 2
    assert search.leaderboard()["rank"].min() == 1
    assert sorted(search.leaderboard().index) == [0, 2, 6]
    stock = fitted(potato_pixels, TWINS, GRID, GridSearchCV)
    assert_array_equal(search.cv_results_["mean_test_score"], stock.cv_results_["mean_test_score"])


def test_optuna_fits_and_lists_twins_once(potato_pixels):
    search = fitted(potato_pixels, TWINS, GRID, hsi.OptunaPipelineSearchCV, prune=False)
    assert (len(search.cv_results_["params"]), len(search.leaderboard())) == (8, 3)
    assert CALLS.count("fit") == 3 * 2


def test_a_scorer_that_reads_the_names_sees_no_twins(potato_pixels):
    def scorer(model, X, y):
        return (model["a"] is None) + 2 * (model["bands"] == "passthrough")

    search = fitted(potato_pixels, TWINS, GRID, scoring=scorer)
    assert search.cv_results_["mean_test_score"].tolist() == [3, 1, 3, 1, 2, 0, 2, 0]


def test_a_chosen_twin_is_the_one_listed(potato_pixels):
    search = fitted(potato_pixels, TWINS, GRID, refit=lambda results: 5)
    assert sorted(search.leaderboard().index) == [0, 5, 6]
