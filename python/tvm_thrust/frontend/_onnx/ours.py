"""The plugin's own operators, with options omitted, computed or given at run time."""

from tvm import relax

from ..._ops import ranking, scan
from ..._tvm import compaction
from .._indexing import Size, Tensor
from .kept_boxes import kept_boxes
from .node import Converter, Node, Value, axis_of, is_constant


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
    return kept_boxes(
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
