"""A search and its winner, as one HTML file."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from .._utils._files import PathLike, atomic_write
from .._utils._text import plural
from ..core._blocks import Array
from ..core._pixels import Pixels, unit_of
from ..core._routing import last_step_groups
from ..core._sklearn import take_rows
from ..core._walk import is_skipped
from ..inference._model import winner
from ..metrics import AccuracyReport, RegressionReport
from ..metrics._regression import as_values
from ..model_selection._base_search import BasePipelineSearch
from ..objects._open_set import OpenSetClassifier
from ._board import Board, label
from ._findings import commonest_mistakes, data_facts, leakage_checks, seeds, versions
from ._keys import key_of_classes, key_of_values
from ._outcomes import Outcomes, outcomes_of
from ._pictures import (
    SPECTRA_PER_CLASS,
    choose_images,
    draw_predictions,
    draw_reliance,
    draw_scene,
    draw_spectra,
)
from ._source import source_of


class Scale(NamedTuple):
    """The axis of a dot plot."""

    low: float
    high: float

    def __call__(self, value: float) -> str:
        """Return a score's place along the axis."""
        return f"{(value - self.low) / (self.high - self.low) if self.high > self.low else 0.5:.1%}"


def _scale(values: Any) -> Scale:
    return Scale(np.min(values), np.max(values)) if len(values) else Scale(0, 1)


def _step_names(estimator: Any) -> list[str]:
    if isinstance(estimator, OpenSetClassifier):
        return [*_step_names(estimator.estimator), "OpenSetClassifier"]
    if not hasattr(estimator, "steps"):
        return [] if is_skipped(estimator) else [label(estimator)]
    return [name for _, step in estimator.steps for name in _step_names(step)]


def _css(colour: Array) -> str:
    return f"#{bytes(colour).hex()}"


