import json

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_val_score

import sk_hsi as hsi


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 5))
    return X, X @ [1, 2, 0, 0, 0] + rng.normal(0, 0.3, 60), np.arange(60) // 6


def test_a_case_worked_by_hand():
    # The errors are 1, 0, -1 and 2; the values lie 3, 1, 1 and 3 from their mean.
    report = hsi.regression_report([0, 2, 4, 6], [1, 2, 3, 8], training_mean=2)
    expected = {"rmsep": 1.5**0.5, "bias": 0.5, "r2": 1 - 6 / 20, "rpd": (20 / 3 / 1.5) ** 0.5}
    assert report.scores == pytest.approx(expected)
    assert report.rmsep_of_mean == pytest.approx(6**0.5)
    assert hsi.regression_report([0, 2, 4, 6], [1, 2, 3, 8]).rmsep_of_mean == pytest.approx(5**0.5)


def test_nan_is_unlabelled_or_masked():
    report = hsi.regression_report([0, np.nan, 2, 7], [0, 9, np.nan, 99], masked=[0, 0, 0, 1])
    assert (report.measured.tolist(), report.predicted.tolist()) == ([0, 2, 7], [0, 3, 3])
    assert "2 test row(s) were masked" in str(report)


def test_objects_take_the_mean_of_what_is_not_masked():
    predicted = [1, 2, np.nan, 6, 8, 9, np.nan, np.nan]
    objects = [5, 5, 5, 1, 1, 3, 3, 3]
    by_object = hsi.regression_report(
        [1, 1, 1, 5, 5, 9, 9, 9], predicted, objects=objects
    ).by_object
    assert by_object.measured.tolist() == [1, 5, 9]
    assert by_object.predicted.tolist() == [1.5, 7, 5]
    assert by_object.masked.tolist() == [False, False, True]


def test_groups_count_only_if_each_has_one_value():
    assert hsi.regression_report([1, 1, 3], [0, 2, 3], groups=list("aab")).by_object.rmsep == 0
    assert hsi.regression_report([1, 2, 3], [0, 2, 3], groups=list("aab")).by_object is None


@pytest.mark.parametrize(("measured", "predicted"), [([0.1] * 3, [1, 2, 3]), ([1, 2], [1, 2])])
def test_undefined_scores_print_and_become_json(measured, predicted):
    report = hsi.regression_report(measured, predicted, folds=range(len(measured)))
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["rpd"] is None
    assert "nan" not in str(report)


@pytest.mark.parametrize(
    ("measured", "message"),
    [
        (["wet", "dry"], "must hold numbers"),
        ([[1, 2], [3, 4]], "one value for each row"),
        ([1, np.inf], "infinite"),
        ([np.nan, np.nan], "no measured value"),
    ],
)
def test_bad_values_are_refused(measured, message):
    with pytest.raises(ValueError, match=message):
        hsi.regression_report(measured, [1, 2])


def test_cross_validation_equals_scikit_learn(table):
    X, y, groups = table
    report = hsi.cross_val_report(Ridge(), X, y, groups=groups)
    split = {"cv": GroupKFold(5), "groups": groups}
    predicted = cross_val_predict(Ridge(), X, y, **split)
    assert report.rmsep == pytest.approx(root_mean_squared_error(y, predicted))
    assert report.r2 == pytest.approx(r2_score(y, predicted))
    assert report.fold_scores.r2.tolist() == pytest.approx(cross_val_score(Ridge(), X, y, **split))
    means = cross_val_predict(DummyRegressor(), X, y, **split)
    assert report.rmsep_of_mean == pytest.approx(root_mean_squared_error(y, means))
    assert dict(zip(report.measured, report.groups, strict=True)) == dict(
        zip(y, groups, strict=True)
    )


def test_whole_numbers_are_values_to_a_regressor_and_nan_is_left_out(table):
    X, y, groups = table
    y = np.where(np.arange(60) % 7, y.round(), np.nan)
    report = hsi.cross_val_report(Ridge(), X, y, groups=groups)
    assert sorted(report.measured) == sorted(y[~np.isnan(y)])
    model = Ridge().fit(X[:30], table[1][:30])
    known = ~np.isnan(y)
    expected = root_mean_squared_error(y[known], model.predict(X[known]))
    assert hsi.holdout_report(model, X, y).rmsep == pytest.approx(expected)


def test_coordinates_find_values_that_follow_position():
    rng = np.random.default_rng(0)
    X = hsi.to_pixels(rng.normal(size=(6, 10, 4)))
    odd = X.row % 2 == 1
    report = hsi.cross_val_report(Ridge(), X, X.col / 2, cv=[(odd, ~odd)])
    assert (report.coordinates.rmsep, report.overlap) == (0, 1)
    assert report.rmsep > 1


def test_coordinates_take_the_mean_of_other_images():
    X = hsi.to_pixels([np.ones((1, 2, 3)) * n for n in (1, 2, 3)])
    y = np.array([1, 10, 2, 20, 0, 0.5])
    report = hsi.cross_val_report(Ridge(), X, y, cv=[(X.image < 2, X.image == 2)])
    assert report.coordinates.predicted.tolist() == [1.5, 15]


def test_objects_are_compared_with_the_training_mean_too():
    report = hsi.regression_report([9] * 4, [8] * 4, objects=[1, 1, 2, 2], training_mean=7)
    assert report.by_object.rmsep_of_mean == report.to_dict()["by_object"]["rmsep_of_mean"] == 2
