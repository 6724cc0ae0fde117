"""The plugin's own operators, with options omitted, computed or given at run time."""

import numpy as np
from tvm import relax

from ..._ops import nms, ranking, scan
from ..._ops.core.call import smaller, static
from ..._tvm import compaction
from ..._tvm.emitter import Emitter
from .._indexing import Size, Tensor
from .node import Converter, Node, Value, axis_of, is_constant

MOST_PLANNED = 1 << 16
"""Memory planning allocates for the bound in ``min(bound, size)``, so none is greater than this."""


def best(node: Node, x: Tensor, k: Size, axis: int, largest: bool) -> list[Tensor]:
    data = node.emit.operand(x)
    values, indices = node.emit.run(ranking.TopK(data, k, axis, largest).call())
    return [values, node.indexing.trust(indices, data.shape[axis])]


def _topk(node: Node) -> list[Tensor]:
    (k,) = node.sizes(1, "k")
    node.attributes.ignore("sorted")  # Any order will do without it.
    return best(node, node.tensor(0), k, node.axis(), bool(node.attributes.get("largest", 1)))


def _cumsum(node: Node) -> Tensor:
    data, exclusive = node.tensor(0), bool(node.attributes.get("exclusive"))

    def along(axis: int) -> Tensor:
        def turned(x: Tensor) -> Tensor:
            return relax.op.flip(x, axis) if node.attributes.get("reverse") else x

        call = scan.Cumsum(node.emit.operand(turned(data)), axis, exclusive).call()
        return turned(node.emit.run(call)[0])

    node.fix(1)
    if is_constant(node[1]):
        return along(axis_of(node[1].item(), len(node.shape(0))))
    # The axis comes at run time, so each is scanned.
    ndim, result = len(node.shape(0)), along(0)
    given = relax.op.reshape(relax.op.astype(node.tensor(1), "int64"), [])
    given = node.indexing.checked(given, ndim, node.name)
    for axis in range(1, ndim):
        result = relax.op.where(
            relax.op.equal(given, relax.const(axis, "int64")), along(axis), result
        )
    return result


def _kept_boxes(
    emit: Emitter, boxes: Value, scores: Value, limit: Value, iou: Value, floor: Value
) -> Value:
    """Rows of image, class and box. Options are numbers or tensors; a `floor` of None keeps all."""
    dtype = emit.operand(scores).dtype
    if floor is None:
        # A score of minus infinity exceeds no threshold, so it is raised to the least number.
        least = -float(np.finfo("float64" if dtype == "float64" else "float32").max)
        wide = scores if dtype == "float64" else relax.op.astype(scores, "float32")
        lowest = relax.const(least, emit.operand(wide).dtype)
        scores, floor = relax.op.maximum(wide, lowest), -np.inf
    boxes, scores = emit.operand(boxes), emit.operand(scores)
    slots = scores.shape[2]
    if isinstance(limit, int):
        limit = min(max(limit, 0), 2**31 - 1)
        if static(slots) is not None or limit <= MOST_PLANNED:
            slots = smaller(slots, limit)
    padded, total = emit.run(nms.listed_nms(boxes, scores, (limit, iou, floor), slots, False))
    return emit.trim(padded, *emit.read(total))


def _nms(node: Node) -> Tensor:
    def option(i: int, default: float | None) -> Value:
        if node[i] is None:
            return default
        return node[i].item() if is_constant(node[i]) else node.tensor(i)

    boxes = node.tensor(0)
    if node.attributes.get("center_point_box"):
        centre, size = (relax.op.strided_slice(boxes, [2], [i], [i + 2]) for i in (0, 2))
        # A negative size must leave no area, where swapped corners would have one.
        half = relax.op.multiply(
            relax.op.nn.relu(size), relax.const(0.5, node.emit.operand(boxes).dtype)
        )
        boxes = relax.op.concat([relax.op.subtract(centre, half), relax.op.add(centre, half)], 2)
    return _kept_boxes(
        node.emit, boxes, node.tensor(1), option(2, 0), option(3, 0.0), option(4, None)
    )


def _nonzero(node: Node) -> Tensor:
    data = node.tensor(0) if node.shape(0) else relax.op.reshape(node.tensor(0), [1])
    return relax.op.permute_dims(compaction.nonzero(node.emit, data))


def _unique(node: Node) -> list[Tensor]:
    axis = node.axis() if "axis" in node.attributes else None
    is_sorted = bool(node.attributes.get("sorted", 1))
    return list(compaction.unique(node.emit, node.tensor(0), axis, is_sorted))


CONVERTERS: dict[str, Converter] = {
    "TopK": _topk,
    "CumSum": _cumsum,
    "NonMaxSuppression": _nms,
    "NonZero": _nonzero,
    "Unique": _unique,
}
