"""The graph of each regressor of single spectra."""

import numpy as np
from sklearn.base import BaseEstimator

from ..core._blocks import Array
from ..regression import PLSRegressor, SpectralRegressor
from ..regression._members import View, derivative
from ._graph import Graph
from ._steps import require_stock, snv


def _pls(graph: Graph, model: PLSRegressor, x: str) -> str:
    return graph.affine(graph.op("Sub", x, model.mean_), model.coef_.T, model.intercept_)


def _matern(graph: Graph, x: str, centres: Array) -> str:
    squares = graph.affine(x, -2 * centres.T, (centres**2).sum(axis=1))
    squares = graph.op("Add", squares, graph.squared_lengths(x))
    distances = graph.op("Sqrt", graph.op("Abs", squares))
    decay = graph.op("Exp", graph.op("Neg", distances))
    return graph.op("Mul", graph.op("Add", distances, 1.0), decay)


def _view(graph: Graph, model: SpectralRegressor, view: View, x: str) -> str:
    if view["deriv"]:
        matrix = derivative(np.eye(model.n_features_in_), view, model.runs_)
        x = graph.op("MatMul", graph.op("Sub", x, graph.columns(x, [0])), matrix)
    x = graph.op("Sub", snv(graph, model, x) if view["snv"] else x, view["mean"])
    columns = [graph.op("MatMul", x, view["linear"])] if view["linear"].size else []
    if view["centres"] is not None:
        kernel = _matern(graph, graph.op("Mul", x, view["scale"]), view["centres"])
        columns.append(graph.op("MatMul", kernel, view["kernel"]))
    return graph.op("Add", graph.op("Concat", *columns, axis=1), view["offsets"])


def _spectral(graph: Graph, model: SpectralRegressor, x: str) -> str:
    values = graph.op("Concat", *(_view(graph, model, view, x) for view in model.views_), axis=1)
    target, is_root, weights = (model.members_[key] for key in ("target", "root", "weight"))
    roots = graph.op("Max", values, 0.0)
    squares = graph.op("Add", graph.op("Mul", roots, roots), model.origins_[target])
    shares = np.eye(len(model.origins_))[target] * weights[:, None]
    return graph.op("MatMul", graph.op("Where", is_root, squares, values), shares)


def regress_rows(graph: Graph, model: BaseEstimator, x: str) -> str:
    """Add a regressor that takes each row alone."""
    if type(model) is PLSRegressor:
        return _pls(graph, model, x)
    if type(model) is SpectralRegressor:
        return _spectral(graph, model, x)
    require_stock(model)
    return graph.stock(model, x)[0]
