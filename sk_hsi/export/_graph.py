"""An ONNX graph under construction."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import BaseEstimator, is_classifier

from ..core._blocks import Array

try:
    import onnx
    import skl2onnx
    from onnx import helper, numpy_helper
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
except ImportError as error:
    raise ImportError('Export needs onnx and skl2onnx: pip install "sk-hsi[onnx]"') from error

ML = "ai.onnx.ml"
# ONNX Runtime has read these versions since 1.11.
OPSETS, IR_VERSION = {"": 16, ML: 2}, 8
# The packages of scikit-learn whose converters keep double precision, which large offsets need.
IN_FLOAT64 = {
    "cross_decomposition",
    "decomposition",
    "discriminant_analysis",
    "linear_model",
    "naive_bayes",
    "neural_network",
    "preprocessing",
}


class Decision(NamedTuple):
    """The tensors that a classifier gives: places in its ``classes_``, and a table of scores."""

    winner: str
    scores: str
    kind: str = "probabilities"


def cannot_export(step: object, reason: str) -> ValueError:
    """Return the error that names a step which no graph can hold."""
    return ValueError(
        f"{type(step).__name__} cannot be exported to ONNX: {reason}. Train a model without it."
    )


def _convert(estimator: BaseEstimator) -> onnx.ModelProto:
    """Return skl2onnx's graph of an estimator, in float64 if it can make a valid one."""
    package = type(estimator).__module__.removeprefix("sklearn.").split(".")[0]
    kinds = [DoubleTensorType, FloatTensorType] if package in IN_FLOAT64 else [FloatTensorType]
    for kind in kinds:
        try:
            model = skl2onnx.convert_sklearn(
                estimator,
                initial_types=[("X", kind([None, estimator.n_features_in_]))],
                target_opset=OPSETS,
                options={"zipmap": False} if is_classifier(estimator) else None,
            )
            # It declares the width of some outputs wrongly.
            for output in model.graph.output:
                output.type.tensor_type.ClearField("shape")
            onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
            return model
        except Exception as error:  # Its converters raise errors of many types.
            failure = error
    reason = str(failure).partition("\n")[0].rstrip(".")[:200]
    raise cannot_export(estimator, f"skl2onnx cannot convert it ({reason})") from failure


class Graph:
    """Collects nodes. A tensor is known by its name, and tables between steps are float64."""

    def __init__(self) -> None:
        self.proto = onnx.GraphProto(name="sk_hsi")
        self.opsets = dict(OPSETS)
        self.calibrates = False
        self.layout = "one spectrum a row"
        # The tensor that numbers the object of each row, once the graph averages over objects.
        self.objects: str | None = None
        # What the model does and the graph does not, in sentences for whoever runs it.
        self.left_to_caller: list[str] = []

    def constant(self, value: ArrayLike, name: str | None = None) -> str:
        """Store an array."""
        name = name or f"constant{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, kind: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """Add an operator. An input that is not the name of a tensor becomes a constant."""
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        out = f"{kind}{len(self.proto.node)}"
        self.proto.node.append(helper.make_node(kind, names, [out], out, **attributes))
        return out

    def cast(self, x: str, dtype: DTypeLike = float) -> str:
        """Convert a tensor to another type."""
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def affine(self, x: str, matrix: Array, offset: ArrayLike) -> str:
        """Return ``x @ matrix + offset``."""
        return self.op("Add", self.op("MatMul", x, matrix.astype(float)), np.array(offset, float))

    def columns(self, x: str, numbers: ArrayLike) -> str:
        """Return some columns of a table."""
        return self.op("Gather", x, np.asarray(numbers, np.int64), axis=1)

    def row_sums(self, x: str) -> str:
        """Return the sum of each row, as a column."""
        return self.op("ReduceSum", x, [1])

    def squared_lengths(self, x: str) -> str:
        """Return the sum of the squares in each row, as a column."""
        return self.row_sums(self.op("Mul", x, x))

    def divide(self, top: str, bottom: str) -> str:
        """Divide by a tensor, with 0 where it is 0."""
        nonzero = self.op("Greater", self.op("Abs", bottom), 0.0)
        return self.op("Where", nonzero, self.op("Div", top, bottom), 0.0)

    def argmax(self, x: str) -> str:
        """Return the first column at which each row is largest."""
        return self.op("ArgMax", x, axis=1, keepdims=0)

    def stock(self, estimator: BaseEstimator, x: str) -> list[str]:
        """Add the graph that skl2onnx makes of an estimator, and return its outputs."""
        model = _convert(estimator)
        is_single = model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        x = self.cast(x, np.float32) if is_single else x
        part = onnx.compose.add_prefix(model, f"stock{len(self.proto.node)}_").graph
        self.proto.node.append(helper.make_node("Identity", [x], [part.input[0].name]))
        self.proto.node.extend(part.node)
        self.proto.initializer.extend(part.initializer)
        self.opsets = {one.domain: one.version for one in model.opset_import} | self.opsets
        return [output.name for output in part.output]

    def add_input(self, name: str, dtype: DTypeLike, shape: list[int | str]) -> str:
        """Declare an input."""
        self.proto.input.append(_declaration(name, dtype, shape))
        return name

    def add_output(self, name: str, x: str, dtype: DTypeLike, shape: list[int | str]) -> None:
        """Give a tensor out under a name."""
        self.proto.node.append(helper.make_node("Identity", [x], [name]))
        self.proto.output.append(_declaration(name, dtype, shape))

    def to_bytes(self, metadata: dict[str, str], version: str) -> bytes:
        """Return the contents of the file."""
        model = helper.make_model(
            self.proto,
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(*pair) for pair in self.opsets.items()],
            producer_name="sk_hsi",
            producer_version=version,
        )
        helper.set_model_props(model, metadata)
        return model.SerializeToString()


def _declaration(name: str, dtype: DTypeLike, shape: list[int | str]) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)
