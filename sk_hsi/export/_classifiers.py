"""The graph of each classifier of single spectra."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import Perceptron, RidgeClassifier, RidgeClassifierCV, SGDClassifier
from sklearn.svm import SVC, LinearSVC, NuSVC

from ..classifiers import ForestClassifier, PLSDAClassifier, SpectralAngleClassifier, SVMClassifier
from ..classifiers._trees import Trees, from_stock, pack
from ..core._blocks import Array
from ._graph import ML, Decision, Graph, cannot_export
from ._steps import require_stock


def _softmax(graph: Graph, scores: str) -> Decision:
    return Decision(graph.argmax(scores), graph.op("Softmax", scores, axis=1))


def _plsda(graph: Graph, model: PLSDAClassifier, x: str) -> Decision:
    centred = graph.op("Sub", x, model.mean_.astype(float))
    indicators = graph.affine(centred, model.coef_.T, model.intercept_)
    return _softmax(graph, graph.op("Mul", indicators, model.sharpness_))


def _mlp(graph: Graph, model: BaseEstimator, x: str) -> Decision:
    x = graph.op("Div", graph.op("Sub", x, model.mean_.astype(float)), model.scale_.astype(float))
    layers = sorted({int(name.partition(".")[0]) for name in model.weights_})
    for layer in layers:
        x = graph.affine(x, model.weights_[f"{layer}.weight"].T, model.weights_[f"{layer}.bias"])
        if layer != layers[-1]:
            x = graph.op("Max", x, 0.0)
    return _softmax(graph, x)


def _trees(graph: Graph, trees: Trees, x: str) -> Decision:
    nodes = np.arange(len(trees.children))
    tree = np.searchsorted(trees.roots, nodes, side="right") - 1
    is_leaf, root = trees.children == nodes, trees.roots[tree].astype(int)
    shares = trees.shares[trees.outcomes[is_leaf]]
    leaf, target = np.nonzero(shares)
    # Whole votes are added and divided later, so that a tie stays a tie in float32.
    votes = graph.op(
        "TreeEnsembleRegressor",
        graph.cast(x, np.float32),
        domain=ML,
        n_targets=shares.shape[1],
        nodes_treeids=tree.tolist(),
        nodes_nodeids=(nodes - root).tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=trees.features.tolist(),
        nodes_values=np.where(is_leaf, 0, trees.thresholds).tolist(),
        nodes_truenodeids=np.where(is_leaf, 0, trees.children - root).tolist(),
        nodes_falsenodeids=np.where(is_leaf, 0, trees.children - root + 1).tolist(),
        target_treeids=tree[is_leaf][leaf].tolist(),
        target_nodeids=(nodes - root)[is_leaf][leaf].tolist(),
        target_ids=target.tolist(),
        target_weights=shares[leaf, target].tolist(),
    )
    probabilities = graph.op("Div", graph.cast(votes), float(len(trees.roots)))
    return Decision(graph.argmax(probabilities), probabilities)


def _stock_forest(graph: Graph, model: RandomForestClassifier, x: str) -> Decision:
    powers = np.zeros(model.n_features_in_, int)
    return _trees(graph, pack([from_stock(one.tree_, powers) for one in model.estimators_]), x)


def _kernel(graph: Graph, model: SVMClassifier | SVC, x: str) -> str:
    """Return the kernel of each row with each support vector."""
    vectors = model.support_vectors_.astype(float)
    gamma = float(model.gamma_ if isinstance(model, SVMClassifier) else model._gamma)
    if model.kernel == "rbf":
        # Distances are taken about the vectors' mean, where an offset cancels nothing.
        centre = vectors.mean(axis=0)
        x, vectors = graph.op("Sub", x, centre), vectors - centre
        products = graph.affine(x, 2 * gamma * vectors.T, -gamma * (vectors**2).sum(axis=1))
        own = graph.op("Mul", graph.squared_lengths(x), gamma)
        return graph.op("Exp", graph.op("Sub", products, own))
    products = graph.affine(x, gamma * vectors.T, model.coef0)
    if model.kernel == "poly":
        return graph.op("Pow", products, float(model.degree))
    if model.kernel == "sigmoid":
        return graph.op("Tanh", products)
    raise cannot_export(model, "its kernel is none of 'linear', 'poly', 'rbf' and 'sigmoid'")


def _pair_weights(model: SVMClassifier | SVC, pairs: Array) -> Array:
    """Spread libsvm's coefficients to a column for each pair of classes."""
    owner = np.repeat(np.arange(len(model.classes_)), model.n_support_)[:, None]
    first, second = pairs.T
    dual = model.dual_coef_.T
    return (owner == first) * dual[:, second - 1] + (owner == second) * dual[:, first]


