"""The plugin's own operators, with options omitted, computed or given at run time."""

from typing import Any

from tvm import relax

from ..._ops import ranking, scan
from ..._tvm import compaction
from .kept_boxes import kept_boxes
from .node import Converter, Node, is_constant


def _topk(node: Node) -> Any:
    (k,) = node.sizes(1, "k") or []
    data = node.emit.operand(node.tensor(0))
    axis, largest = node.attributes.get("axis", -1), bool(node.attributes.get("largest", 1))
    return node.emit.run(ranking.TopK(data, k, axis, largest).call())


def _cumsum(node: Node) -> Any:
    data, exclusive = node.tensor(0), bool(node.attributes.get("exclusive"))

    def along(axis: int) -> Any:
        def turned(x: Any) -> Any:
            return relax.op.flip(x, axis) if node.attributes.get("reverse") else x

        call = scan.Cumsum(node.emit.operand(turned(data)), axis, exclusive).call()
        return turned(node.emit.run(call)[0])

    if is_constant(node[1]):
        return along(node[1].item())
    # The axis comes at run time, so each is scanned.
    ndim, result = len(node.shape(0)), along(0)
    given = relax.op.reshape(relax.op.astype(node.tensor(1), "int64"), [])
    given = relax.op.floor_mod(given, relax.const(ndim, "int64"))
    for axis in range(1, ndim):
        result = relax.op.where(
            relax.op.equal(given, relax.const(axis, "int64")), along(axis), result
        )
    return result


def _nms(node: Node) -> Any:
    def option(i: int, default: Any) -> Any:
        return (
            default
            if node[i] is None
            else node[i].item()
            if is_constant(node[i])
            else node.tensor(i)
        )

    boxes = node.tensor(0)
    if node.attributes.get("center_point_box"):
        centre, size = (relax.op.strided_slice(boxes, [2], [i], [i + 2]) for i in (0, 2))
        # A negative size must leave no area, where swapped corners would have one.
        half = relax.op.multiply(
            relax.op.nn.relu(size), relax.const(0.5, node.emit.operand(boxes).dtype)
        )
        boxes = relax.op.concat([relax.op.subtract(centre, half), relax.op.add(centre, half)], 2)
    return kept_boxes(
        node.emit, boxes, node.tensor(1), option(2, 0), option(3, 0.0), option(4, None)
    )


def _nonzero(node: Node) -> Any:
    data = node.tensor(0) if node.shape(0) else relax.op.reshape(node.tensor(0), [1])
    return relax.op.permute_dims(compaction.nonzero(node.emit, data))


def _unique(node: Node) -> Any:
    axis = node.attributes.get("axis")
    axis = None if axis is None else axis % len(node.shape(0))
    is_sorted = bool(node.attributes.get("sorted", 1))
    return list(compaction.unique(node.emit, node.tensor(0), axis, is_sorted))


def _compress(node: Node) -> Any:
    data, axis = node.tensor(0), node.attributes.get("axis")
    chosen = relax.op.squeeze(compaction.nonzero(node.emit, node.tensor(1)), [1])
    return relax.op.take(relax.op.flatten(data) if axis is None else data, chosen, axis or 0)


CONVERTERS: dict[str, Converter] = {
    "TopK": _topk,
    "CumSum": _cumsum,
    "NonMaxSuppression": _nms,
    "NonZero": _nonzero,
    "Unique": _unique,
    "Compress": _compress,
}
