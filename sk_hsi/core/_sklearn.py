"""Every private scikit-learn name that we rely on, so that an upgrade touches one file."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from sklearn import get_config
from sklearn.base import _fit_context
from sklearn.metrics._scorer import _BaseScorer as BaseScorer
from sklearn.metrics._scorer import _MultimetricScorer as MultimetricScorer
from sklearn.metrics._scorer import _PassthroughScorer as PassthroughScorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import _insert_error_scores as insert_error_scores
from sklearn.model_selection._validation import _score as score
from sklearn.model_selection._validation import (
    _warn_or_raise_about_fit_failures as warn_or_raise_about_fit_failures,
)
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils._set_output import _wrap_data_with_container as wrap_output
from sklearn.utils.metaestimators import _safe_split as take_fold
from sklearn.utils.validation import _check_feature_names_in as check_feature_names_in
from sklearn.utils.validation import _check_method_params as check_method_params

__all__ = [
    "BaseScorer",
    "BaseSearchCV",
    "HasMethods",
    "Interval",
    "PassthroughScorer",
    "StrOptions",
    "check_feature_names_in",
    "check_method_params",
    "fit_context",
    "format_results",
    "insert_error_scores",
    "metadata_requests",
    "named_scorers",
    "route_search_params",
    "routing_enabled",
    "score",
    "take_fold",
    "take_rows",
    "warn_or_raise_about_fit_failures",
    "wrap_output",
]


def tree_type() -> Any:
    """Return the class of a decision tree's arrays, whose import is slow and seldom needed."""
    from sklearn.tree._tree import Tree

    return Tree


def routing_enabled() -> bool:
    """Tell whether scikit-learn routes metadata by request."""
    return get_config()["enable_metadata_routing"]


def metadata_requests(estimator: Any) -> str | None:
    """Describe what ``set_fit_request`` and the like have set on an estimator, if anything."""
    requests = vars(estimator).get("_metadata_request")
    return None if requests is None else str(requests)


def named_scorers(scorer: Any) -> dict[str, Any] | None:
    """Return the scorers that make up a scorer of several metrics, or None for any other."""
    return scorer._scorers if isinstance(scorer, MultimetricScorer) else None


def route_search_params(
    search: BaseSearchCV, params: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Divide a search's fit parameters among its estimator, its scorer and its splitter."""
    routed = search._get_routed_params_for_fit(params)
    return dict(routed.estimator.fit), dict(routed.scorer.score), dict(routed.splitter.split)


def format_results(
    search: BaseSearchCV, candidates: list[dict[str, Any]], results: list[dict[str, Any]]
) -> dict[str, Any]:
    """Return ``cv_results_``, from each candidate's result on each fold in turn."""
    return search._format_results(candidates, search.n_splits_, results)


def is_set_to_frames(estimator: object) -> bool:
    """Tell whether ``set_output`` asked this estimator for frames, whatever the global setting."""
    config = getattr(estimator, "_sklearn_output_config", {})
    return config.get("transform", "default") != "default"


def _forget(estimator: Any) -> None:
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)


def fit_context(*, prefer_skip_nested_validation: bool) -> Callable[[Any], Any]:
    """Decorate ``fit`` as scikit-learn does, and let no two fits mix.

    An earlier fit is forgotten first, and one that fails leaves the estimator unfitted.
    """

    def decorate(fit: Any) -> Any:
        validated = _fit_context(prefer_skip_nested_validation=prefer_skip_nested_validation)(fit)

        @wraps(fit)
        def fit_afresh(estimator: Any, *args: Any, **kwargs: Any) -> Any:
            _forget(estimator)
            try:
                return validated(estimator, *args, **kwargs)
            except BaseException:
                _forget(estimator)
                raise

        return fit_afresh

    return decorate
