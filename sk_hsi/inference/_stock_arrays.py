"""Checks of the arrays in stock estimators, whose compiled code checks no index or size."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import cluster, ensemble, svm
from sklearn.neighbors import BallTree, KDTree

from ..core._blocks import Array
from ..core._sklearn import tree_type
from ._trust import parts

Tree = tree_type()
FORESTS = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.RandomTreesEmbedding,
)
BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
HISTOGRAM_BOOSTED = (
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)
SVMS = (svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM)
K_MEANS = (cluster.KMeans, cluster.MiniBatchKMeans)
# A set of categories is 256 bits, in words of 32.
BITSET_WORDS = 8


def _are_indices(values: Array, length: int) -> bool:
    return bool(((values >= 0) & (values < length)).all())


def _check_splits(is_split: Array, left: Array, right: Array, feature: Array, width: int) -> None:
    splits = np.flatnonzero(is_split)
    children = np.stack([left[splits], right[splits]])
    # Children come after their parent, so every walk ends.
    onward = (children > splits) & (children < len(is_split))
    if not (onward.all() and _are_indices(feature[splits], width)):
        raise ValueError("A decision tree points outside itself")


def _check_tree(tree: Any) -> None:
    if not 0 < tree.node_count == tree.capacity or not tree.value.size:
        raise ValueError("A decision tree has the wrong number of nodes")
    left, right = tree.children_left, tree.children_right
    _check_splits(left != -1, left, right, tree.feature, tree.n_features)


def _check_tree_width(tree: Any, width: int | None) -> None:
    if not isinstance(tree, Tree) or tree.n_features != width:
        raise ValueError("A decision tree reads other features than its estimator takes")


def _check_forest(model: Any) -> None:
    """Check the width for each tree, as an ensemble tells its trees not to."""
    for member in model.estimators_:
        _check_tree_width(member.tree_, model.n_features_in_)


def _check_isolation_forest(model: Any) -> None:
    for member, features in zip(model.estimators_, model.estimators_features_, strict=True):
        _check_tree_width(member.tree_, len(features))
        if features.dtype.kind not in "iu" or len(features) > model.n_features_in_:
            raise ValueError("An isolation forest draws other features than it takes")


def _check_boosted(model: Any) -> None:
    for member in model.estimators_.flat:
        _check_tree_width(member.tree_, model.n_features_in_)
    # Each column of trees adds to one column of the initial scores.
    initial = model._raw_predict_init(np.ones((1, model.n_features_in_)))
    if initial.shape != (1, model.estimators_.shape[1]):
        raise ValueError("A boosted model has trees for other classes than it scores")


def _check_histogram_boosted(model: Any) -> None:
    width, is_categorical = model.n_features_in_, model._bin_mapper.is_categorical_
    widths = {len(is_categorical)}
    if model._preprocessor is not None:
        columns = [chosen for _, _, chosen in model._preprocessor.transformers_]
        widths.add(sum(np.arange(width)[chosen].size for chosen in columns))
    # While `_in_fit` is set, the width of the input is not checked.
    if widths != {width} or getattr(model, "_in_fit", False):
        raise ValueError("A boosted model reads other features than it takes")
    for tree in (tree for iteration in model._predictors for tree in iteration):
        nodes, bitsets = tree.nodes, tree.raw_left_cat_bitsets
        if nodes.ndim != 1 or not nodes.size:
            raise ValueError("A decision tree has the wrong number of nodes")
        is_split = nodes["is_leaf"] == 0
        _check_splits(is_split, nodes["left"], nodes["right"], nodes["feature_idx"], width)
        by_category = nodes[is_split & (nodes["is_categorical"] != 0)]
        if not (
            bitsets.shape[1:] == (BITSET_WORDS,)
            and _are_indices(by_category["bitset_idx"], len(bitsets))
            and is_categorical[by_category["feature_idx"]].all()
        ):
            raise ValueError("A decision tree splits on categories that it does not have")


def _check_svm(model: Any) -> None:
    vectors, coefficients, counts = model.support_vectors_, model._dual_coef_, model._n_support
    # libsvm counts two classes in a regressor and in a one-class model.
    is_classifier = model._impl in ("c_svc", "nu_svc")
    n_classes = len(counts) if is_classifier else 2
    n_vectors, n_pairs = len(model.support_), n_classes * (n_classes - 1) // 2
    if model._sparse:
        n_vectors, coefficients = vectors.shape[0], coefficients.data
    if callable(model.kernel) or model.kernel == "precomputed":
        vectors_agree = not model._sparse and _are_indices(model.support_, model.shape_fit_[0])
    else:
        vectors_agree = vectors.shape == (n_vectors, model.n_features_in_)
    # The sigmoids that turn each pair's decision into a probability.
    sigmoids = {len(getattr(model, name, ())) for name in ("_probA", "_probB")}
    may_lack_sigmoids = not getattr(model, "_effective_probability", False)
    if not (
        vectors_agree
        and (not model._sparse or vectors.format == "csr")
        and len(counts) == n_classes >= 2
        and (not is_classifier or (counts.min() >= 0 and counts.sum() == n_vectors))
        and coefficients.size == (n_classes - 1) * n_vectors
        and len(model._intercept_) == n_pairs
        and (sigmoids == {n_pairs} or (sigmoids == {0} and may_lack_sigmoids))
    ):
        raise ValueError("The arrays of a support vector machine do not fit together")


def _check_k_means(model: Any) -> None:
    n_centres, width = model.cluster_centers_.shape
    if not n_centres or width != model.n_features_in_:
        raise ValueError("The centres of a k-means model have other features than it takes")


def _rebuild_neighbour_tree(tree: KDTree | BallTree) -> None:
    points, _, _, _, leaf_size, *_, metric, weights = tree.__getstate__()
    rebuilt = type(tree)(points, leaf_size, metric, sample_weight=weights)
    tree.__setstate__(rebuilt.__getstate__())


# The estimators, an attribute without which they cannot predict, and their check.
CHECKS = (
    (FORESTS, "estimators_", _check_forest),
    (ensemble.IsolationForest, "estimators_", _check_isolation_forest),
    (HISTOGRAM_BOOSTED, "_predictors", _check_histogram_boosted),
    (SVMS, "_dual_coef_", _check_svm),
    (K_MEANS, "cluster_centers_", _check_k_means),
)


def check_stock_arrays(model: object) -> None:
    """Refuse arrays that contradict each other, and rebuild neighbour trees from their points."""
    boosted = []
    for part in parts(model):
        state = getattr(part, "__dict__", {})
        if isinstance(part, Tree):
            _check_tree(part)
        elif issparse(part) and hasattr(part, "check_format"):
            part.check_format()
        elif isinstance(part, KDTree | BallTree):
            _rebuild_neighbour_tree(part)
        elif isinstance(part, BOOSTED) and "estimators_" in state:
            boosted.append(part)
        elif isinstance(state.get("tree_"), Tree):
            _check_tree_width(part.tree_, state.get("n_features_in_"))
        for kinds, learned, check in CHECKS:
            if learned in state and isinstance(part, kinds):
                check(part)
    # Last, and from the inside out, since this check runs the initial estimator.
    for part in reversed(boosted):
        _check_boosted(part)
