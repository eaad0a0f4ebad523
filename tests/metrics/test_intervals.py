import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score
from sklearn.naive_bayes import GaussianNB

import sk_hsi as hsi


def scored(right, groups, **options):
    return hsi.accuracy_report(np.ones(len(right), int), 1 * right, groups=groups, **options)


@pytest.mark.parametrize("n_right", [0, 12, 27, 30])
def test_independent_objects_get_about_the_exact_binomial_interval(n_right):
    interval = scored(np.arange(30) < n_right, range(30)).interval
    exact = stats.binomtest(n_right, 30).proportion_ci()
    assert interval == pytest.approx((*exact, 30), abs=0.005)


def test_copies_of_a_pixel_add_no_certainty():
    groups = np.repeat(range(30), 100)
    exact = stats.binomtest(21, 30).proportion_ci()
    assert scored(groups < 21, groups).interval[:2] == pytest.approx(exact, abs=0.02)
    assert scored(groups < 30, groups).interval[:2] == pytest.approx((0.905, 1), abs=0.001)
    assert scored(np.arange(3000) > 0, groups).interval.low < 0.91


def test_independent_errors_get_the_chi_squared_interval():
    errors = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    report = hsi.regression_report(np.zeros(200), errors, groups=range(200))
    exact = np.sqrt(errors @ errors / stats.chi2.ppf([0.975, 0.025], 200))
    assert report.interval[:2] == pytest.approx(exact, abs=0.005)
    assert hsi.regression_report([1, 2], [1, 2], groups=[1, 2]).interval == (0, 0, 2)


def test_intervals_hold_the_truth_with_few_unequal_groups():
    rng, held = np.random.default_rng(0), []
    for _ in range(150):
        groups = np.repeat(range(12), np.ceil(rng.lognormal(3, 1, 12)).astype(int))
        right = rng.random(len(groups)) < rng.beta(3, 3, 12)[groups]
        errors = rng.normal(size=12)[groups] + rng.normal(size=len(groups))
        share = scored(right, groups).interval
        rms = hsi.regression_report(np.zeros(len(groups)), errors, groups=groups).interval
        held.append(
            [share.low < 0.5 < share.high, rms.low < 2**0.5 < rms.high, share[1] - share[0]]
        )
    *coverage, width = np.mean(held, axis=0)
    assert min(coverage) > 0.9
    assert width < 0.45


def test_the_interval_is_printed_and_in_the_json_if_there_are_two_groups():
    true, said = [1, 1, 2, 2], [1, 2, 2, 2]
    for make in (hsi.accuracy_report, hsi.regression_report):
        report = make(true, said, objects=[1, 1, 2, 2])
        assert "95% interval of" in str(report)
        assert json.loads(json.dumps(report.to_dict()))["interval"]["n_groups"] == 2
        for none in (make(true, said), make(true, said, objects=[1, 1, 2, 2], groups=[7] * 4)):
            assert none.to_dict()["interval"] is None
            assert "interval" not in str(none)


def test_the_objects_of_a_single_group_give_no_interval():
    labels = np.array([[1, 1, 0, 2, 2, 0, 1, 1]])
    X, y, _ = hsi.labelled_pixels(labels[..., None] + np.ones(2), labels)
    model = GaussianNB().fit(X, y)
    assert hsi.holdout_report(model, X, y).interval.n_groups == 3
    assert hsi.holdout_report(model, X, y, groups=["monday"] * 6).interval is None


def test_f1_equals_scikit_learns():
    true, said = np.random.default_rng(0).integers(0, [[4], [3]], (2, 50))
    report = hsi.accuracy_report(true, said)
    np.testing.assert_allclose(report.f1, f1_score(true, said, average=None))
    np.testing.assert_array_equal(report.users_accuracy, report.precision)
    np.testing.assert_array_equal(report.per_class["producers_accuracy"], report.recall)


def test_the_majority_is_the_best_constant_by_pixel_and_by_object():
    true = [1] * 4 + [2] * 3
    report = hsi.accuracy_report(true, true, objects=[0, 0, 0, 0, 1, 2, 3])
    assert report.majority.overall_accuracy == 4 / 7
    assert report.majority.by_object.overall_accuracy == 3 / 4
    assert "Warning" not in str(report)


def test_a_baseline_that_does_as_well_is_warned_of():
    classes = hsi.accuracy_report([1, 1, 2], [1, 2, 2])
    assert classes.notes()[-1].startswith("Warning: Majority class: 66.7%, no worse")
    values = hsi.regression_report([0, 2], [2, 0], training_mean=1)
    assert values.notes()[-1].startswith("Warning: Training mean: An RMSEP of 1.00, no worse")
    assert "Warning" not in str(hsi.regression_report([0, 2], [0, 1], training_mean=1))


def test_equal_groups_are_compared_as_in_a_paired_t_test():
    rng, groups = np.random.default_rng(0), np.repeat(range(8), 500)
    right = rng.random((2, 4000)) < rng.uniform([[0.6], [0.4]], 0.9, (2, 8))[:, groups]
    # The second report has its rows in another order, as from other folds.
    order = rng.permutation(4000)
    first = scored(right[0], groups, rows=range(4000))
    comparison = hsi.compare_reports(first, scored(right[1, order], groups[order], rows=order))
    test = stats.ttest_rel(*right.reshape(2, 8, 500).mean(axis=2))
    assert comparison.p_value == pytest.approx(test.pvalue, rel=0.001)
    assert comparison.interval[:2] == pytest.approx(test.confidence_interval(), abs=1e-4)
    assert json.loads(json.dumps(comparison.to_dict()))["interval"]["n_groups"] == 8
    assert hsi.compare_reports(first, first).p_value == 1


def test_three_objects_prove_no_difference():
    first, second = (scored(np.full(3, right), range(3)) for right in (True, False))
    assert hsi.compare_reports(first, second).p_value > 0.05


def test_errors_of_values_are_compared():
    errors, groups = np.random.default_rng(0).normal(size=60), np.arange(60) // 3
    first, second = (hsi.regression_report(np.zeros(60), k * errors, groups=groups) for k in (1, 2))
    comparison = hsi.compare_reports(first, second)
    assert comparison.difference == pytest.approx(-first.rmsep)
    assert comparison.interval.high < 0
    assert str(comparison).startswith("RMSEP by row")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rows": [0, 1, 3]}, "different rows"),
        ({"y_true": [1, 2, 1]}, "different rows"),
        ({"groups": [0, 1, 1]}, "different groups"),
        ({"groups": None}, "needs groups"),
    ],
)
def test_different_tests_are_not_compared(change, cause):
    given = {"y_true": [1, 1, 2], "y_pred": [1, 1, 1], "groups": [0, 0, 1], "rows": [0, 1, 2]}
    with pytest.raises(ValueError, match=cause):
        hsi.compare_reports(hsi.accuracy_report(**given), hsi.accuracy_report(**given | change))
