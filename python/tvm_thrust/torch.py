"""PyTorch's and torchvision's functions on the plugin's kernels, with their signatures and rules.

What the kernels lack goes to PyTorch's own function. So does a call that is in error, and one that
is being exported to ONNX. Importing this module registers ``torch.ops.tvm_thrust``.
"""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from ._api.compaction import unique as _unique
from ._arrays import run as _run
from ._arrays.torch import stand_in as _stand_in
from ._ops.concat import Concat as _Concat
from ._ops.kthvalue import KthValue as _KthValue
from ._ops.nms import TorchvisionNMS as _NMS
from ._ops.ranking import Argsort as _Argsort
from ._ops.ranking import Sort as _Sort
from ._ops.ranking import TopK as _TopK
from ._ops.scan import Cumsum as _Cumsum
from ._ops.searchsorted import SearchSorted as _SearchSorted

__all__ = [
    "argsort",
    "batched_nms",
    "bucketize",
    "cat",
    "cumsum",
    "kthvalue",
    "median",
    "nms",
    "searchsorted",
    "sort",
    "topk",
]

_Pair: TypeAlias = Sequence[Tensor] | None


@_stand_in.or_else(torch.sort)
def sort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    out: _Pair = None,
) -> torch.return_types.sort | None:
    """As ``torch.sort``, and always stable.

    Parameters
    ----------
    input, dim, descending, stable, out
        As PyTorch's.

    Returns
    -------
    torch.return_types.sort
        `values` and int64 `indices`.

    Examples
    --------
    >>> tvm_thrust.torch.sort(torch.tensor([3, 1, 2])).indices
    tensor([1, 2, 0])
    """
    if not _stand_in.takes(input, dim, descending, stable):
        return None
    results = _run(_Sort, x=input, axis=dim, descending=descending)
    return _stand_in.deliver(results, out, torch.return_types.sort, torch.return_types.sort_out)


@_stand_in.or_else(torch.argsort)
def argsort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    out: Tensor | None = None,
) -> Tensor | None:
    """As ``torch.argsort``, and always stable.

    Parameters
    ----------
    input, dim, descending, stable, out
        As PyTorch's.

    Returns
    -------
    Tensor
        int64 indices.

    Examples
    --------
    >>> tvm_thrust.torch.argsort(torch.tensor([5, 9, 5]), descending=True)
    tensor([1, 0, 2])
    """
    if not _stand_in.takes(input, dim, descending, stable):
        return None
    return _stand_in.deliver_one(_run(_Argsort, x=input, axis=dim, descending=descending), out)


@_stand_in.or_else(torch.topk)
def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: _Pair = None,
) -> torch.return_types.topk | None:
    """As ``torch.topk``, and always sorted. Of equal values, the first comes first.

    Parameters
    ----------
    input, k, dim, largest, sorted, out
        As PyTorch's.

    Returns
    -------
    torch.return_types.topk
        `values` and int64 `indices`.

    Examples
    --------
    >>> tvm_thrust.torch.topk(torch.tensor([5, 9, 5, 9]), 3).indices
    tensor([1, 3, 0])
    """
    if not _stand_in.takes(input, dim, largest, sorted) or input.dtype is torch.bool:
        return None
    if not _stand_in.takes_k(k, 0, input.shape[dim]):
        return None
    results = _run(_TopK, x=input, k=k, axis=dim, largest=largest)
    return _stand_in.deliver(results, out, torch.return_types.topk, torch.return_types.topk_out)


@_stand_in.or_else(torch.kthvalue)
def kthvalue(
    input: Tensor, k: int, dim: int = -1, keepdim: bool = False, *, out: _Pair = None
) -> torch.return_types.kthvalue | None:
    """As ``torch.kthvalue``. Of equal values, the index is the one that a stable sort has there.

    Parameters
    ----------
    input, k, dim, keepdim, out
        As PyTorch's.

    Returns
    -------
    torch.return_types.kthvalue
        `values` and int64 `indices`.

    Examples
    --------
    >>> tvm_thrust.torch.kthvalue(torch.tensor([7, 1, 4]), 2).indices
    tensor(2)
    """
    if not _stand_in.takes(input, dim, keepdim) or input.dtype is torch.bool:
        return None
    if not _stand_in.takes_k(k, 1, input.shape[dim]):
        return None
    results = [y.unsqueeze(dim) if keepdim else y for y in _run(_KthValue, x=input, k=k, axis=dim)]
    types = torch.return_types
    return _stand_in.deliver(results, out, types.kthvalue, types.kthvalue_out)


