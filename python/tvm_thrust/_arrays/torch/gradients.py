"""The gradients of PyTorch's operators, in both modes and of any order."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from ..._ops import operators as ops
from ..._ops.operators import Operator
from ..adapter import Array
from .adapter import has_gradient, warn_of_lost_gradient

Run = Callable[[Sequence[Any]], list[Array]]
"""Calls the operator where autograd does not see it."""


class _Linear(torch.autograd.Function):  # type: ignore[misc]
    """A linear function's backward pass is its transpose, and needs no saved tensors."""

    @staticmethod
    def forward(ctx: Any, compute: Any, transpose: Any, *inputs: Array) -> Array:
        ctx.transpose = transpose
        return compute()

    @staticmethod
    def backward(ctx: Any, gradient: Array) -> Any:
        return None, None, *ctx.transpose(gradient)


def _is_plain_reverse_mode() -> bool:
    """Under `torch.func` and in forward mode, an operator cannot call an autograd function."""
    return forward_ad._current_level < 0 and not torch._C._are_functorch_transforms_active()


def _ranked(run: Run, x: Array, axis: int, rest: Sequence[Any]) -> list[Array]:
    """The values are a gather, which PyTorch can differentiate."""
    _, indices = run([x.detach(), *rest])
    sources = indices.long()
    if rest[-1] is True:
        # A padded column holds the element that was there already.
        columns = torch.arange(sources.shape[axis], device=x.device)
        sources = sources.where(sources >= 0, columns.view(-1, *[1] * (~axis % x.ndim)))
    return [x.gather(axis, sources), indices]


def _concat(run: Run, tensors: Sequence[Array], axis: int) -> Array:
    if not _is_plain_reverse_mode():
        return torch.cat(tensors, axis)
    sizes = [x.shape[axis] for x in tensors]
    apply: Any = _Linear.apply
    return apply(lambda: run([tensors, axis])[0], lambda g: g.split(sizes, axis), *tensors)


def _cumsum(run: Run, x: Array, axis: int, exclusive: bool, dtype: str | None) -> Array:
    if not _is_plain_reverse_mode():
        if exclusive and (length := x.shape[axis]) > 0:
            zero = torch.zeros_like(x.narrow(axis, 0, 1))
            x = torch.cat([zero, x.narrow(axis, 0, length - 1)], axis)
        return x.cumsum(axis, dtype=None if dtype is None else getattr(torch, dtype))

    def transpose(gradient: Array) -> list[Array]:
        sums = torch.ops.tvm_thrust.cumsum.v1(gradient.flip(axis), axis, exclusive, None)
        return [sums.flip(axis)]

    apply: Any = _Linear.apply
    return apply(lambda: run([x, axis, exclusive, dtype])[0], transpose, x)


def with_gradient(operator: Operator, arguments: list[Any], run: Run) -> list[Array]:
    if operator.is_integral or not any(map(has_gradient, operator.arrays_in(arguments))):
        return run(arguments)
    if operator in (ops.SORT, ops.TOPK):
        axis = arguments[1 if operator is ops.SORT else 2]
        return _ranked(run, arguments[0], axis, arguments[1:])
    if operator is ops.CONCAT:
        return [_concat(run, *arguments)]
    if operator is ops.CUMSUM:
        return [_cumsum(run, *arguments)]
    warn_of_lost_gradient(operator.name)
    return run(operator.map_arrays(lambda x: x.detach(), arguments))