def _svm(graph: Graph, model: SVMClassifier | SVC, x: str) -> Decision:
    n_classes = len(model.classes_)
    pairs = np.array(list(combinations(range(n_classes), 2)))
    # For two classes, scikit-learn reverses libsvm's decision.
    sign = -1 if n_classes == 2 else 1
    if model.kernel == "linear":
        weights = model.coef_.T
    else:
        x, weights = _kernel(graph, model, x), _pair_weights(model, pairs)
    decisions = graph.affine(x, sign * weights, sign * model.intercept_)
    first, second = np.eye(n_classes)[pairs.T]
    won = graph.cast(graph.op("Greater", decisions, 0.0))
    votes = graph.affine(won, first - second, second.sum(axis=0))
    sums = graph.op("MatMul", decisions, first - second)
    limit = graph.op("Mul", graph.op("Add", graph.op("Abs", sums), 1.0), 3.0)
    scores = graph.op("Add", votes, graph.op("Div", sums, limit))
    winner = graph.argmax(scores if model.break_ties else votes)
    return Decision(winner, sums if n_classes == 2 else scores, "scores")


def _stock_svm(graph: Graph, model: SVC, x: str) -> Decision:
    decision = _svm(graph, model, x)
    if not hasattr(model, "predict_proba"):
        return decision
    return Decision(decision.winner, graph.cast(graph.stock(model, x)[1]))


def _angle(graph: Graph, model: SpectralAngleClassifier, x: str) -> Decision:
    references = model.references_.astype(float)
    lengths = np.linalg.norm(references, axis=1)
    products = graph.op("MatMul", x, references.T / np.where(lengths, lengths, 1))
    cosines = graph.divide(products, graph.op("Sqrt", graph.squared_lengths(x)))
    owners = model.reference_classes_
    if model.max_angle_ is not None:
        # Rejection acts as one more reference, which lies at max_angle from every spectrum.
        cosines = graph.op("Pad", cosines, [0, 0, 0, 1], np.cos(model.max_angle_))
        owners = np.append(owners, model.reject_class_)
    nearest = [
        graph.op("ReduceMax", graph.columns(cosines, np.flatnonzero(owners == number)), axes=[1])
        for number in range(len(model.classes_))
    ]
    winner = graph.op("Gather", owners.astype(np.int64), graph.argmax(cosines))
    return Decision(winner, graph.op("Concat", *nearest, axis=1), "cosines")


def _linear(graph: Graph, model: BaseEstimator, x: str) -> Decision:
    scores = graph.affine(x, np.atleast_2d(model.coef_).T, model.intercept_)
    is_binary = len(model.classes_) == 2
    if isinstance(model, LinearDiscriminantAnalysis):
        return _softmax(graph, graph.op("Mul", scores, [0.0, 1.0]) if is_binary else scores)
    scores = graph.op("Mul", scores, [-1.0, 1.0]) if is_binary else scores
    if hasattr(model, "predict_proba"):
        return Decision(graph.argmax(scores), graph.cast(graph.stock(model, x)[1]))
    return Decision(graph.argmax(scores), scores, "scores")


def _stock(graph: Graph, model: BaseEstimator, x: str) -> Decision:
    require_stock(model)
    labels, scores = graph.stock(model, x)[:2]
    classes = model.classes_.tolist()
    if isinstance(classes[0], str):
        keys = {"keys_strings": classes}
    else:
        keys, labels = {"keys_int64s": list(map(int, classes))}, graph.cast(labels, np.int64)
    labels, places = graph.op("Reshape", labels, [-1]), range(len(classes))
    winner = graph.op("LabelEncoder", labels, domain=ML, values_int64s=places, **keys)
    kind = "probabilities" if hasattr(model, "predict_proba") else "scores"
    return Decision(winner, graph.cast(scores), kind)


# Some stock classifiers are here because skl2onnx would round their ties or large offsets in
# float32, or gives other probabilities, as for the discriminant of two classes.
CONVERTERS: dict[type, Callable[..., Decision]] = {
    PLSDAClassifier: _plsda,
    ForestClassifier: lambda graph, model, x: _trees(graph, Trees(**model.trees_), x),
    RandomForestClassifier: _stock_forest,
    ExtraTreesClassifier: _stock_forest,
    SVMClassifier: _svm,
    SVC: _stock_svm,
    NuSVC: _stock_svm,
    LinearSVC: _linear,
    LinearDiscriminantAnalysis: _linear,
    **dict.fromkeys([RidgeClassifier, RidgeClassifierCV, SGDClassifier, Perceptron], _linear),
    SpectralAngleClassifier: _angle,
}


def classify_rows(graph: Graph, model: BaseEstimator, x: str) -> Decision:
    """Add a classifier that treats each row on its own."""
    # By name, since importing the networks needs torch.
    if type(model).__name__ == "SpectralMLPClassifier":
        return _mlp(graph, model, x)
    return CONVERTERS.get(type(model), _stock)(graph, model, x)
