"""Keep the features that a forest leans on."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length

from .._linalg._forest_growth import (
    Sampler,
    as_float32,
    grow_forest,
    importances,
    tree_rules,
    tree_seeds,
)
from ..core._blocks import Array
from ..core._columns import MaskedColumns
from ..core._pixels import Table
from ..core._sklearn import Interval, StrOptions


class ImportanceSelector(MaskedColumns):
    """Keep the ``k`` features with the highest forest importance. They stay in their order.

    Parameters
    ----------
    k : int, optional
        By default, every feature of at least the mean importance.
    n_estimators : int, default=100
    splitter : {"best", "random"}, default="best"
        A random forest, or extra trees, grown as in `~sk_hsi.ForestClassifier`.
    max_samples : int, optional
        The most rows that one tree learns from. Each tree draws its own.
    class_weight : dict, "balanced" or None, default=None
        ``"balanced"`` keeps a rare class's features from being outvoted.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        The mean decrease in impurity.
    support_ : ndarray of bool, shape (n_features,)
        Which columns are kept.
    wavelengths_ : ndarray or None
        Their wavelengths.

    References
    ----------
    Breiman, "Random forests", Machine Learning 45, 2001. As in scikit-learn, importance is
    measured by impurity, where the paper permutes each feature.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import ImportanceSelector
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> ImportanceSelector(2, 20).fit(X, X[:, 1] > X[:, 4]).get_feature_names_out().tolist()
    ['x1', 'x4']
    """

    _parameter_constraints = {
        "k": [Interval(Integral, 1, None, closed="left"), None],
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "splitter": [StrOptions({"best", "random"})],
        "max_samples": [Interval(Integral, 2, None, closed="left"), None],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "random_state": ["random_state"],
    }
    wavelengths_in_: Array | None

    def __init__(
        self,
        k: int | None = None,
        n_estimators: int = 100,
        *,
        splitter: str = "best",
        max_samples: int | None = None,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.n_estimators = n_estimators
        self.splitter = splitter
        self.max_samples = max_samples
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        if self.k is not None and self.k > X.shape[1]:
            raise ValueError(f"k={self.k}, but X has n_features={X.shape[1]}.")
        y = column_or_1d(y)
        check_consistent_length(X, y)
        check_classification_targets(y)
        classes, numbers = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("Importance needs at least two classes, but y has one class.")
        n_draws = min(self.max_samples or len(X), len(X))
        bootstrap = self.splitter == "best" or n_draws < len(X)
        trees = grow_forest(
            as_float32(np.asarray(X)),
            Sampler(numbers, classes, bootstrap, n_draws, self.class_weight),
            tree_rules(X.shape, self.splitter),
            tree_seeds(self.random_state, self.n_estimators),
        )
        scores = importances(trees)
        k = self.k or max(np.count_nonzero(scores >= scores.mean()), 1)
        support = np.zeros(len(scores), bool)
        support[np.argsort(-scores, kind="stable")[:k]] = True
        self.feature_importances_, self.support_ = scores, support
        self.wavelengths_ = None if self.wavelengths_in_ is None else self.wavelengths_in_[support]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
