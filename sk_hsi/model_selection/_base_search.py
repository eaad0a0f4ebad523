"""What our searches share: safe folds, scikit-learn's results, and the refit."""

import copy
import warnings
from dataclasses import replace
from functools import wraps
from numbers import Integral
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._utils._text import short_name
from ..core._classes import Target, known_target
from ..core._labelled import in_model_classes
from ..core._match import check_wavelengths, match_input
from ..core._pixels import Pixels
from ..core._record import own_record, remember_input
from ..core._routing import last_step_groups
from ..core._runner import masked_by
from ..core._sklearn import (
    BaseSearchCV,
    Interval,
    check_method_params,
    fit_context,
    format_results,
    insert_error_scores,
    named_scorers,
    route_search_params,
    take_rows,
    warn_or_raise_about_fit_failures,
)
from ..core._training import fit_model
from ..core._walk import check_image_is_kept
from ._cap import cap_rows
from ._guards import Split, is_default_cv, safe_splits, untestable_classes
from ._masked_scores import counting_masks
from ._prefixes import Candidate, Job, Result, error_of
from ._pruning import was_pruned
from ._workers import local_parallelism


class AllFitsFailedError(ValueError):
    """No candidate could be fitted on any fold. The message ends with a traceback."""


def _matching_bands(name: str) -> Any:
    """Override a method of scikit-learn's searches, so that ``X`` is matched to the bands first.

    A winner made of stock steps cannot take its training bands from new `Pixels` by itself.
    """

    def inherited(search: "BasePipelineSearch") -> Any:
        return getattr(super(BasePipelineSearch, search), name)

    @wraps(getattr(BaseSearchCV, name))
    def method(self: "BasePipelineSearch", X: Any, *args: Any, **params: Any) -> Any:
        return inherited(self)(self._matched(X), *args, **params)

    return available_if(inherited)(method)


