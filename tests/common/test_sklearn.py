"""scikit-learn's and imbalanced-learn's own checks, on every public estimator."""

import pytest
from imblearn.utils.estimator_checks import parametrize_with_checks as with_sampler_checks
from sklearn.base import clone
from sklearn.utils import estimator_checks as checks

import sk_hsi as hsi

from ..estimators import ESTIMATORS, STEPS, for_tables, name_of

pytestmark = pytest.mark.filterwarnings("ignore")

WITHOUT_IMAGES = [hsi.RXDOutlierRemover(), hsi.SOSOutlierRemover(), hsi.COPODOutlierRemover()]

# These take classes_ to be the labels of y. An open set has one more, the unknown.
CLOSED_SET_CHECKS = ["check_classifiers_classes", "check_classifiers_train"]
# The only other checks that may be waived. scikit-learn's own versions fail them too.
WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
EXEMPT_FROM_WEIGHT_CHECKS = {
    "ForestClassifier": "Repeating a row changes the bootstrap's random draws.",
    "SVMClassifier": "Repeating a row changes the default gamma, and where the solver stops.",
}


@pytest.mark.parametrize("estimator", [*map(for_tables, ESTIMATORS), *WITHOUT_IMAGES], ids=name_of)
def test_check_estimator(estimator):
    reason = EXEMPT_FROM_WEIGHT_CHECKS.get(type(estimator).__name__)
    exempt = dict.fromkeys(WEIGHT_CHECKS, reason) if reason else None
    if isinstance(estimator, hsi.OpenSetClassifier):
        exempt = dict.fromkeys(CLOSED_SET_CHECKS, "classes_ also holds the unknown label.")
    results = checks.check_estimator(estimator, on_fail=None, expected_failed_checks=exempt)
    failures = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failures
    assert sum(result["status"] == "passed" for result in results) > 30
    checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("step", STEPS, ids=name_of)
def test_feature_names_and_set_output(step):
    for check in (
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
    ):
        check(type(step).__name__, for_tables(step))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_parameters_are_validated(estimator):
    checks.check_param_validation(type(estimator).__name__, clone(estimator))


@with_sampler_checks([hsi.DropRows(hsi.RXDOutlierRemover())])
def test_sampler_checks(estimator, check):
    check(estimator)
