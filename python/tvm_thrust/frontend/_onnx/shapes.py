"""Operators that move elements. TVM's converters need constant sizes, or fail on symbolic ones."""

import itertools

import numpy as np
import onnx
from tvm import relax, tirx

from ..._ops.core.call import product, static
from .._arithmetic import Scalar
from .._indexing import Size, Tensor, simplified, symbolic
from .node import Converter, Node, Value, are_equal, equals, is_constant, is_on_host
from .ours import MOST_PLANNED

# Bounds this large stand for an axis's end. TVM's simplifier overflows on them.
_ENDLESS = 2**31 - 1


def reshaped(node: Node, shape: list[Size]) -> Tensor:
    """TVM's reshape divides by each extent, which ends the process when one is zero."""
    old = node.shape(0)
    is_static = all(type(extent) is int for extent in old + shape) and product(old) > 0
    if is_static and isinstance(x := node.tensor(0), relax.Expr):
        return relax.op.reshape(x, shape)

    def element(index: list[Scalar], data: Tensor, extents: list[Size]) -> Scalar:
        flat = symbolic(0)
        source: list[Scalar] = []
        for i, extent in zip(index, extents, strict=True):
            flat = flat * extent + i
        for extent in list(data.shape)[:0:-1]:
            source.insert(0, flat % tirx.max(extent, 1))
            flat //= tirx.max(extent, 1)
        return data(*([flat, *source] if old else []))

    return node.compute(shape, element, node.tensor(0), list(map(symbolic, shape)))


def _factors(sizes: list[Size]) -> list[Size]:
    def of(size: Size) -> list[Size]:
        return _factors([size.a, size.b]) if isinstance(size, tirx.Mul) else [simplified(size)]

    return [factor for size in sizes for factor in of(size)]


def _cancelled(dividend: list[Size], divisor: list[Size]) -> tuple[Size, Size]:
    """Two products, without their common factors. A size of zero then does not divide."""
    dividend, left = _factors(dividend), []
    for factor in _factors(divisor):
        same = [i for i, other in enumerate(dividend) if are_equal(factor, other)]
        dividend.pop(same[0]) if same else left.append(factor)
    return product(dividend), product(left)


