"""A forest that compiled code grows and reads."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import accuracy_score
from sklearn.utils.parallel import Parallel, delayed

from .._linalg._forest_growth import (
    Sampler,
    as_float32,
    band_ranks,
    grow_forest,
    importances,
    tree_rules,
    tree_seeds,
)
from .._linalg._magnify import magnifications, magnify
from .._linalg._tree_arrays import Tree
from .._utils._shared_work import shared_work
from .._utils._threads import take_threads
from ..core._blocks import Array
from ..core._sklearn import StrOptions, fit_context
from ..core._validation import check_table
from ._base import Classifier, training_weights
from ._trees import Trees, check_trees, from_stock, pack, probabilities, winners


def _out_of_bag(X: Array, trees: Sequence[Tree], sampler: Sampler, seeds: Sequence[int]) -> Array:
    """Return each row's mean probabilities from the trees that did not learn from it."""
    votes, n_votes = np.zeros((len(X), len(sampler.classes))), np.zeros((len(X), 1))
    for tree, seed in zip(trees, seeds, strict=True):
        unseen = np.flatnonzero(sampler.weights(seed) == 0)
        if len(unseen):
            votes[unseen] += probabilities(pack([tree]), X[unseen])
            n_votes[unseen] += 1
    if not n_votes.all():
        warnings.warn(
            "Some rows were drawn for every tree and have no out-of-bag score. Raise n_estimators.",
            stacklevel=2,
        )
    return votes / np.maximum(n_votes, 1)