class BasePipelineSearch(BaseSearchCV):
    """A search over pipelines. Subclasses supply ``_search``."""

    _parameter_constraints = {
        **BaseSearchCV._parameter_constraints,
        "progress": ["boolean"],
        "max_per_group": [Interval(Integral, 1, None, closed="left"), None],
    }
    max_per_group: int | None = None
    # Whether a candidate may be stopped before the last fold.
    _prunes = False
    twin_of_: list[int]

    predict = _matching_bands("predict")
    predict_proba = _matching_bands("predict_proba")
    predict_log_proba = _matching_bands("predict_log_proba")
    decision_function = _matching_bands("decision_function")
    score_samples = _matching_bands("score_samples")
    transform = _matching_bands("transform")

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator as the candidates were: a masked pixel counts as an error."""
        X, search = self._matched(X), copy.copy(self)
        if isinstance(X, Pixels) and self.refit:
            if X.labels is not None and is_classifier(self.best_estimator_):
                y, _ = in_model_classes(self, X, np.asarray(y))
            masked = masked_by(self.best_estimator_, X)
            search.best_estimator_ = counting_masks(self.best_estimator_, masked, y)
        return BaseSearchCV.score(search, X, y, **params)

    def _matched(self, X: Any) -> Any:
        check_is_fitted(self)
        if isinstance(X, Pixels):
            return match_input(self, X)
        check_wavelengths(own_record(self), X)
        return X

    def _search(self, job: Job, splits: list[Split]) -> tuple[list[dict[str, Any]], list[Result]]:
        """Return the candidates' parameters, and their results on each fold in turn.

        It also sets ``twin_of_``.
        """
        raise NotImplementedError

    def _metric(self) -> str | None:
        return self.refit if isinstance(self.refit, str) else None

    def _with(self, params: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(params, safe=False))

    def _candidate(self, params: dict[str, Any], job: Job) -> Candidate:
        estimator = self._with(params)
        if isinstance(job.X, Pixels):
            check_image_is_kept(estimator)
        candidate = Candidate(estimator, job)
        if candidate.pairwise and self.capped_rows_ is not None:
            raise ValueError(
                "max_per_group cannot thin a precomputed kernel, which has a column for each "
                "training row. Thin the rows before computing the kernel."
            )
        return candidate

    def get_metadata_routing(self) -> MetadataRouter:
        """Return where metadata go: as in `GridSearchCV`, and ``groups`` to what uses them here.

        Returns
        -------
        MetadataRouter
        """
        router = super().get_metadata_routing()
        # The default folds and the limit on each group ask for groups as this splitter does.
        mapping = MethodMapping().add(caller="fit", callee="split")
        if is_default_cv(self.cv):
            router.add(splitter=GroupKFold(), method_mapping=mapping)
        if self.max_per_group is not None:
            router.add(max_per_group=GroupKFold(), method_mapping=mapping)
        return router

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """Score the candidates by cross-validation, and refit the best on all rows.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,)
        groups : array-like of shape (n_pixels,), optional
            By default those that `Pixels` carries.
        **params
            As in `GridSearchCV`: passed to the steps as ``step__name`` or, with metadata routing
            enabled, to the steps, scorers and splitter that request them.

        Returns
        -------
        self
        """
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=self.error_score == "raise")
        if metrics := named_scorers(scorer):
            self._check_refit(metrics)
        remember_input(self, X, y)
        target = known_target(X, self.estimator)
        if isinstance(X, Pixels):
            # A fold must be scored even if its images are far brighter than the others.
            X = replace(X, check_input=False, target=None if target == "auto" else target)
        X, y = indexable(X, y)
        if groups is not None:
            params["groups"] = groups
        fit_params, score_params, split_params = route_search_params(self, params)
        self.cv_, splits = safe_splits(self.cv, X, y, target, **split_params)
        groups = split_params.get("groups", groups)
        splits = self._cap(X, y, groups, splits, target)
        self.n_splits_ = len(splits)
        self.untestable_classes_ = untestable_classes(y, splits, target)
        if len(self.untestable_classes_):
            warnings.warn(
                f"Classes {self.untestable_classes_.tolist()} are tested in a fold that has no "
                "training pixel of them, usually because they lie in a single group. Every "
                "candidate gets those pixels wrong. See untestable_classes_.",
                stacklevel=4,
            )
        job = Job(X, y, scorer, self.error_score, self.return_train_score, fit_params, score_params)
        if groups is not None:
            job.groups = np.asarray(groups)
        candidates, results = self._search(job, splits)
        try:
            warn_or_raise_about_fit_failures(results, self.error_score)
        except ValueError as error:
            raise AllFitsFailedError(*error.args) from None
        if callable(self.scoring):
            insert_error_scores(results, self.error_score)
        self.cv_results_ = self._tabulate(candidates, results)
        self.scorer_ = metrics or scorer
        # Only now is it known whether a scoring function returns several metrics.
        self.multimetric_ = isinstance(results[0]["test_scores"], dict)
        if self.multimetric_:
            self._check_refit(results[0]["test_scores"])
        self._choose(self.refit if self.multimetric_ and isinstance(self.refit, str) else "score")
        if self.refit:
            self._refit(job)
        return self

    def _check_refit(self, metrics: dict[str, Any]) -> None:
        if not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise ValueError(
                f"For multi-metric scoring, the parameter refit must be set to a scorer key, one "
                f"of {list(metrics)}, or to a callable or False, not {self.refit!r}."
            )

    def _cap(self, X: Any, y: Any, groups: Any, splits: list[Split], target: Target) -> list[Split]:
        """Thin the training rows of the folds, and choose those of the refit."""
        self.capped_rows_ = None
        if self.max_per_group is None:
            return splits
        trains, tests = zip(*splits, strict=True)
        every_row = np.arange(np.shape(X)[0])
        kept, *thinned = cap_rows([every_row, *trains], X, y, groups, self.max_per_group, target)
        if len(kept) == len(every_row):
            return splits
        self.capped_rows_ = kept
        return list(zip(thinned, tests, strict=True))

    def _tabulate(self, candidates: list[dict[str, Any]], results: list[Result]) -> dict[str, Any]:
        keys = ["fit_time", "score_time", "test_scores"]
        if self.return_train_score:
            keys.append("train_scores")
        scores = [{key: result[key] for key in keys} for result in results]
        with warnings.catch_warnings():
            if self._prunes:
                # Pruned candidates have no mean by design, and failures have their own warning.
                warnings.filterwarnings("ignore", "One or more of the (test|train) scores")
            table = format_results(self, candidates, scores)
        each = [results[i : i + self.n_splits_] for i in range(0, len(results), self.n_splits_)]
        table["error"] = [next(filter(None, map(error_of, folds)), None) for folds in each]
        if self._prunes:
            table["pruned"] = np.array([was_pruned(folds, self._metric()) for folds in each])
        return table

    def _choose(self, metric: str) -> None:
        """Set the best candidate, unless there are several metrics and none is named."""
        if self.multimetric_ and not self.refit:
            return
        results = self.cv_results_
        if callable(self.refit):
            best = self.refit(results)
            if not isinstance(best, Integral):
                raise TypeError(f"refit must return the index of a candidate, not {best!r}.")
            if int(best) not in range(len(results["params"])):
                raise IndexError(f"refit returned {best}, which is the index of no candidate.")
        else:
            best = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][best]
        self.best_index_, self.best_params_ = best, results["params"][best]

    def _refit(self, job: Job) -> None:
        start = perf_counter()
        self.best_estimator_ = self._with(self.best_params_)
        X, y = job.X, job.y
        params = last_step_groups(self.best_estimator_, job.groups) | job.fit_params
        if (rows := self.capped_rows_) is not None:
            params = check_method_params(X, params, rows)
            X, y = take_rows(X, rows), None if y is None else take_rows(y, rows)
        with local_parallelism():
            fit_model(self.best_estimator_, X, y, **params)
        self.refit_time_ = perf_counter() - start
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_

    def _ranking_metric(self, metric: str | None = None) -> str:
        ranks = (key for key in self.cv_results_ if key.startswith("rank_test_"))
        known = [key.removeprefix("rank_test_") for key in ranks]
        metric = metric or (self.refit if self.refit in known else known[0])
        if metric not in known:
            raise ValueError(f"metric must be one of {known}, not {metric!r}.")
        return metric

    def leaderboard(self, metric: str | None = None) -> pd.DataFrame:
        """Return the candidates, best first. Those that cannot differ are listed once.

        Parameters
        ----------
        metric : str, optional
            Which of several metrics to rank by; by default that of ``refit``, or the first.

        Returns
        -------
        DataFrame
            ``rank``, ``score`` and its ``spread`` over the folds, one column for each parameter,
            the ``seconds`` that one fit took, and the cause of any ``error``.
            A pruned candidate has no score, and "pruned" in place of an error.
        """
        check_is_fitted(self, "cv_results_")
        results, metric = self.cv_results_, self._ranking_metric(metric)
        params = [{k: short_name(v) for k, v in one.items()} for one in results["params"]]
        board = pd.DataFrame(
            {
                "rank": results[f"rank_test_{metric}"],
                "score": results[f"mean_test_{metric}"],
                "spread": results[f"std_test_{metric}"],
            }
        )
        for name, column in pd.DataFrame(params).fillna("").items():
            taken = name in ("rank", "score", "spread", "seconds", "error")
            board[f"{name}_parameter" if taken else name] = column
        board["seconds"] = results["mean_fit_time"]
        board["error"] = [e.strip().splitlines()[-1] if e else "" for e in results["error"]]
        if self._prunes:
            board.loc[results["pruned"], "error"] = "pruned"
        # A search without a refit may have no best candidate.
        best, listed = getattr(self, "best_index_", None), pd.Series(self.twin_of_)
        if best is not None:
            listed = listed.replace(listed[best], best)
        board = board.loc[listed == listed.index]
        board = board.assign(rank=board["rank"].rank(method="min").astype(board["rank"].dtype))
        return board.sort_values("rank", kind="stable")
