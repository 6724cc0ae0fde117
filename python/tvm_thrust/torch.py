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
from ._ops.nms import TorchvisionNMS as _NMS
from ._ops.ranking import Argsort as _Argsort
from ._ops.ranking import Sort as _Sort
from ._ops.ranking import TopK as _TopK
from ._ops.scan import Cumsum as _Cumsum

__all__ = ["argsort", "batched_nms", "cat", "cumsum", "nms", "sort", "topk"]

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