def _reshape(node: Node) -> Tensor:
    old, given = node.shape(0), node.sizes(1, "shape")
    shape, count, message = list(given), product(old), "the shape does not fit the input"
    for i, size in enumerate([] if node.attributes.get("allowzero") else given[: len(old)]):
        # A size that turns out zero copies the extent too, unless that is a multiple of it.
        if type(size) is int:
            shape[i] = size or old[i]
        elif static(_cancelled([old[i]], [size])[1]) is None:
            shape[i] = tirx.Select(equals(size, 0), symbolic(old[i]), size)
    if not is_on_host(node[1]):
        # Any entry may turn out to be -1.
        rest = symbolic(count) // tirx.max(-symbolic(product(shape)), 1)
        shape = [tirx.Select(size < 0, rest, size) for size in shape]
        node.require(tirx.all(True, *(size >= -1 for size in given)), message)
    elif are_equal(*_cancelled(old, given)) and all(static(size) != 0 for size in given):
        # The plain sizes fit, and are much better for what follows. A copy could only make
        # another empty shape.
        same = tirx.all(True, *map(equals, shape, given))
        node.require(tirx.any(same, tirx.Not(equals(product(shape), count))), "0 is ambiguous here")
        return reshaped(node, given)
    elif -1 in map(static, shape):
        place = list(map(static, shape)).index(-1)
        above, below = _cancelled(old, shape[:place] + shape[place + 1 :])
        shape[place] = simplified(symbolic(above) // tirx.max(symbolic(below), 1))
    node.require(all(size >= 0 for size in shape if type(size) is int), message)
    if not are_equal(*_cancelled(old, shape)):
        node.require(equals(product(shape), count), message)
    return reshaped(node, shape)


def flattened(node: Node) -> Tensor:
    shape, axis = node.shape(0), node.attributes["axis"]
    node.require(abs(axis) <= len(shape), "its axis is out of range")
    return reshaped(node, [product(shape[:axis]), product(shape[axis:])])


def _squeeze(node: Node) -> Tensor:
    shape = node.shape(0)
    axes = node.axes(1, max(len(shape), 1))
    if not axes and not all(type(extent) is int for extent in shape):
        raise NotImplementedError("without axes, its rank depends on sizes that are not known")
    node.match(0, [1 if i in axes else extent for i, extent in enumerate(shape)])
    return relax.op.squeeze(node.tensor(0), axes or None)


def _unsqueeze(node: Node) -> Value:
    node.fix(1)
    count = len(node.attributes.get("axes", [])) if node[1] is None else product(node.shape(1))
    axes = sorted(node.axes(1, len(node.shape(0)) + count))
    if is_on_host(node[0]):
        return np.expand_dims(node[0], axes)
    return relax.op.expand_dims(node.tensor(0), axes)


def _expand(node: Node) -> Tensor:
    old, wanted = node.shape(0), node.sizes(1)
    ndim = max(len(old), len(wanted))
    padded = ([1] * (ndim - len(shape)) + shape for shape in (old, wanted))

    def extent(own: Size, other: Size) -> Size:
        fits = tirx.any(equals(own, 1), equals(other, 1), equals(own, other))
        node.require(fits, "the shape does not fit the input")
        node.require(type(other) is not int or other >= 0, "the shape is negative")
        if type(own) is int and own == 1:
            return other
        if type(own) is int or are_equal(other, 1) or are_equal(own, other):
            return own
        return tirx.Select(equals(own, 1), symbolic(other), own)

    def element(index: list[Scalar], data: Tensor) -> Scalar:
        pairs = zip(index[ndim - len(old) :], data.shape, strict=True)
        return data(*(tirx.min(i, size - 1) for i, size in pairs))

    return node.compute(list(map(extent, *padded)), element, node.tensor(0))


def _tile(node: Node) -> Tensor:
    def element(index: list[Scalar], data: Tensor) -> Scalar:
        return data(*(i % tirx.max(size, 1) for i, size in zip(index, data.shape, strict=True)))

    node.require(node.opset >= 6, "its first version is not supported")
    shape = [extent * count for extent, count in zip(node.shape(0), node.sizes(1), strict=True)]
    return node.compute(shape, element, node.tensor(0))


def _constant_of_shape(node: Node) -> Tensor:
    given = node.attributes.get("value")
    value = np.zeros((), "float32") if given is None else onnx.numpy_helper.to_array(given)
    filling = node.given(value.reshape(())).tensor(0)
    return node.compute(node.sizes(0), lambda _, x: x(), filling)


def _range(node: Node) -> Tensor:
    if "int" not in node.dtype(0):
        return None
    start, limit, step = (symbolic(node.sizes(i)[0]) for i in range(3))
    node.require(tirx.NE(step, symbolic(0)), "its step is zero")
    length = tirx.max(-((start - limit) // tirx.Select(equals(step, 0), symbolic(1), step)), 0)
    return node.narrow(node.compute([length], lambda i, first, by: first + i[0] * by, start, step))


def _slice(node: Node) -> Tensor:
    shape = node.shape(0)
    starts, ends = node.sizes(1, "starts"), node.sizes(2, "ends")
    axes = node.axes(3, len(shape)) or range(len(starts))
    steps = node.sizes(4) or [1] * len(starts)
    firsts, strides = [symbolic(0)] * len(shape), [1] * len(shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if type(step) is not int or step == 0:
            raise NotImplementedError("its steps must be constant, and not zero")
        extent, back = symbolic(shape[axis]), int(step < 0)

        def clamped(bound: Size, low: int, extent: Size = extent, back: int = back) -> Size:
            if type(bound) is not int:
                bound = tirx.Select(bound < 0, bound + extent, bound)
            elif abs(bound) >= _ENDLESS:
                return extent - back if bound > 0 else tirx.min(extent - 1, low) if back else 0
            elif bound == 0 and not back:
                return symbolic(0)
            elif bound > MOST_PLANNED:
                return tirx.Select(extent - back < bound, extent - back, symbolic(bound))
            elif bound >= 0:
                return tirx.min(symbolic(bound), extent - back)
            elif not back:
                return tirx.max(extent + bound, low)
            else:
                bound = extent + bound
            return tirx.min(tirx.max(bound, low), extent - back)

        first, last = symbolic(clamped(start, 0)), symbolic(clamped(end, -back))
        step = max(min(step, _ENDLESS), -_ENDLESS)
        span = first - last if back else last - first
        is_from_zero = type(start) is int and start == 0 and not back
        shape[axis] = ((span if is_from_zero else tirx.max(span, 0)) + abs(step) - 1) // abs(step)
        firsts[axis], strides[axis] = symbolic(simplified(first)), step

    def element(index: list[Scalar], data: Tensor, firsts: list[Size]) -> Scalar:
        return data(*(first + i * by for first, i, by in zip(firsts, index, strides, strict=True)))

    return node.compute(shape, element, node.tensor(0), firsts)


def _pieces(node: Node, lengths: list[Size]) -> list[Tensor]:
    shape, axis = node.shape(0), node.axis()
    is_valid = all(n >= 0 for n in lengths if type(n) is int)
    if node[1] is not None and not is_constant(node[1]):
        is_valid = tirx.all(is_valid, *(symbolic(n) >= 0 for n in lengths))
    node.require(tirx.all(is_valid, equals(sum(lengths), shape[axis])), "the lengths do not fit")

    def element(index: list[Scalar], data: Tensor, first: Size) -> Scalar:
        return data(*index[:axis], first + index[axis], *index[axis + 1 :])

    return [
        node.compute([*shape[:axis], n, *shape[axis + 1 :]], element, node.tensor(0), symbolic(at))
        for n, at in zip(lengths, itertools.accumulate([0, *lengths]), strict=False)
    ]


def _split(node: Node) -> list[Tensor]:
    extent, count = node.shape(0)[node.axis()], node.attributes.get("num_outputs", node.outputs)
    lengths = node.sizes(1, "split")
    if not lengths and node.opset >= 18:
        each = simplified((extent + count - 1) // count)
        lengths = [each] * (count - 1) + [simplified(extent - each * (count - 1))]
        node.require(lengths[-1] >= 0, "the lengths do not fit")
    return _pieces(node, lengths or [simplified(extent // count)] * count)


def _split_to_sequence(node: Node) -> Value:
    axis, keeps = node.axis(), node.attributes["keepdims"] or node[1] is not None
    lengths, extent = [1] if node[1] is None else node.sizes(1), node.shape(0)[axis]
    if node[1] is None or not node.shape(1):
        (each,) = lengths
        if type(each) is not int or type(extent) is not int:
            raise NotImplementedError("its number of pieces is not known")
        lengths = [min(each, extent - first) for first in range(0, extent, each)]
    return relax.Tuple(
        [x if keeps else relax.op.squeeze(x, [axis]) for x in _pieces(node, lengths)]
    )


def _sequence_insert(node: Node) -> Value:
    items = list(node[0].fields)
    (place,) = node.sizes(2) or [len(items)]
    node.require(type(place) is int and abs(place) <= len(items), "it needs a constant position")
    items.insert(place, node.tensor(1))
    return relax.Tuple(items)


def _concat(node: Node) -> Tensor:
    axis = node.axis(1)
    node.broadcast([axis - len(node.shape(0))])
    shapes = [node.shape(i) for i in range(len(node.inputs))]
    for i, shape in enumerate(shapes):
        node.match(i, [*node.shape(0)[:axis], shape[axis], *node.shape(0)[axis + 1 :]])
    return relax.op.concat(node.tensors(), axis)


def _concat_from_sequence(node: Node) -> Tensor:
    items = node[0].fields
    if node.attributes["new_axis"]:
        items = [relax.op.expand_dims(x, node.attributes["axis"]) for x in items]
    return _concat(node.given(*map(node.emit.builder.emit, items)))


def padded(node: Node, pads: list[Size], mode: str = "constant") -> Tensor:
    """`pads` has all the starts, and then all the ends. A negative one crops."""
    old = node.shape(0)
    before, after = (list(map(symbolic, half)) for half in (pads[: len(old)], pads[len(old) :]))
    axes = [i for i in range(len(old)) if static(before[i]) != 0 or static(after[i]) != 0]
    shape = [a + extent + b for a, extent, b in zip(before, old, after, strict=True)]
    # What is left of each axis once it is cropped.
    kept = [tirx.min(a, 0) + n + tirx.min(b, 0) for a, n, b in zip(before, old, after, strict=True)]
    if mode not in ("constant", "edge", "wrap", "reflect"):
        raise NotImplementedError(f"its mode {mode} is not supported")
    for i in axes:
        if mode != "constant":
            node.require(tirx.any(kept[i] > 0, equals(shape[i], 0)), "it has nothing to repeat")
        elif (static(before[i]) or 0) + (static(after[i]) or 0) < 0 or static(shape[i]) is None:
            node.require(shape[i] >= 0, "it crops more than there is")

    def element(index: list[Scalar], *arguments: Tensor) -> Scalar:
        data, filling, before, kept = arguments
        source, inside = list(index), []
        for i in axes:
            j, n = index[i] - tirx.max(before[i], 0), tirx.max(kept[i], 1)
            inside += [j >= 0, j < kept[i]]
            if mode == "reflect":
                j = n - 1 - tirx.abs(j % tirx.max(2 * n - 2, 1) - (n - 1))
            elif mode != "constant":
                j = j % n if mode == "wrap" else tirx.max(tirx.min(j, n - 1), 0)
            source[i] = j - tirx.min(before[i], 0)
        if mode != "constant" or not axes:
            return data(*source)
        return tirx.if_then_else(tirx.all(*inside), data(*source), filling(*[0] * filling.ndim))

    node.require(node[2] is None or static(product(node.shape(2))) == 1, "its value is no scalar")
    value = np.array(node.attributes.get("value", 0), node.dtype(0)) if node[2] is None else node[2]
    shape = [node.named(extent, 1) for extent in shape]  # TVM cannot fuse loops over such sums.
    return node.compute(shape, element, node.tensor(0), node.given(value).tensor(0), before, kept)


def _pad(node: Node) -> Tensor:
    ndim, given = len(node.shape(0)), node.sizes(1, "pads")
    axes, pads = node.axes(3, ndim) or range(ndim), [0] * (2 * ndim)
    for place, size in zip([*axes, *(ndim + axis for axis in axes)], given, strict=True):
        pads[place] = size
    return padded(node, pads, node.attributes["mode"])


CONVERTERS: dict[str, Converter] = {
    "Reshape": _reshape,
    "Flatten": flattened,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Expand": _expand,
    "Tile": _tile,
    "ConstantOfShape": _constant_of_shape,
    "Range": _range,
    "Slice": _slice,
    "Split": _split,
    "SplitToSequence": _split_to_sequence,
    "SequenceInsert": _sequence_insert,
    "Concat": _concat,
    "ConcatFromSequence": _concat_from_sequence,
    "Pad": _pad,
}