@_stand_in.or_else(torch.median)
def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: _Pair = None
) -> torch.return_types.median | Tensor | None:
    """As ``torch.median``: the lower of two middle values, or NaN if there is one.

    Parameters
    ----------
    input, dim, keepdim, out
        As PyTorch's.

    Returns
    -------
    torch.return_types.median or Tensor
        `values` and int64 `indices`. Without a `dim`, the one value of the whole tensor.

    Examples
    --------
    >>> tvm_thrust.torch.median(torch.tensor([7.0, 1.0, 4.0, 9.0]))
    tensor(4.)
    """
    axis = 0 if dim is None else dim
    if not _stand_in.takes(input, axis, keepdim) or input.dtype is torch.bool:
        return None
    rows = input.reshape(-1) if dim is None else input
    if not _stand_in.takes(rows, axis) or not _stand_in.takes_k(1, 1, rows.shape[axis]):
        return None
    results = _run(_KthValue, x=rows, k=(rows.shape[axis] + 1) // 2, axis=axis)
    if rows.is_floating_point():
        greatest = [y.squeeze(axis) for y in _run(_TopK, x=rows, k=1, axis=axis)]
        results = [a.where(greatest[0].isnan(), b) for a, b in zip(greatest, results, strict=True)]
    if dim is not None:
        results = [y.unsqueeze(dim) if keepdim else y for y in results]
        types = torch.return_types
        return _stand_in.deliver(results, out, types.median, types.median_out)
    if keepdim or out is not None:
        return None
    # Here PyTorch shares the gradient among equal values, as it does for `max`.
    shares = rows.is_floating_point() and _stand_in.may_need_gradient(rows)
    return rows.masked_fill(rows > results[0], -torch.inf).max() if shares else results[0]


def _search(
    rows: Tensor, values: object, is_32: bool, right: bool, out: Tensor | None
) -> Tensor | None:
    if not _stand_in.takes(rows, -1, is_32, right) or not _stand_in.can_search(rows, values):
        return None
    if (dtype := _stand_in.result_type(rows, values)) is torch.bool:
        return None
    results = _run(
        _SearchSorted,
        values=torch.as_tensor(values, dtype=dtype, device=rows.device),
        sorted=rows.to(dtype),
        is_right=right,
        index_dtype="int32" if is_32 else "int64",
    )
    return _stand_in.deliver_one(results, out)


@_stand_in.or_else(torch.searchsorted)
def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    out: Tensor | None = None,
    sorter: Tensor | None = None,
) -> Tensor | None:
    """As ``torch.searchsorted``. NaN is the greatest value, as it is in a sort.

    Parameters
    ----------
    sorted_sequence, input, out_int32, right, side, out, sorter
        As PyTorch's.

    Returns
    -------
    Tensor
        The places, in the shape of `input`.

    Examples
    --------
    >>> tvm_thrust.torch.searchsorted(torch.tensor([1, 3, 3, 8]), torch.tensor([3, 9]))
    tensor([1, 4])
    """
    if sorter is not None or side not in (None, "right", None if right else "left"):
        return None
    return _search(sorted_sequence, input, out_int32, right or side == "right", out)


@_stand_in.or_else(torch.bucketize)
def bucketize(
    input: Tensor | float,
    boundaries: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    out: Tensor | None = None,
) -> Tensor | None:
    """As ``torch.bucketize``.

    Parameters
    ----------
    input, boundaries, out_int32, right, out
        As PyTorch's.

    Returns
    -------
    Tensor
        The buckets' numbers, in the shape of `input`.

    Examples
    --------
    >>> tvm_thrust.torch.bucketize(torch.tensor([0.5, 2.0]), torch.tensor([1.0, 2.0]), right=True)
    tensor([0, 2])
    """
    is_row = getattr(boundaries, "ndim", None) == 1
    return _search(boundaries, input, out_int32, right, out) if is_row else None


