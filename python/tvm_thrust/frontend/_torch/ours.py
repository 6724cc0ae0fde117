"""PyTorch's operators that are the plugin's, by PyTorch's rules."""

from collections.abc import Callable
from typing import Any

from tvm import relax

from ..._ops import nms, ranking, scan
from ..._ops.core.call import product
from ..._ops.core.dtypes import FLOATS, dtype_name
from ..._tvm import compaction as _compaction
from ..._tvm.emitter import Emitter
from .node import converter


def _along(emit: Emitter, x: Any, run: Callable[[Any], list[Any]]) -> list[Any]:
    """PyTorch takes a tensor with no axes as a row of one."""
    if x.ty.ndim > 0:
        return run(emit.operand(x))
    return [relax.op.reshape(y, []) for y in run(emit.operand(relax.op.reshape(x, [1])))]


def _ranked(emit: Emitter, x: Any, dim: int, descending: bool, k: Any = None) -> list[Any]:
    if k is None:
        return _along(emit, x, lambda x: emit.run(ranking.Sort(x, dim, descending).call()))
    return _along(emit, x, lambda x: emit.run(ranking.TopK(x, k, dim, descending).call()))


def _sort(emit: Emitter, _: Any, x: Any, dim: int, descending: bool, stable: Any = True) -> Any:
    return _ranked(emit, x, dim, descending)


def _argsort(emit: Emitter, node: Any, **arguments: Any) -> Any:
    return _sort(emit, node, **arguments)[1]


def _topk(emit: Emitter, _: Any, x: Any, k: Any, dim: int, largest: bool, sorted: bool) -> Any:
    if isinstance(getattr(k, "ty", None), relax.TensorType):
        (k,) = emit.read(emit.builder.emit(relax.op.reshape(relax.op.astype(k, "int64"), [1])))
    return _ranked(emit, x, dim, largest, k)


def _cumsum(emit: Emitter, node: Any, x: Any, dim: int, dtype: Any) -> Any:
    """Integers and bools widen to int64, and a given type applies before the sums."""
    wanted = dtype_name(node.meta["val"].dtype)
    if dtype is not None:
        x = emit.builder.emit(relax.op.astype(x, wanted))
    return _along(emit, x, lambda x: emit.run(scan.Cumsum(x, dim, dtype=wanted).call()))[0]


def _nonzero(emit: Emitter, _: Any, x: Any) -> Any:
    return _compaction.nonzero(emit, x)


def _unique(emit: Emitter, _: Any, x: Any, dim: int | None = None, **unused: Any) -> Any:
    """PyTorch sorts whether or not it is asked to."""
    operand = emit.operand(x)
    axis = None if dim is None else dim % len(operand.shape)
    values, _, inverse, counts = _compaction.unique(emit, x, axis, True, equal_nan=False)
    return [values, relax.op.reshape(inverse, operand.shape) if dim is None else inverse, counts]


def _median(emit: Emitter, _: Any, x: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower of two middle values, or the first NaN."""
    is_flat = dim is None or x.ty.ndim == 0
    rows = emit.operand(relax.op.reshape(x, [product(emit.operand(x).shape)]) if is_flat else x)
    axis = 0 if dim is None else dim % len(rows.shape)
    middle = (rows.shape[axis] - 1) // 2
    results = [
        relax.op.strided_slice(y, [axis], [middle], [middle + 1], assume_inbound=True)
        for y in _ranked(emit, rows.value, axis, False)
    ]
    if rows.dtype in FLOATS:
        top = _ranked(emit, rows.value, axis, True, 1)
        has_nan = relax.op.isnan(relax.op.astype(top[0], "float32"))
        results = [relax.op.where(has_nan, *pair) for pair in zip(top, results, strict=True)]
    if is_flat or not keepdim:
        results = [relax.op.squeeze(y, [axis]) for y in results]
    return results[0] if dim is None else results


def _any(emit: Emitter, _: Any, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """TVM takes the maximum, which is true of no elements."""
    flags = relax.op.astype(relax.op.astype(x, "bool"), "int64")
    return relax.op.astype(relax.op.sum(flags, dim, keepdim), "bool")


def _nms(
    emit: Emitter, _: Any, boxes: Any, scores: Any, class_ids: Any, iou_threshold: float
) -> Any:
    ids = None if class_ids is None else emit.operand(class_ids)
    call = nms.TorchvisionNMS(
        emit.operand(boxes), emit.operand(scores), ids, float(iou_threshold)
    ).call()
    padded, count = emit.run(call)
    return emit.trim(padded, *emit.read(count))


def _torchvision_nms(emit: Emitter, node: Any, dets: Any, scores: Any, iou_threshold: float) -> Any:
    return _nms(emit, node, dets, scores, None, iou_threshold)


CONVERTERS = {
    name: converter(convert)
    for convert, names in (
        (_sort, ["sort.default", "sort.stable"]),
        (_argsort, ["argsort.default", "argsort.stable"]),
        (_topk, ["topk.default"]),
        (_cumsum, ["cumsum.default"]),
        (_nonzero, ["nonzero.default"]),
        (_unique, ["_unique2.default", "unique_dim.default"]),
        (_median, ["median.default", "median.dim"]),
        (_any, ["any.default", "any.dim", "any.dims"]),
        (_torchvision_nms, ["nms.default"]),
    )
    for name in names
}
