"""What the host works out: constants, and arithmetic on sizes, which TVM's importer refuses.

Sizes stay symbolic, and so cost no wait. Each function returns None for what it cannot do, which is
then done on tensors.
"""

import functools
import operator
from collections.abc import Callable

import numpy as np
import onnx
from tvm import tirx

from ..._ops.core.call import product
from .._indexing import Size, symbolic
from .node import Array, Converter, Node, Proto, Value, is_constant, is_on_host, pack
from .standard import evaluate

# These only move elements, so they can be run on the elements' numbers.
_MOVES = {"Concat", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze"}

# ONNX's evaluator departs from the standard on some others, most of all in older opsets.
_FOLDED = {
    *_MOVES,
    *("Constant", "ConstantOfShape", "Range", "Expand", "Tile", "Transpose", "Trilu", "NonZero"),
    *("Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "Where", "Not", "And", "Or", "Xor"),
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Sum", "Neg", "Abs", "Sign", "Clip"),
    *("Floor", "Ceil", "Round", "Sqrt", "Reciprocal", "Exp", "Log", "Sin", "Cos"),
    *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
    *("ReduceMin", "ReduceMax", "ReduceSum", "ReduceProd"),
}


def on_host(name: str, proto: Proto, node: Node) -> Value:
    if name in ("Shape", "Size"):
        return _shape(node) if name == "Shape" else pack([product(node.shape(0))], ())
    if name == "CastLike" and is_constant(node[0]) and not is_constant(node[1]):
        return evaluate(proto, [node[0], np.zeros((), node.dtype(1))], node.opset)
    if not all(map(is_on_host, node.inputs)) or "broadcast" in node.attributes:
        return None
    if all(map(is_constant, node.inputs)):
        return evaluate(proto, node.inputs, node.opset) if name in _FOLDED else None
    if name in _MOVES:
        return _move(proto, node)
    return _ARITHMETIC[name](node) if name in _ARITHMETIC else None


def _move(proto: Proto, node: Node) -> list[Array] | None:
    count = len(node.inputs) if proto.op_type == "Concat" else 1
    if not all(map(is_constant, node.inputs[count:])):
        return None
    items: list[Size] = []
    numbered = []
    for array in node.inputs[:count]:
        numbered.append(len(items) + np.arange(array.size).reshape(array.shape))
        items += array.flat
    results = evaluate(proto, numbered + node.inputs[count:], node.opset)
    return [pack((items[i] for i in result.flat), result.shape) for result in results]


def _elementwise(combine: Callable[[Size, Size], Size]) -> Converter:
    def convert(node: Node) -> Array:
        broadcast = np.broadcast_arrays(*node.inputs)
        columns = zip(*(map(symbolic, array.flat) for array in broadcast), strict=True)
        return pack((functools.reduce(combine, column) for column in columns), broadcast[0].shape)

    return convert


def _reduction(combine: Callable[[Size, Size], Size]) -> Converter:
    def convert(node: Node) -> Array | None:
        if node[0].ndim != 1 or node.attributes.get("noop_with_empty_axes"):
            return None
        shape = (1,) if node.attributes.get("keepdims", 1) else ()
        return pack([functools.reduce(combine, map(symbolic, node[0].flat))], shape)

    return convert


def _equal(node: Node) -> Array | None:
    """Exporters compare shapes with -1, which no extent is."""
    a, b = np.broadcast_arrays(*node.inputs)
    results = []
    for x, y in zip(a.flat, b.flat, strict=True):
        x, y = (y, x) if isinstance(x, int | np.integer) else (x, y)
        is_known = isinstance(x, int | np.integer)
        if not is_known and not (isinstance(y, int | np.integer) and y < 0 and _is_extent(node, x)):
            return None
        results.append(is_known and x == y)
    return np.reshape(results, a.shape)


def _is_extent(node: Node, size: Size) -> bool:
    return any(size.same_as(extent) for extent in node.program.extents)


def _where(node: Node) -> Array | None:
    if not is_constant(node[0]):
        return None
    chosen = np.asarray(np.where(node[0], node[1], node[2]))
    return pack(chosen.flat, chosen.shape)


def _cast(node: Node) -> Array | None:
    return node[0] if node.attributes["to"] == onnx.TensorProto.INT64 else None


def _shape(node: Node) -> Array:
    extents = pack(node.shape(0)[node.attributes.get("start", 0) : node.attributes.get("end")])
    node.program.extents.extend(
        extent for extent in extents if not isinstance(extent, int | np.integer)
    )
    return extents


def _divide(node: Node) -> Array:
    def quotient(a: Size, b: Size) -> Size:
        node.require(tirx.NE(b, symbolic(0)), "integer division by zero")
        return tirx.truncdiv(a, tirx.Select(tirx.EQ(b, symbolic(0)), symbolic(1), b))

    result: Array = _elementwise(quotient)(node)
    return result


_ARITHMETIC: dict[str, Converter] = {
    "Add": _elementwise(operator.add),
    "Sub": _elementwise(operator.sub),
    "Mul": _elementwise(operator.mul),
    "Div": _divide,
    "Min": _elementwise(tirx.min),
    "Max": _elementwise(tirx.max),
    "ReduceMin": _reduction(tirx.min),
    "ReduceMax": _reduction(tirx.max),
    "ReduceSum": _reduction(operator.add),
    "ReduceProd": _reduction(operator.mul),
    "Equal": _equal,
    "Where": _where,
    "Cast": _cast,
}
