"""Decides which calls of PyTorch's functions the kernels take, and hands over the rest."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from ... import _native
from ..._ops.core import dtypes
from .adapter import PYTORCH
from .tensors import PLAIN_CLASSES, is_recording
from .tracing import is_exporting_onnx

P = ParamSpec("P")
R = TypeVar("R")

NUMBERS = frozenset(getattr(torch, name) for name in dtypes.NUMBERS)
# Any other subclass has its own idea of these functions. The last two stand in while tracing.
_CLASSES = (*PLAIN_CLASSES, FakeTensor, FunctionalTensor)
_LONGEST_ROW = 2**31 - 1


def or_else(theirs: Callable[..., Any]) -> Callable[[Callable[P, R | None]], Callable[P, R]]:
    """Call `theirs` where the function returns None, or lacks one of the keywords."""

    def decorate(ours: Callable[P, R | None]) -> Callable[P, R]:
        names = frozenset(inspect.signature(ours).parameters)

        @functools.wraps(ours)
        def run(*arguments: P.args, **keywords: P.kwargs) -> R:
            if PYTORCH.is_slowed() and all(type(x) in PLAIN_CLASSES for x in arguments[:1]):
                with PYTORCH.at_full_speed():
                    return run(*arguments, **keywords)
            if "axis" in keywords and "dim" not in keywords:  # PyTorch takes NumPy's name too.
                keywords["dim"] = keywords.pop("axis")
            is_ours = names.issuperset(keywords) and not is_exporting_onnx()
            result = ours(*arguments, **keywords) if is_ours else None
            return theirs(*arguments, **keywords) if result is None else result

        return run

    return decorate


def _has_cuda() -> bool:
    """Asked only of a CUDA tensor, since asking starts the driver, which breaks a later fork."""
    return torch.version.hip is None and _cuda_available()


_cuda_available = functools.cache(_native.cuda_available)
# As torch.compiler.assume_constant_result does, which takes seconds to import.
_has_cuda._dynamo_marked_constant = True  # type: ignore[attr-defined]


def is_reachable(x: Any) -> bool:
    return type(x) in _CLASSES and bool(x.is_cpu or (x.is_cuda and _has_cuda()))


def _is_in_graph(number: object) -> bool:
    """Comparing such a number would fix the answer in the graph. The kernel checks it instead."""
    return type(number) is not int or torch.compiler.is_compiling()


def takes(x: Any, dim: object, *flags: object) -> bool:
    return (
        is_reachable(x)
        and x.dtype in NUMBERS
        and x.layout is torch.strided
        and not x.is_nested
        and type(dim) is int
        and -x.ndim <= dim < x.ndim
        and (not flags or {bool}.issuperset(map(type, flags)))
        and (_is_in_graph(length := x.shape[dim]) or length <= _LONGEST_ROW)
    )


def takes_k(k: object, least: int, length: int) -> bool:
    if isinstance(k, np.integer):
        k = int(k)
    if type(k) is not int:
        return isinstance(k, torch.SymInt) or (isinstance(k, Tensor) and torch.jit.is_tracing())
    return _is_in_graph(length) or least <= k <= length


def can_join(x: Tensor, first: Tensor, dim: int) -> bool:
    if x is first:
        return True
    if x.ndim != first.ndim or x.device != first.device:
        return False
    own, other, axis = x.shape, first.shape, dim % x.ndim
    return is_recording() or (own[:axis], own[axis + 1 :]) == (other[:axis], other[axis + 1 :])


def can_search(rows: Tensor, values: Any) -> bool:
    if type(values) in (int, float):
        return bool(rows.ndim == 1)
    if not is_reachable(values) or values.dtype not in NUMBERS or values.device != rows.device:
        return False
    if values.layout is not torch.strided or values.is_nested:
        return False
    return rows.ndim == 1 or (
        rows.ndim == values.ndim and (is_recording() or rows.shape[:-1] == values.shape[:-1])
    )


def result_type(rows: Tensor, values: Any) -> torch.dtype:
    """`torch.result_type` cannot be compiled, but arithmetic promotes in the same way."""
    if isinstance(values, Tensor) and values.ndim:
        return torch.promote_types(rows.dtype, values.dtype)
    return (rows.new_empty(0) * values).dtype


def may_need_gradient(x: Tensor) -> bool:
    return bool(x.requires_grad) or is_recording()


def _copied(results: Sequence[Tensor], out: object) -> list[Tensor] | None:
    """Copy the results into `out`, unless PyTorch would cast them, warn or raise."""
    if not isinstance(out, list | tuple) or len(out) != len(results):
        return None
    for result, target in zip(results, out, strict=True):
        if type(target) not in _CLASSES or result.requires_grad or target.requires_grad:
            return None
        if target.dtype != result.dtype or target.device != result.device:
            return None
        if target.shape != result.shape and target.numel() != 0:
            return None
    return [
        (target if target.shape == result.shape else target.resize_(result.shape)).copy_(result)
        for result, target in zip(results, out, strict=True)
    ]


def deliver(
    results: Sequence[Tensor], out: object, plain: Callable[..., R], with_out: Callable[..., R]
) -> R | None:
    """PyTorch has one class for the results of a call with `out`, and one for those without."""
    if out is None:
        return plain(results)
    copied = _copied(results, out)
    return None if copied is None else with_out(copied)


def deliver_one(results: Sequence[Tensor], out: Tensor | None) -> Tensor | None:
    copied = results if out is None else _copied(results, [out])
    return None if copied is None else copied[0]
