"""PyTorch's and torchvision's functions on the plugin's kernels, with their signatures and rules.

What the kernels lack goes to PyTorch's own function, and so does a call that is in error.
Importing this module registers the operators in ``torch.ops.tvm_thrust``.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from . import _native
from ._arrays.torch import adapter as _tensors
from ._arrays.torch import operators as _registration  # noqa: F401
from ._ops import operators as _operators
from ._ops.core import checks
from ._ops.core import dtypes as _dtypes

__all__ = ["argsort", "batched_nms", "cat", "cumsum", "nms", "sort", "topk"]

_P = ParamSpec("_P")
_apply = _tensors.PYTORCH.apply_with_gradient
# Any other subclass has its own idea of these functions. The last two stand in while tracing.
_CLASSES = (*_tensors.PLAIN_CLASSES, FakeTensor, FunctionalTensor)
_NUMBERS = frozenset(getattr(torch, name) for name in _dtypes.NUMBERS)
_HAS_CUDA = torch.version.hip is None and _native.cuda_available()


def _or_else(theirs: Callable[..., Any]) -> Callable[[Callable[_P, Any]], Callable[_P, Any]]:
    """Hand over each call that the function refuses, such as one with NumPy's keywords."""

    def decorate(ours: Callable[_P, Any]) -> Callable[_P, Any]:
        @functools.wraps(ours)
        def run(*arguments: _P.args, **keywords: _P.kwargs) -> Any:
            try:
                return ours(*arguments, **keywords)
            except (TypeError, ValueError):
                pass
            return theirs(*arguments, **keywords)

        return run

    return decorate


def _require(condition: bool) -> None:
    if not condition:
        raise TypeError("the call is left to PyTorch")


def _is_reachable(x: Any) -> bool:
    return type(x) in _CLASSES and bool(x.is_cpu or (_HAS_CUDA and x.is_cuda))


def _require_ours(x: Any, dim: Any, *flags: Any) -> None:
    _require(_is_reachable(x) and x.dtype in _NUMBERS and x.layout is torch.strided)
    _require(not x.is_nested and type(dim) is int and -x.ndim <= dim < x.ndim)
    for flag in flags:
        _require(type(flag) is bool)


def _deliver(results: list[Any], out: Any) -> list[Any]:
    """Copy the results into `out`, unless PyTorch would cast them, warn or raise."""
    _require(isinstance(out, list | tuple) and len(out) == len(results))
    for result, target in zip(results, out, strict=True):
        _require(type(target) in _CLASSES and not (result.requires_grad or target.requires_grad))
        _require(target.dtype == result.dtype and target.device == result.device)
        _require(target.shape == result.shape or target.numel() == 0)
    return [
        (target if target.shape == result.shape else target.resize_(result.shape)).copy_(result)
        for result, target in zip(results, out, strict=True)
    ]


def _deliver_one(results: list[Any], out: Any) -> Any:
    return (results if out is None else _deliver(results, [out]))[0]


@_or_else(torch.sort)
def sort(
    input: Any, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Any = None
) -> Any:
    """As ``torch.sort``. It is always stable."""
    _require_ours(input, dim, descending, stable)
    results = _apply(_operators.SORT, input, dim, descending, None, "int64")
    if out is None:
        return torch.return_types.sort(results)
    return torch.return_types.sort_out(_deliver(results, out))


@_or_else(torch.argsort)
def argsort(
    input: Any, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Any = None
) -> Any:
    """As ``torch.argsort``. It is always stable."""
    _require_ours(input, dim, descending, stable)
    return _deliver_one(_apply(_operators.ARGSORT, input, dim, descending, None, "int64"), out)


@_or_else(torch.topk)
def topk(
    input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Any = None
) -> Any:
    """As ``torch.topk``. It is always sorted, and of equal values the first comes first."""
    _require_ours(input, dim, largest, sorted)
    _require(input.dtype is not torch.bool)
    if type(k) is not int:
        k = checks.extent("topk", "k", k)
    results = _apply(_operators.TOPK, input, k, dim, largest, None, "int64", False)
    if out is None:
        return torch.return_types.topk(results)
    return torch.return_types.topk_out(_deliver(results, out))


@_or_else(torch.cat)
def cat(tensors: Sequence[Any], dim: int = 0, *, out: Any = None) -> Any:
    """As ``torch.cat``."""
    _require(isinstance(tensors, list | tuple) and len(tensors) > 0)
    first = tensors[0]
    for x in tensors:
        _require_ours(x, dim)
        _require(x.ndim == first.ndim and x.device == first.device)
    # PyTorch keeps a channels-last layout, which the next convolution counts on.
    _require(first.ndim not in (4, 5) or first.stride(1) > first.stride(-1))
    dtype = first.dtype
    for x in tensors:
        dtype = dtype if x.dtype == dtype else torch.promote_types(dtype, x.dtype)
    alike = [x if x.dtype == dtype else x.to(dtype) for x in tensors]
    return _deliver_one(_apply(_operators.CONCAT, alike, dim), out)


@_or_else(torch.cumsum)
def cumsum(input: Any, dim: int, *, dtype: Any = None, out: Any = None) -> Any:
    """As ``torch.cumsum``. Floats get the same bits on every run."""
    _require_ours(input, dim)
    if dtype is not None:
        _require(dtype in _NUMBERS and dtype is not torch.bool)
        input, wide = input.to(dtype), None
    elif not input.is_floating_point():
        wide = "int64"
    else:
        # Autocast on CUDA sums 16-bit floats into float32.
        widens = input.is_cuda and out is None and torch.is_autocast_enabled("cuda")
        wide = "float32" if widens and input.element_size() == 2 else None
    return _deliver_one(_apply(_operators.CUMSUM, input, dim, False, wide), out)


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    """As ``torchvision.ops.nms``. Of equal scores, the first comes first."""
    if not _is_reachable(boxes) or iou_threshold < 0:
        return __import__("torchvision").ops.nms(boxes, scores, iou_threshold)
    return torch.ops.tvm_thrust.torchvision_nms.v1(boxes, scores, None, float(iou_threshold))


def batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    """As ``torchvision.ops.batched_nms``, without moving each class's boxes apart."""
    if not _is_reachable(boxes) or iou_threshold < 0:
        return __import__("torchvision").ops.batched_nms(boxes, scores, idxs, iou_threshold)
    if boxes.numel() == 0:
        return boxes.new_empty(0, dtype=torch.int64)
    # A float's bits name its class, once the addition has made -0.0 into 0.0.
    ids = (
        (idxs.detach().double() + 0.0).view(torch.int64)
        if idxs.is_floating_point()
        else idxs.long()
    )
    return torch.ops.tvm_thrust.torchvision_nms.v1(boxes, scores, ids, float(iou_threshold))