def _render(**context: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["as"] = lambda value, style: "-" if np.isnan(value) else format(value, style)
    templates.filters.update(
        css=_css, plural=plural, minus=lambda text: text.replace("-", "\N{MINUS SIGN}")
    )
    templates.globals.update(zip=zip, mean=np.mean)
    return templates.get_template("report.html").render(context)


def _check(search: Any, X: Any, y: Any, accuracy: Any) -> None:
    if not isinstance(search, BasePipelineSearch):
        raise TypeError(
            "search must be a fitted PipelineSearchCV or OptunaPipelineSearchCV, not "
            f"{type(search).__name__}."
        )
    check_is_fitted(search, "cv_results_")
    if not isinstance(accuracy, AccuracyReport | RegressionReport | None):
        raise TypeError(
            "accuracy must be an AccuracyReport or a RegressionReport, as from cross_val_report, "
            f"not {accuracy!r}."
        )
    if len(np.shape(X)) != 2:
        raise ValueError("X must be Pixels or a table, as from labelled_pixels(cube, labels).")
    check_consistent_length(X, y)


def _check_kind(of_values: bool, accuracy: object, model: object) -> None:
    if model is not None and not (of_values or hasattr(model, "classes_")):
        raise ValueError("The report needs a fitted classifier or regressor as its model.")
    if model is not None and of_values:
        check_is_fitted(model)
    if accuracy is not None and isinstance(accuracy, RegressionReport) != of_values:
        raise ValueError(
            f"The model predicts {'values' if of_values else 'classes'}, but accuracy is of type "
            f"{type(accuracy).__name__}. Pass cross_val_report(search, X, y)."
        )


def _measured(X: Any, y: Array, outcomes: Outcomes | None) -> tuple[Any, Array, Outcomes | None]:
    """Return the rows that have a value."""
    if (known := ~np.isnan(y)).all():
        return X, y, outcomes
    outcomes = outcomes and outcomes._replace(codes=outcomes.codes[known])
    return take_rows(X, np.flatnonzero(known)), y[known], outcomes


def _test_details(accuracy: AccuracyReport | RegressionReport | None, y: Array) -> dict[str, Any]:
    """Return what the page shows of a test beside its scores."""
    if accuracy is None:
        return {}
    if isinstance(accuracy, RegressionReport):
        return {"scatter": draw_predictions(accuracy), "untested": []}
    tested = accuracy.classes[accuracy.support > 0]
    return {
        "mistakes": commonest_mistakes(accuracy.headline),
        "untested": [label for label in np.unique(y).tolist() if label not in tested],
    }


def write_report(
    path: PathLike,
    search: Any,
    X: Any,
    y: Any,
    *,
    accuracy: AccuracyReport | RegressionReport | None = None,
    model: Any = None,
    class_names: Mapping[Any, str] | None = None,
    colours: Mapping[Any, Sequence[int]] | None = None,
    quantity: str | None = None,
    title: str | None = None,
    seed: int | None = None,
    notes: Iterable[str] = (),
) -> Path:
    """Write a search and its winner as one HTML file, which needs no network and runs no script.

    Parameters
    ----------
    path : path
    search : fitted PipelineSearchCV or OptunaPipelineSearchCV
    X : Pixels or array-like of shape (n_pixels, n_bands)
        The labelled data, for the spectra and the maps. A plain table has no maps.
    y : array-like of shape (n_pixels,)
        Classes or, for a search of regressors, values.
    accuracy : AccuracyReport or RegressionReport, optional
        From `cross_val_report`, on pixels that had no part in choosing the winner. It gives the
        headline, the confusion matrix or the plot of predicted against measured, and the leakage
        check. Without it the page has none of them, since a winner's own fold score is optimistic.
        After ``with_good``, it also gives product lost and defects passed.
    model : fitted classifier or regressor, optional
        The final model, if it is not ``search.best_estimator_``.
    class_names : dict, optional
        From label to name; by default those of the model or of ``accuracy``.
    colours : dict, optional
        From label to (red, green, blue), each from 0 to 255; by default those of the model.
    quantity : str, optional
        The name of what a regressor predicts; by default the one saved with the model.
    title : str, optional
        By default "Classification report" or "Regression report".
    seed : int, optional
        The seed of the run, to record beside those of the steps.
    notes : list of str, optional
        Sentences to show under the headline.

    Returns
    -------
    Path

    Examples
    --------
    >>> import tempfile
    >>> import sk_hsi as hsi
    >>> data = hsi.make_potatoes(40, shape=(12, 12), n_bands=20, random_state=0)
    >>> X, y, _ = hsi.labelled_pixels(data.cubes, data.labels)
    >>> search = hsi.PipelineSearchCV(hsi.PLSDAClassifier(), {"n_components": [2, 6]}, cv=2)
    >>> nested = hsi.cross_val_report(search, X, y, cv=2)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     hsi.write_report(f"{folder}/report.html", search.fit(X, y), X, y, accuracy=nested).name
    'report.html'
    """
    if model is not None or hasattr(search, "best_estimator_"):
        model = winner(search if model is None else model)
    _check(search, X, y, accuracy)
    y, board = column_or_1d(y), Board(search)
    estimator = search._with(search.cv_results_["params"][board.best]) if model is None else model
    of_values = is_regressor(estimator)
    _check_kind(of_values, accuracy, model)
    y = as_values(y, "y") if of_values else y
    outcomes = outcomes_of(accuracy, y)
    if of_values:
        X, y, outcomes = _measured(X, y, outcomes)
        key, quantity = key_of_values(y), quantity or getattr(model, "quantity_", None)
    else:
        assert not isinstance(accuracy, RegressionReport)
        key = key_of_classes(y, model, accuracy, class_names, colours)
    images = X.images if isinstance(X, Pixels) else {}
    shown = choose_images(X, key.labels, outcomes) if images else []
    with atomic_write(path, [f for image in images.values() for f in image.cube.files]) as file:
        page = _render(
            title=title or ("Regression report" if of_values else "Classification report"),
            today=date.today(),
            notes=[notes] if isinstance(notes, str) else list(notes),
            accuracy=accuracy and accuracy.headline,
            by_pixel=accuracy,
            checks=leakage_checks(accuracy.headline) if accuracy else [],
            **_test_details(accuracy, y),
            of_values=of_values,
            quantity=quantity,
            key=key,
            classes=key.listed,
            names=key.names,
            colours={label: _css(colour) for label, colour in key.colours.items()},
            board=board,
            cap=None if search.capped_rows_ is None else search.max_per_group,
            splitter=type(search.cv_).__name__,
            fold_scale=_scale([entry.folds for entry in board.finished]),
            mean_scale=_scale([entry.score for entry in board.finished]),
            steps=_step_names(estimator),
            fitted=model is not None,
            spectra=draw_spectra(model, X, shown, key),
            reliance=draw_reliance(model, X, key.labels, shown),
            per_class=SPECTRA_PER_CLASS,
            scenes=[draw_scene(model, X, y, number, key, outcomes) for number in shown],
            outcomes=outcomes,
            unit=unit_of(X),
            n_images=len(X.touched_images()) if images else 0,
            source=source_of(estimator),
            # Pixels carry their groups, and a table does not.
            group_params=[] if images else list(last_step_groups(estimator, np.empty(0))),
            facts=data_facts(X, y, of_values),
            seeds=seeds(search, estimator, seed),
            versions=versions(),
        )
        # A file's name need not be valid Unicode.
        file.write_text(page, encoding="utf-8", errors="replace")
    return Path(path).expanduser()