class ForestClassifier(Classifier):
    """A random forest, or extra trees, like scikit-learn's but faster to train and to apply.

    The parameters mean what they do in scikit-learn, but the same ``random_state`` gives other
    trees than its forest does. The best split of a node is sought among up to 128 thresholds for
    each band, spread over the ranks of the node's own values. The trees are kept as plain arrays,
    and do not depend on the number of threads. There is no ``estimators_`` and no ``warm_start``.

    With ``criterion``, ``min_weight_fraction_leaf``, ``max_leaf_nodes``, ``ccp_alpha`` or
    ``monotonic_cst`` changed from its default, scikit-learn grows the trees, at its own speed.

    Parameters
    ----------
    n_estimators : int, default=100
    splitter : {"best", "random"}, default="best"
        ``"best"`` follows `~sklearn.ensemble.RandomForestClassifier`, and ``"random"``
        `~sklearn.ensemble.ExtraTreesClassifier`. The other parameters are theirs.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
    max_depth : int or None, default=None
    min_samples_split : int or float, default=2
    min_samples_leaf : int or float, default=1
    min_weight_fraction_leaf : float, default=0.0
    max_features : {"sqrt", "log2"}, int, float or None, default="sqrt"
    max_leaf_nodes : int or None, default=None
    min_impurity_decrease : float, default=0.0
    bootstrap : bool or "auto", default="auto"
        ``"auto"`` is scikit-learn's default: true for a random forest, false for extra trees.
    oob_score : bool or callable, default=False
        Neighbouring pixels are alike, so this score is higher than that on a new image.
    n_jobs : int or None, default=None
        Threads for training. None is BLAS's thread budget, which prediction always uses.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
    class_weight : dict, "balanced", "balanced_subsample" or None, default=None
    ccp_alpha : float, default=0.0
    max_samples : int, float or None, default=None
    monotonic_cst : array-like of int or None, default=None

    Attributes
    ----------
    classes_ : ndarray
    feature_importances_ : ndarray of shape (n_bands,)
        The mean decrease in impurity.
    oob_score_ : float
        With ``oob_score`` only.
    oob_decision_function_ : ndarray of shape (n_unmasked_pixels, n_classes)
        With ``oob_score`` only.
    trees_ : dict of ndarray

    References
    ----------
    Breiman, Machine Learning 45, 2001. As in scikit-learn, the trees' probabilities are averaged,
    where the paper counts their votes.

    Geurts, Ernst and Wehenkel, Machine Learning 63, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import ForestClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> forest = ForestClassifier(10, random_state=0).fit(X, np.where(X[:, 0] > 0, "sound", "rot"))
    >>> forest.predict([[2, 0], [-2, 0]]).tolist()
    ['sound', 'rot']
    """

    _parameter_constraints = {
        **RandomForestClassifier._parameter_constraints,
        "splitter": [StrOptions({"best", "random"})],
        "bootstrap": ["boolean", StrOptions({"auto"})],
    }
    del _parameter_constraints["warm_start"]

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        splitter: str = "best",
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool | str = "auto",
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.splitter = splitter
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> Self:
        """Grow the trees on the rows that are not masked.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,)
        sample_weight : array-like of shape (n_pixels,), optional

        Returns
        -------
        self
        """
        table, numbers = self._training_data(X, y)
        weights = training_weights(X, sample_weight)
        values = as_float32(np.asarray(table))
        grow = self._grow_stock if self._needs_stock() else self._grow
        trees = grow(values, numbers, weights)
        self.feature_importances_ = importances(trees)
        self.trees_ = pack(trees)._asdict()
        return self

    def _needs_stock(self) -> bool:
        return (
            self.criterion != "gini"
            or self.min_weight_fraction_leaf > 0
            or self.max_leaf_nodes is not None
            or self.ccp_alpha > 0
            or self.monotonic_cst is not None
        )

    def _grow_stock(self, X: Array, y: Array, weights: Array | None) -> list[Tree]:
        names = RandomForestClassifier._parameter_constraints
        parameters = {name: value for name, value in self.get_params().items() if name in names}
        if self.bootstrap == "auto":
            del parameters["bootstrap"]
        kind = RandomForestClassifier if self.splitter == "best" else ExtraTreesClassifier
        forest, powers = kind(**parameters), magnifications(X)
        with take_threads() as n_threads:
            forest.n_jobs = n_threads if self.n_jobs is None else self.n_jobs
            forest.fit(magnify(X, powers), self.classes_[y], weights)
        if self.oob_score:
            self.oob_score_ = forest.oob_score_
            self.oob_decision_function_ = forest.oob_decision_function_
        return [from_stock(tree.tree_, powers) for tree in forest.estimators_]

    def _grow(self, X: Array, y: Array, weights: Array | None) -> list[Tree]:
        bootstrap = self.splitter == "best" if self.bootstrap == "auto" else bool(self.bootstrap)
        if not bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True.")
        sampler = Sampler(y, self.classes_, bootstrap, self.max_samples, self.class_weight, weights)
        rules = tree_rules(
            X.shape,
            self.splitter,
            self.max_features,
            self.max_depth,
            self.min_samples_split,
            self.min_samples_leaf,
            self.min_impurity_decrease,
        )
        seeds = tree_seeds(self.random_state, self.n_estimators)
        map_trees = self._map_with_joblib if self.n_jobs is not None or self.verbose else None
        trees = grow_forest(X, sampler, rules, seeds, self._shared_ranks, map_trees)
        if self.oob_score:
            self.oob_decision_function_ = _out_of_bag(X, trees, sampler, seeds)
            score = self.oob_score if callable(self.oob_score) else accuracy_score
            self.oob_score_ = score(y, self.oob_decision_function_.argmax(axis=1))
        return trees

    def _shared_ranks(self, X: Array) -> Array:
        return shared_work(self).get(("ranks", X.shape), lambda: band_ranks(X))

    def _map_with_joblib(self, grow: Callable[[int], Tree], seeds: Sequence[int]) -> list[Tree]:
        with take_threads() as n_threads:
            n_jobs = n_threads if self.n_jobs is None else self.n_jobs
            run = Parallel(n_jobs, verbose=self.verbose, require="sharedmem")
            return run(delayed(grow)(seed) for seed in seeds)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the mean of the trees' class probabilities, in the order of ``classes_``."""
        table = np.asarray(check_table(self, X, reset=False))
        return probabilities(Trees(**self.trees_), table)

    def predict(self, X: ArrayLike) -> Array:
        """Return the most probable class of each row, asking no more trees than it takes."""
        table = np.asarray(check_table(self, X, reset=False))
        return self.classes_[winners(Trees(**self.trees_), table)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The compiled code checks no index, and the state may come from a damaged file.
        if "trees_" in state:
            n_features, n_classes = state.get("n_features_in_", 0), len(state.get("classes_", ()))
            state = {
                **state,
                "trees_": check_trees(state["trees_"], n_features, n_classes)._asdict(),
            }
        super().__setstate__(state)
