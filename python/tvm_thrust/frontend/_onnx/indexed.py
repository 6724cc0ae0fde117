"""Gathers and scatters. A negative index wraps, and one that is out of bounds raises."""

import numpy as np
from tvm import relax, tirx

from ..._ops.core.call import product, static
from ..._tvm import compaction
from .._arithmetic import Scalar
from .._indexing import Size, Tensor, symbolic
from .node import Converter, Node, are_equal, axis_of, equals
from .shapes import reshaped


def _checked(node: Node, extent: Size | list[Size]) -> Tensor:
    return node.indexing.checked(node.tensor(1), extent, node.name)


def _gather(node: Node) -> Tensor:
    return node.indexing.take(node.tensor(0), node.tensor(1), node.axis(), node.name)


def _element_indices(node: Node) -> Tensor:
    """Off their axis, they stand for their own places, which must be in the data too."""
    axis, shape = node.axis(), node.shape(0)
    for i, (own, extent) in enumerate(zip(node.shape(1), shape, strict=True)):
        node.require(i == axis or own <= extent, "its indices are larger than its data")
    return _checked(node, shape[axis])


def _gather_elements(node: Node) -> Tensor:
    axis = node.axis()

    def element(index: list[Scalar], data: Tensor, indices: Tensor) -> Scalar:
        return data(*index[:axis], indices(*index), *index[axis + 1 :])

    return node.compute(node.shape(1), element, node.tensor(0), _element_indices(node))


def _depth(node: Node, batch: int = 0) -> int:
    depth = static(node.shape(1)[-1])
    if depth is None or not 0 < depth <= len(node.shape(0)) - batch:
        raise NotImplementedError("the last extent of its indices must be known, and fit its data")
    return depth


def _gather_nd(node: Node) -> Tensor:
    shape, batch = node.shape(0), node.attributes.get("batch_dims", 0)
    depth = _depth(node, batch)
    node.match(1, shape[:batch] + node.shape(1)[batch:])
    outer = node.shape(1)[:-1]

    def element(index: list[Scalar], data: Tensor, indices: Tensor) -> Scalar:
        own = (indices(*index[: len(outer)], i) for i in range(depth))
        return data(*index[:batch], *own, *index[len(outer) :])

    indices = _checked(node, shape[batch : batch + depth])
    return node.compute(outer + shape[batch + depth :], element, node.tensor(0), indices)


def _reduction(node: Node) -> str:
    reduction: str = node.attributes.get("reduction", "none")
    if reduction not in ("none", "add", "mul", "max", "min"):
        raise NotImplementedError(f"its reduction {reduction} is not supported")
    return reduction.replace("none", "update")


def _scattered(node: Node, indices: Tensor) -> Tensor:
    data, updates, reduction = node.tensor(0), node.tensor(2), _reduction(node)
    if 0 in map(static, node.shape(2)):
        return data
    if node.dtype(0) != "bool":
        return relax.op.scatter_nd(data, indices, updates, reduction)
    data, updates = node.cast(0, "int8"), node.cast(2, "int8")
    reduction = {"add": "max"}.get(reduction, reduction)
    return node.narrow(relax.op.scatter_nd(data, indices, updates, reduction))


def _scatter_elements(node: Node) -> Tensor:
    """TVM's own assumes that the indices are as large as the data, off their axis."""
    axis, shape = node.axis(), node.shape(1)
    node.match(2, shape)
    indices = _element_indices(node)
    is_whole = all(i == axis or are_equal(n, shape[i]) for i, n in enumerate(node.shape(0)))
    if is_whole and node.dtype(0) != "bool" and 0 not in map(static, shape):
        data, updates = node.tensor(0), node.tensor(2)
        return relax.op.scatter_elements(data, indices, updates, axis, _reduction(node))

    def coordinate(index: list[Scalar], indices: Tensor) -> Scalar:
        result = indices(*index[:-1])
        for i, own in enumerate(j.astype("int64") for j in index[:-1]):
            if i != axis:
                result = tirx.Select(equals(index[-1].astype("int64"), i), own, result)
        return result

    return _scattered(node, node.compute([*shape, len(shape)], coordinate, indices))


def _scatter_nd(node: Node) -> Tensor:
    shape, depth = node.shape(0), _depth(node)
    node.match(2, node.shape(1)[:-1] + shape[depth:])
    return _scattered(node, _checked(node, shape[:depth]))


def _max_unpool(node: Node) -> Tensor:
    (batch, channels, *extents), kernel = node.shape(0), node.attributes["kernel_shape"]
    strides, count = node.attributes.get("strides", [1] * len(kernel)), product(node.shape(0))
    pads = np.reshape(node.attributes.get("pads", [0] * 2 * len(kernel)), (2, -1)).sum(0).tolist()
    axes = zip(extents, strides, kernel, pads, strict=True)
    shape = [batch, channels, *((n - 1) * stride + taps - pad for n, stride, taps, pad in axes)]
    if node[2] is not None:
        raise NotImplementedError("runtimes differ on the meaning of its output_shape")
    node.match(1, node.shape(0))
    indices, values = (reshaped(node.given(node[i]), [count]) for i in (1, 0))
    zeros = relax.op.zeros([product(shape)], node.dtype(0))
    return reshaped(node.given(_scatter_elements(node.given(zeros, indices, values))), shape)


def _compress(node: Node) -> Tensor:
    """As in ONNX Runtime, the part of the condition that is longer than the axis is ignored."""
    is_flat = node.attributes.get("axis") is None
    data = node.given(reshaped(node, [product(node.shape(0))]) if is_flat else node[0])
    extent, (length,) = data.shape(0)[data.axis()], node.shape(1)
    condition = node.tensor(1)
    if not are_equal(length, extent):
        length = tirx.min(symbolic(length), symbolic(extent))
        condition = node.compute([length], lambda index, x: x(*index), condition)
    chosen = relax.op.squeeze(compaction.nonzero(node.emit, condition), [1])
    chosen = node.indexing.trust(chosen, extent)
    return node.indexing.take(data.tensor(0), chosen, data.axis(), node.name)


def _one_hot(node: Node) -> Tensor:
    """An index that is out of range makes a row with nothing on."""
    shape, (depth,), wraps = node.shape(0), node.sizes(1), node.opset >= 11
    axis = axis_of(node.attributes["axis"], len(shape) + 1)
    node.match(2, [2])

    def element(index: list[Scalar], indices: Tensor, values: Tensor, depth: Size) -> Scalar:
        i = indices(*index[:axis], *index[axis + 1 :])
        i = tirx.Select(i < 0, i + depth, i) if wraps else i
        return tirx.Select(equals(i, index[axis].astype("int64")), values(1), values(0))

    arguments = node.cast(0, "int64"), node.tensor(2), symbolic(depth)
    return node.compute([*shape[:axis], depth, *shape[axis:]], element, *arguments)


CONVERTERS: dict[str, Converter] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Scatter": _scatter_elements,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "MaxUnpool": _max_unpool,
    "Compress": _compress,
    "OneHot": _one_hot,
}
