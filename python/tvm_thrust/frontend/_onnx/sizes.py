"""Arithmetic on sizes, which TVM's importer refuses. It stays symbolic, and so costs no wait.

Each function returns None for what it cannot do, which is then done on tensors.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tvm

from ..._ops.core.call import product
from .node import Array, Converter, Node, is_constant, pack, symbolic

# These only move elements, so they can be run on the elements' numbers.
MOVES = {
    "Concat",
    "Flatten",
    "Gather",
    "Identity",
    "Reshape",
    "Slice",
    "Split",
    "Squeeze",
    "Unsqueeze",
}


def move(node: Node, name: str, evaluate: Callable[[list[Any]], list[Array]]) -> list[Array] | None:
    count = len(node.inputs) if name == "Concat" else 1
    if not all(map(is_constant, node.inputs[count:])):
        return None
    items: list[Any] = []
    numbered = []
    for array in node.inputs[:count]:
        numbered.append(len(items) + np.arange(array.size).reshape(array.shape))
        items += array.flat
    results = evaluate(numbered + node.inputs[count:])
    return [pack((items[i] for i in result.flat), result.shape) for result in results]


def _elementwise(combine: Callable[[Any, Any], Any]) -> Converter:
    def convert(node: Node) -> Array:
        broadcast = np.broadcast_arrays(*node.inputs)
        columns = zip(*(map(symbolic, array.flat) for array in broadcast), strict=True)
        return pack((functools.reduce(combine, column) for column in columns), broadcast[0].shape)

    return convert


def _reduction(combine: Callable[[Any, Any], Any]) -> Converter:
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


def _is_extent(node: Node, size: Any) -> bool:
    return any(size.same_as(extent) for extent in node.extents)


def _where(node: Node) -> Array | None:
    if not is_constant(node[0]):
        return None
    chosen = np.asarray(np.where(node[0], node[1], node[2]))
    return pack(chosen.flat, chosen.shape)


def _cast(node: Node) -> Array | None:
    return node[0] if node.attributes["to"] == onnx.TensorProto.INT64 else None


def shape_of(node: Node) -> Array:
    extents = pack(node.shape(0)[node.attributes.get("start", 0) : node.attributes.get("end")])
    node.extents.extend(extent for extent in extents if not isinstance(extent, int | np.integer))
    return extents


def size_of(node: Node) -> Array:
    return pack([product(node.shape(0))], ())


ARITHMETIC: dict[str, Converter] = {
    "Add": _elementwise(operator.add),
    "Sub": _elementwise(operator.sub),
    "Mul": _elementwise(operator.mul),
    "Div": _elementwise(tvm.tirx.truncdiv),
    "Min": _elementwise(tvm.tirx.min),
    "Max": _elementwise(tvm.tirx.max),
    "ReduceMin": _reduction(tvm.tirx.min),
    "ReduceMax": _reduction(tvm.tirx.max),
    "ReduceSum": _reduction(operator.add),
    "ReduceProd": _reduction(operator.mul),
    "Equal": _equal,
    "Where": _where,
    "Cast": _cast,
}
