"""Operators whose converters in TVM need constant sizes, or fail on symbolic ones."""

import functools
from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relax

from ..._ops.core.call import product
from .kept_boxes import MOST_PLANNED
from .node import Converter, Node, are_equal, is_on_host, simplified, symbolic

# Bounds this large stand for an axis's end. TVM's simplifier overflows on them.
_ENDLESS = 2**31 - 1


def _reshaped(node: Node, shape: list[Any]) -> Any:
    """TVM's reshape divides by each extent, which ends the process when one is zero."""
    old = node.shape(0)
    if all(type(extent) is int for extent in old + shape) and product(old) > 0:
        return relax.op.reshape(node.tensor(0), shape)

    def element(index: Any, data: Any, extents: list[Any]) -> Any:
        flat = symbolic(0)
        source: list[Any] = []
        for i, extent in zip(index, extents, strict=True):
            flat = flat * extent + i
        for extent in list(data.shape)[:0:-1]:
            source.insert(0, flat % tvm.tirx.max(extent, 1))
            flat //= tvm.tirx.max(extent, 1)
        return data(*([flat, *source] if old else []))

    return node.compute(shape, element, node.tensor(0), list(map(symbolic, shape)))


def _quotient(dividend: list[Any], divisor: list[Any]) -> Any:
    """Of two products. Cancelling first keeps a size of zero from dividing."""
    dividend, left = list(dividend), []
    for factor in divisor:
        same = [i for i, other in enumerate(dividend) if are_equal(factor, other)]
        dividend.pop(same[0]) if same else left.append(factor)
    return simplified(symbolic(product(dividend)) // tvm.tirx.max(symbolic(product(left)), 1))


def _reshape(node: Node) -> Any:
    old, shape = node.shape(0), node.sizes(1, "shape") or []
    copies_zero = not node.attributes.get("allowzero")
    if not is_on_host(node[1]):
        # Any entry may turn out to be 0 or -1.
        select, equal = tvm.tirx.Select, tvm.tirx.EQ
        for i, extent in enumerate(old[: len(shape)] if copies_zero else []):
            shape[i] = select(equal(shape[i], symbolic(0)), symbolic(extent), shape[i])
        rest = symbolic(product(old)) // tvm.tirx.max(-symbolic(product(shape)), 1)
        return _reshaped(node, [select(size < 0, rest, size) for size in shape])
    shape = [
        old[i] if type(s) is int and s == 0 and copies_zero else s for i, s in enumerate(shape)
    ]
    known = [size for size in shape if type(size) is not int or size >= 0]
    return _reshaped(
        node, [_quotient(old, known) if type(s) is int and s < 0 else s for s in shape]
    )


def _flatten(node: Node) -> Any:
    shape, axis = node.shape(0), node.attributes.get("axis", 1)
    return _reshaped(node, [product(shape[:axis]), product(shape[axis:])])


def _squeeze(node: Node) -> Any:
    shape = node.shape(0)
    axes = node.axes(1, max(len(shape), 1))
    if axes is None and not all(type(extent) is int for extent in shape):
        raise NotImplementedError("without axes, its rank depends on sizes that are not known")
    data = node.emit.operand(node.tensor(0))
    if axes is not None and any(type(shape[axis]) is not int for axis in axes):
        ones = [1 if i in axes else extent for i, extent in enumerate(shape)]
        return relax.op.squeeze(
            node.emit.builder.match_cast(data.value, relax.TensorType(ones, data.dtype)), axes
        )
    return relax.op.squeeze(data.value, axes)


def _expand(node: Node) -> Any:
    old, wanted = node.shape(0), node.sizes(1) or []
    ndim = max(len(old), len(wanted))
    padded = ([1] * (ndim - len(shape)) + shape for shape in (old, wanted))

    def extent(own: Any, other: Any) -> Any:
        if type(own) is int and own == 1:
            return other
        if type(own) is int or are_equal(other, 1) or are_equal(own, other):
            return own
        return tvm.tirx.Select(tvm.tirx.EQ(own, symbolic(1)), symbolic(other), own)

    def element(index: Any, data: Any) -> Any:
        pairs = zip(index[ndim - len(old) :], data.shape, strict=True)
        return data(*(tvm.tirx.min(i, size - 1) for i, size in pairs))

    return node.compute(list(map(extent, *padded)), element, node.tensor(0))


def _tile(node: Node) -> Any:
    def element(index: Any, data: Any) -> Any:
        return data(*(i % tvm.tirx.max(size, 1) for i, size in zip(index, data.shape, strict=True)))

    shape = [
        extent * count for extent, count in zip(node.shape(0), node.sizes(1) or [], strict=True)
    ]
    return node.compute(shape, element, node.tensor(0))


def _constant_of_shape(node: Node) -> Any:
    given = node.attributes.get("value")
    value = np.float32(0) if given is None else onnx.numpy_helper.to_array(given).reshape(())
    return relax.op.full(
        list(map(symbolic, node.sizes(0) or [])), relax.const(np.asarray(value), value.dtype.name)
    )


def _range(node: Node) -> Any:
    if not all(is_on_host(x) and x.dtype in (object, np.int64) for x in node.inputs):
        return None
    start, limit, step = (symbolic((node.sizes(i) or [])[0]) for i in range(3))
    length = tvm.tirx.max(-((start - limit) // step), 0)
    return node.compute([length], lambda index, first, by: first + index[0] * by, start, step)


def _slice(node: Node) -> Any:
    shape = node.shape(0)
    starts, ends = node.sizes(1, "starts") or [], node.sizes(2, "ends") or []
    axes = node.axes(3, len(shape)) or range(len(starts))
    steps = node.sizes(4) or [1] * len(starts)
    firsts, strides = [symbolic(0)] * len(shape), [1] * len(shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if type(step) is not int:
            raise NotImplementedError("its steps are not constant")
        extent, back = symbolic(shape[axis]), int(step < 0)

        def clamped(bound: Any, low: int, extent: Any = extent, back: int = back) -> Any:
            if type(bound) is not int:
                bound = tvm.tirx.Select(bound < 0, bound + extent, bound)
            elif abs(bound) >= _ENDLESS:
                return extent - back if bound > 0 else symbolic(low)
            elif bound == 0 and not back:
                return symbolic(0)
            elif bound > MOST_PLANNED:
                return tvm.tirx.Select(extent - back < bound, extent - back, symbolic(bound))
            elif bound >= 0:
                return tvm.tirx.min(symbolic(bound), extent - back)
            elif not back:
                return tvm.tirx.max(extent + bound, low)
            else:
                bound = extent + bound
            return tvm.tirx.min(tvm.tirx.max(bound, low), extent - back)

        first, last = clamped(start, 0), clamped(end, -back)
        span = first - last if back else last - first
        is_from_zero = type(start) is int and start == 0 and not back
        shape[axis] = ((span if is_from_zero else tvm.tirx.max(span, 0)) + abs(step) - 1) // abs(
            step
        )
        firsts[axis], strides[axis] = symbolic(simplified(first)), step

    def element(index: Any, data: Any, firsts: list[Any]) -> Any:
        return data(*(first + i * by for first, i, by in zip(firsts, index, strides, strict=True)))

    return node.compute(shape, element, node.tensor(0), firsts)


def _wrapped(position: Any, extent: Any) -> Any:
    position = position.astype("int64")
    return tvm.tirx.Select(position < 0, position + extent, position)


def _gather(node: Node) -> Any:
    """TVM's handling of negative indices does not compile for CUDA."""
    shape, inner = node.shape(0), node.shape(1)
    axis = node.attributes.get("axis", 0) % len(shape)
    end = axis + len(inner)

    def element(index: Any, data: Any, indices: Any) -> Any:
        return data(
            *index[:axis], _wrapped(indices(*index[axis:end]), data.shape[axis]), *index[end:]
        )

    return node.compute(
        shape[:axis] + inner + shape[axis + 1 :], element, node.tensor(0), node.tensor(1)
    )


def _gather_elements(node: Node) -> Any:
    axis = node.attributes.get("axis", 0) % len(node.shape(0))

    def element(index: Any, data: Any, indices: Any) -> Any:
        return data(*index[:axis], _wrapped(indices(*index), data.shape[axis]), *index[axis + 1 :])

    return node.compute(node.shape(1), element, node.tensor(0), node.tensor(1))


def _gather_nd(node: Node) -> Any:
    *outer, depth = node.shape(1)
    batch = node.attributes.get("batch_dims", 0)

    def element(index: Any, data: Any, indices: Any) -> Any:
        own = (
            _wrapped(indices(*index[: len(outer)], i), data.shape[batch + i]) for i in range(depth)
        )
        return data(*index[:batch], *own, *index[len(outer) :])

    return node.compute(
        outer + node.shape(0)[batch + depth :], element, node.tensor(0), node.tensor(1)
    )


def _folding(combine: Any) -> Converter:
    return lambda node: functools.reduce(combine, map(node.tensor, range(len(node.inputs))))


def _equal(node: Node) -> Any:
    """TVM makes invalid LLVM of a comparison of bools."""
    if node.emit.operand(node.tensor(0)).dtype != "bool":
        return None
    return relax.op.equal(*(relax.op.astype(node.tensor(i), "int32") for i in range(2)))


def unify_extents(node: Node, skipped_axis: int | None = None) -> None:
    """Make the inputs spell an extent alike, or Relax loses the shape of their broadcast.

    Extents that turn out to differ are an error when the program runs.
    """
    shapes = [node.shape(i) for i in range(len(node.inputs))]
    wanted = [list(shape) for shape in shapes]
    for axis in range(-max(map(len, shapes)), 0):
        if axis == skipped_axis:
            continue
        users = [shape for shape in wanted if len(shape) >= -axis and not are_equal(shape[axis], 1)]
        for shape in users:
            shape[axis] = min(
                (user[axis] for user in users), key=lambda size: type(size) is not int
            )
    for i, (shape, common) in enumerate(zip(shapes, wanted, strict=True)):
        if not all(map(are_equal, shape, common)):
            operand = node.emit.operand(node.tensor(i))
            node.inputs[i] = node.emit.builder.match_cast(
                operand.value, relax.TensorType(common, operand.dtype)
            )


def _concat(node: Node) -> Any:
    ndim = len(node.shape(0))
    axis = node.attributes["axis"] % ndim
    unify_extents(node, axis - ndim)
    return relax.op.concat([node.tensor(i) for i in range(len(node.inputs))], axis)


def _einsum(node: Node) -> Any:
    """TVM's converter makes a kernel at once, which would hide a reduction over nothing."""
    operands = [node.tensor(i) for i in range(len(node.inputs))]
    return relax.op.einsum(operands, node.attributes["equation"].decode())


BROADCASTING = {
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Sum", "Where", "And", "Or", "Xor"),
    *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
}

CONVERTERS: dict[str, Converter] = {
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Expand": _expand,
    "Tile": _tile,
    "ConstantOfShape": _constant_of_shape,
    "Range": _range,
    "Slice": _slice,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Concat": _concat,
    "Min": _folding(relax.op.minimum),
    "Max": _folding(relax.op.maximum),
    "Sum": _folding(relax.op.add),
    "Equal": _equal,
    "Einsum": _einsum,
}
