"""Sixteen float32 values that compiled code handles as one, with the processor's vector units.

Numba vectorises long loops only. LLVM turns these operations into whichever instructions the
processor has. They work inside a kernel alone, on C-ordered arrays, and check no index.
Numba's cache notices changes to a kernel's own file only, so clear it after editing this one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, LANES)

# An intrinsic returns its signature, and a function that emits its instructions.
Definition = tuple[Any, Callable[..., Any]]


class _LanesType(types.Type):
    pass


_lanes = _LanesType("sk_hsi.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _data(context: Any, builder: Any, array_type: types.Array, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def _row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = _data(context, builder, signature.args[0], args[0])
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [args[1]])


@intrinsic
def load(typing: Any, table: types.Array, row: types.Integer) -> Definition:
    """Return a row of a float32 table that is ``LANES`` wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, signature, args), align=4)

    return _lanes(table, types.intp), emit


@intrinsic
def store(typing: Any, table: types.Array, row: types.Integer, lanes: types.Type) -> Definition:
    """Write a row of such a table."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, signature, args), align=4)

    return types.void(table, types.intp, _lanes), emit


@intrinsic
def gather(typing: Any, X: types.Array, start: types.Integer, offsets: types.Array) -> Definition:
    """Return ``X.flat[start + offsets]``, for ``LANES`` offsets of type intp."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.gep(_data(context, builder, X, args[0]), [args[1]])
        places = _data(context, builder, offsets, args[2])
        values = _FLOATS(ir.Undefined)
        for lane in map(_INDEX, range(LANES)):
            offset = builder.load(builder.gep(places, [lane]))
            value = builder.load(builder.gep(first, [offset]))
            values = builder.insert_element(values, value, lane)
        return values

    return _lanes(X, types.intp, offsets), emit


@intrinsic
def add_at(
    typing: Any,
    table: types.Array,
    first: types.Integer,
    rows: types.Type,
    value: types.Float,
    n_lanes: types.Integer,
) -> Definition:
    """Add to ``table[first + int(rows[lane]), lane]`` in ``n_lanes`` lanes, or up to 3 more."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = builder.bitcast(
            _row(context, builder, signature, args), ir.FloatType().as_pointer()
        )
        offsets = builder.mul(builder.fptosi(args[2], _INDICES), _INDICES([LANES] * LANES))
        for group in range(0, LANES, 4):
            with builder.if_then(builder.icmp_signed(">", args[4], args[4].type(group))):
                for lane in map(_INDEX, range(group, group + 4)):
                    offset = builder.zext(builder.extract_element(offsets, lane), ir.IntType(64))
                    place = builder.gep(builder.gep(start, [lane]), [offset])
                    builder.store(builder.fadd(builder.load(place), args[3]), place)

    return types.void(table, types.intp, _lanes, types.float32, types.intp), emit


@intrinsic
def splat(typing: Any, value: types.Number) -> Definition:
    """Return a number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_FLOATS(ir.Undefined), args[0], _INDEX(0))
        return builder.shuffle_vector(first, first, _INDICES(None))

    return _lanes(types.float32), emit


@intrinsic
def where_above(
    typing: Any, a: types.Type, b: types.Type, above: types.Type, otherwise: types.Type
) -> Definition:
    """Return ``np.where(a > b, above, otherwise)``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return _lanes(_lanes, _lanes, _lanes, _lanes), emit


def _define(function: Callable[..., Any], instruction: str) -> None:
    """Let an arithmetic operator work lane by lane."""

    @type_callable(function)
    def result_type(typing: Any) -> Callable[..., Any]:
        return lambda a, b: _lanes if a == b == _lanes else None

    @lower_builtin(function, _LanesType, _LanesType)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
