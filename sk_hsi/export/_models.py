"""The graph of a whole model, with its wrappers for objects and for the unknown."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV

from ..classifiers import SVMClassifier
from ..core._walk import members, prediction_steps
from ..objects import ObjectMean, ObjectVote, OpenSetClassifier
from ._classifiers import classify_rows
from ._graph import Decision, Graph
from ._regressors import regress_rows
from ._steps import apply_steps

AVERAGING = (
    "Say which pixels form each object: give the input 'objects' a number from 1 for each row, "
    "and 0 for the background. The graph then averages over each object as {name} does, and gives "
    "a row for each. Without that input it takes each row alone, such as a mean spectrum "
    "of your own, which can give other results than the model."
)


def _object_numbers(graph: Graph, x: str) -> str:
    """Return the optional input ``objects``, or without it a number for each row."""
    given = graph.add_input("objects", np.int32, ["n"])
    graph.constant(np.empty(0, np.int32), given)
    n_rows = graph.op("Gather", graph.op("Shape", x), 0)
    is_absent = graph.op("Equal", graph.op("Size", given), 0)
    own = graph.op("Range", 0, graph.op("Where", is_absent, n_rows, 0), 1)
    numbers = graph.op("Concat", graph.cast(given, np.int64), graph.op("Add", own, 1), axis=0)
    return graph.op("Reshape", numbers, graph.op("Unsqueeze", n_rows, [0]))


def object_means(graph: Graph, x: str) -> str:
    """Return the mean of the rows of each object."""
    if graph.objects is None:
        graph.objects = _object_numbers(graph, x)
    # A column of ones beside the table counts the pixels.
    table = graph.op("Pad", x, [0, 0, 0, 1], 1.0)
    shape = graph.op("Shape", table)
    last = graph.op("ReduceMax", graph.op("Concat", graph.objects, [0], axis=0))
    size = graph.op("Concat", graph.op("Add", last, [1]), graph.op("Gather", shape, [1]), axis=0)
    places = graph.op("Expand", graph.op("Unsqueeze", graph.objects, [1]), shape)
    zeros = graph.op("Expand", 0.0, size)
    sums = graph.op("ScatterElements", zeros, places, table, reduction="add")
    sums = graph.op("Slice", sums, [1, 0], size)
    return graph.divide(graph.op("Slice", sums, [0], [-1], [1]), graph.columns(sums, [-1]))


def _evidence(graph: Graph, model: BaseEstimator, decision: Decision) -> str:
    """Return probabilities, or for a model that has none a 1 for the class that it gives."""
    if decision.kind == "probabilities":
        return decision.scores
    return graph.op("Gather", np.eye(len(model.classes_)), decision.winner)


def _per_object(graph: Graph, model: ObjectMean | ObjectVote, x: str) -> Decision:
    steps = prediction_steps(model.estimator_)
    if isinstance(model, ObjectMean):
        x = object_means(graph, apply_steps(graph, steps[: model.n_leading_], x))
        shares = _evidence(graph, model, classify(graph, steps[model.n_leading_ :], x))
    else:
        shares = _evidence(graph, model, classify(graph, steps, x))
        # The estimator may itself have given a row for each object.
        if graph.objects is None:
            shares = object_means(graph, shares)
    graph.left_to_caller.append(AVERAGING.format(name=type(model).__name__))
    return Decision(graph.argmax(shares), shares)


def _open_set(graph: Graph, model: OpenSetClassifier, x: str) -> Decision:
    known = classify(graph, prediction_steps(model.estimator_), x)
    x = object_means(graph, x) if model.by_object_ else x
    x = graph.op("MatMul", graph.op("Sub", x, model.origin_), model.whitening_)
    squares = [graph.squared_lengths(graph.op("Sub", x, centre)) for centre in model.centres_]
    rejected = graph.op("Greater", graph.op("Min", *squares), float(model.threshold_) ** 2)
    is_unknown = model.classes_ == model.unknown_label_
    added = len(model.classes_) - len(model.estimator_.classes_)
    shares = graph.op("Pad", _evidence(graph, model.estimator_, known), [0, 0, 0, added])
    return Decision(
        graph.op("Where", graph.op("Squeeze", rejected, [1]), is_unknown.argmax(), known.winner),
        graph.op("Where", rejected, is_unknown * 1.0, shares),
    )


def _is_platt_svm(model: BaseEstimator) -> bool:
    """Tell sigmoids on our SVM's scores, as the manual makes them and skl2onnx cannot convert."""
    if type(model) is not CalibratedClassifierCV or model.method != "sigmoid":
        return False
    svms = [prediction_steps(member)[-1] for member in members(model)]
    return all(
        type(svm) is SVMClassifier
        and svm.decision_function_shape == "ovr"
        and len(svm.classes_) == len(model.classes_)
        for svm in svms
    )


def _platt_svm(graph: Graph, model: CalibratedClassifierCV, x: str) -> Decision:
    parts = []
    for pair in model.calibrated_classifiers_:
        scores = classify(graph, prediction_steps(pair.estimator), x).scores
        a, b = np.array([(one.a_, one.b_) for one in pair.calibrators], float).T
        # Of two classes only the second has a sigmoid, and the first gets the rest.
        b = np.append(-b, b) if len(model.classes_) == 2 else b
        odds = graph.op("Exp", graph.op("Add", graph.op("Mul", scores, a), b))
        shares = graph.op("Div", 1.0, graph.op("Add", odds, 1.0))
        parts.append(graph.divide(shares, graph.row_sums(shares)))
    shares = graph.op("Div", graph.op("Sum", *parts), float(len(parts)))
    return Decision(graph.argmax(shares), shares)


def classify(graph: Graph, steps: list[BaseEstimator], x: str) -> Decision:
    """Add some steps, of which the last is a classifier."""
    x, last = apply_steps(graph, steps[:-1], x), steps[-1]
    if type(last) in (ObjectMean, ObjectVote):
        return _per_object(graph, last, x)
    if type(last) is OpenSetClassifier:
        return _open_set(graph, last, x)
    if _is_platt_svm(last):
        return _platt_svm(graph, last, x)
    return classify_rows(graph, last, x)


def _value_per_object(graph: Graph, model: ObjectMean | ObjectVote, x: str) -> str:
    steps = prediction_steps(model.estimator_)
    if isinstance(model, ObjectMean):
        x = object_means(graph, apply_steps(graph, steps[: model.n_leading_], x))
        values = regress(graph, steps[model.n_leading_ :], x)
    else:
        values = graph.cast(regress(graph, steps, x))
        # The estimator may itself have given a row for each object.
        if graph.objects is None:
            values = object_means(graph, values)
    graph.left_to_caller.append(AVERAGING.format(name=type(model).__name__))
    return values


def regress(graph: Graph, steps: list[BaseEstimator], x: str) -> str:
    """Add some steps, of which the last is a regressor. It gives a column for each target."""
    x, last = apply_steps(graph, steps[:-1], x), steps[-1]
    if type(last) in (ObjectMean, ObjectVote):
        return _value_per_object(graph, last, x)
    return regress_rows(graph, last, x)