@_stand_in.or_else(torch.cat)
def cat(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor | None:
    """As ``torch.cat``.

    Parameters
    ----------
    tensors, dim, out
        As PyTorch's.

    Returns
    -------
    Tensor
        The joined tensors, in the type that they promote to.

    Examples
    --------
    >>> tvm_thrust.torch.cat([torch.tensor([1, 2]), torch.tensor([0.5])])
    tensor([1.0000, 2.0000, 0.5000])
    """
    if not isinstance(tensors, list | tuple) or not tensors:
        return None
    first = tensors[0]
    if not all(_stand_in.takes(x, dim) and _stand_in.can_join(x, first, dim) for x in tensors):
        return None
    # PyTorch keeps a channels-last layout, which the next convolution counts on.
    if first.ndim in (4, 5) and first.stride(1) <= first.stride(-1):
        return None
    dtype = first.dtype
    for x in tensors:
        dtype = dtype if x.dtype == dtype else torch.promote_types(dtype, x.dtype)
    alike = [x if x.dtype == dtype else x.to(dtype) for x in tensors]
    return _stand_in.deliver_one(_run(_Concat, tensors=alike, axis=dim), out)


@_stand_in.or_else(torch.cumsum)
def cumsum(
    input: Tensor, dim: int, *, dtype: torch.dtype | None = None, out: Tensor | None = None
) -> Tensor | None:
    """As ``torch.cumsum``. Floats get the same bits on every run.

    Parameters
    ----------
    input, dim, dtype, out
        As PyTorch's.

    Returns
    -------
    Tensor
        The sums. Integers and bools give int64, unless there is a `dtype`.

    Examples
    --------
    >>> tvm_thrust.torch.cumsum(torch.tensor([True, False, True]), 0)
    tensor([1, 1, 2])
    """
    if not _stand_in.takes(input, dim):
        return None
    if dtype is not None:
        if dtype not in _stand_in.NUMBERS or dtype is torch.bool:
            return None
        input, wide = input.to(dtype), None
    elif not input.is_floating_point():
        wide = "int64"
    else:
        # Autocast on CUDA sums 16-bit floats into float32.
        widens = input.is_cuda and out is None and torch.is_autocast_enabled("cuda")
        wide = "float32" if widens and input.element_size() == 2 else None
    return _stand_in.deliver_one(_run(_Cumsum, x=input, axis=dim, dtype=wide), out)


def _torchvision_nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    return __import__("torchvision").ops.nms(boxes, scores, iou_threshold)


def _torchvision_batched(
    boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float
) -> Tensor:
    return __import__("torchvision").ops.batched_nms(boxes, scores, idxs, iou_threshold)


@_stand_in.or_else(_torchvision_nms)
def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor | None:
    """As ``torchvision.ops.nms``, and like it, waits for the GPU to learn the result's length.

    Parameters
    ----------
    boxes, scores, iou_threshold
        As torchvision's.

    Returns
    -------
    Tensor
        The kept boxes' indices, best first. Of equal scores, the first comes first.

    Examples
    --------
    >>> boxes = torch.tensor([[0.0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 8, 8]])
    >>> tvm_thrust.torch.nms(boxes, torch.tensor([0.8, 0.9, 0.7]), 0.5)
    tensor([1, 2])
    """
    if not _stand_in.is_reachable(boxes) or iou_threshold < 0:
        return None
    return _run(_NMS, boxes=boxes, scores=scores, class_ids=None, iou_threshold=iou_threshold)[0]


@_stand_in.or_else(_torchvision_batched)
def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor | None:
    """As ``torchvision.ops.batched_nms``.

    It compares classes directly. torchvision moves each class's boxes apart, which rounds them, so
    the two can differ where an IoU is next to the threshold.

    Parameters
    ----------
    boxes, scores, idxs, iou_threshold
        As torchvision's.

    Returns
    -------
    Tensor
        The kept boxes' indices, best first.

    Examples
    --------
    >>> boxes = torch.tensor([[0.0, 0, 4, 4], [0, 1, 4, 4]])
    >>> tvm_thrust.torch.batched_nms(boxes, torch.tensor([0.8, 0.9]), torch.tensor([0, 1]), 0.5)
    tensor([1, 0])
    """
    if not _stand_in.is_reachable(boxes) or iou_threshold < 0:
        return None
    if boxes.ndim != 2 and boxes.numel() == 0:
        return boxes.new_empty(0, dtype=torch.int64)
    # The inverse of `unique` numbers classes that are given as floats.
    ids = _unique(idxs.detach()).inverse if idxs.is_floating_point() else idxs.long()
    return _run(_NMS, boxes=boxes, scores=scores, class_ids=ids, iou_threshold=iou_threshold)[0]
