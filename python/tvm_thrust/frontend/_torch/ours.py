"""PyTorch's operators that are the plugin's, by PyTorch's rules."""

import functools

import torch

from ..._ops import kthvalue, nms, ranking, scan, searchsorted
from ..._tvm import compaction
from ..._tvm.emitter import dtype_of
from ..._tvm.rules import median
from .._indexing import Size, Tensor
from .elementwise import common_type
from .node import Node, Value, converted, converts, widened
from .reductions import extreme


def _sortable(node: Node, x: Tensor) -> Tensor:
    return node.tensor(x, "uint8") if dtype_of(x) == "bool" else x


def ranked(node: Node, x: Tensor, dim: int, descending: bool, k: Size = None) -> list[Tensor]:
    """The values and indices of a stable sort, or the first `k` of them."""
    rows = node.emit.operand(node.row(_sortable(node, x)))
    call = (
        ranking.Sort(rows, dim, descending) if k is None else ranking.TopK(rows, k, dim, descending)
    )
    values, indices = node.emit.run(call.call())
    results = [node.picked(x, values), node.indexing.trust(indices, rows.shape[dim])]
    return results if x.ty.ndim else [node.reshape(y, []) for y in results]


@converts("sort")
def _sort(node: Node, x: Tensor, dim: int, descending: bool, stable: bool = True) -> list[Tensor]:
    return ranked(node, x, dim, descending)


@converts("topk")
def _topk(node: Node, x: Tensor, k: Size, dim: int, largest: bool, sorted: bool) -> list[Tensor]:
    return ranked(node, x, dim, largest, k)


def _best_index(largest: bool, node: Node, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    """The first NaN wins, in either direction. In a sort it is the largest."""
    x = node.flatten(x) if dim is None else x
    if not largest and "float" in (dtype := dtype_of(x)):
        x, largest = node.map(lambda a: -converted(a, widened(dtype)), x), True
    return node.reshape(ranked(node, x, dim or 0, largest, 1)[1], node.shape)


def _best(
    largest: bool, node: Node, x: Tensor, dim: int | None = None, keepdim: bool = False
) -> Value:
    values = extreme(largest, node, x, dim)
    return values if dim is None else [values, _best_index(largest, node, x, dim, keepdim)]


for _name in ("max", "min"):
    converts(_name)(functools.partial(_best, _name == "max"))
    converts(f"arg{_name}")(functools.partial(_best_index, _name == "max"))


@converts("kthvalue")
def _kthvalue(node: Node, x: Tensor, k: Size, dim: int, keepdim: bool) -> list[Tensor]:
    rows = node.emit.operand(node.row(x))
    values, indices = node.emit.run(kthvalue.KthValue(rows, k, dim).call())
    results = node.picked(x, values), node.indexing.trust(indices, rows.shape[dim])
    return [node.reshape(y, node.shape) for y in results]


@converts("median")
def _median(node: Node, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Value:
    rows = node.emit.operand(node.flatten(x) if dim is None else node.row(x))
    results = [node.reshape(y, node.shape) for y in median(node.emit, rows, dim or 0)]
    return results[0] if dim is None else results


@converts("cumsum")
def _cumsum(node: Node, x: Tensor, dim: int) -> Tensor:
    """Integers and bools widen to int64, and a given type applies before the sums."""
    x = node.tensor(x, node.dtype) if node.fx.kwargs.get("dtype") else x
    wanted = "int64" if node.dtype == "bool" else node.dtype
    (sums,) = node.emit.run(scan.Cumsum(node.emit.operand(node.row(x)), dim, dtype=wanted).call())
    return node.reshape(sums, node.shape)


@converts("nonzero")
def _nonzero(node: Node, x: Tensor) -> Tensor:
    rows = compaction.nonzero(node.emit, node.row(x))
    if x.ty.ndim == 0:
        return node.zeros([node.shape_of(rows)[0], 0], "int64")
    return node.indexing.trust(rows, node.shape_of(x)[0]) if x.ty.ndim == 1 else rows


def _expect_int64(fx: torch.fx.Node) -> None:
    """PyTorch 2.11 records the inverse and the counts of `unique` with its input's type."""
    fx.meta["val"] = [fx.meta["val"][0], *(y.long() for y in fx.meta["val"][1:])]
    for part in (user for user in fx.users if user.args[1] != 0):
        if part.meta["val"].dtype.itemsize < 4 and any(user.op != "output" for user in part.users):
            raise NotImplementedError("this PyTorch traced its results with too narrow a type")
        part.meta["val"] = part.meta["val"].long()


@converts("_unique2", "unique_dim")
def _unique(node: Node, x: Tensor, dim: int | None = None, **wanted: bool) -> list[Tensor]:
    """PyTorch sorts whether or not it is asked to."""
    _expect_int64(node.fx)
    axis = None if dim is None else dim % x.ty.ndim
    values, _, inverse, counts = compaction.unique(node.emit, _sortable(node, x), axis, True, False)
    return [values, node.reshape(inverse, node.shape_of(x)) if dim is None else inverse, counts]


def searched(node: Node, rows: Tensor, values: Tensor, right: bool) -> Tensor:
    """Where each value belongs in its sorted row, or in the only one. NaN is the largest."""
    search = searchsorted.SearchSorted(node.emit.operand(values), node.emit.operand(rows), right)
    return node.emit.run(search.call())[0]


@converts("bucketize")
def _bucketize(node: Node, x: Value, boundaries: Tensor, out_int32: bool, right: bool) -> Tensor:
    dtype = common_type(node)
    return searched(node, node.tensor(boundaries, dtype), node.tensor(x, dtype), right)


@converts("searchsorted")
def _searchsorted(
    node: Node, sorted_sequence: Tensor, x: Value, side: str | None, sorter: Tensor, **flags: bool
) -> Tensor:
    if sorter is not None:
        raise NotImplementedError("a sorter is not supported")
    return _bucketize(node, x, sorted_sequence, False, flags["right"] or side == "right")


@converts("torchvision::nms")
def _nms(node: Node, dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    emit = node.emit
    call = nms.TorchvisionNMS(emit.operand(dets), emit.operand(scores), None, float(iou_threshold))
    padded, count = emit.run(call.call())
    return node.indexing.trust(emit.trim(padded, *emit.read(count)), node.shape_of(dets)[0])
