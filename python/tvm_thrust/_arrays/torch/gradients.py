"""Each kind of gradient that a record may name, in both modes and of any order."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..._ops.core.operator import Gather, Join, Operator, RunningSum

LIBRARY = torch.library.Library("tvm_thrust", "DEF")

Run: TypeAlias = Callable[[Operator], list[Tensor]]
"""Calls the operator where autograd does not see it."""


class _Linear(torch.autograd.Function):  # type: ignore[misc]
    """Gives finished results a backward pass. It saves no input, so that may change or be freed."""

    @staticmethod
    def forward(
        ctx: Any, results: Sequence[Tensor], saved: Sequence[Tensor], transpose: object, *_: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.transpose = transpose
        ctx.save_for_backward(*saved)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *ctx.transpose(*gradients, *ctx.saved_tensors)


def _has_gradient(x: Tensor) -> bool:
    if x.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(x).tangent is not None


def _is_plain_reverse_mode() -> bool:
    """Under `torch.func` and in forward mode, an operator cannot call an autograd function.

    There, PyTorch's own operators compute what has the gradient.
    """
    return forward_ad._current_level < 0 and not torch._C._are_functorch_transforms_active()


def _gather(rule: Gather, x: Tensor, values: Tensor, indices: Tensor) -> Tensor:
    # An index of -1 goes to one more column, which is then dropped.
    axis, length, shape = rule.axis, x.shape[rule.axis], list(x.shape)
    shape[axis] = length + int(rule.may_pad)

    def sources(indices: Tensor) -> Tensor:
        found = indices.long().reshape(rule.index_shape(shape, indices.shape))
        return found.where(found >= 0, length) if rule.may_pad else found

    def transpose(gradient: Tensor, indices: Tensor) -> list[Tensor]:
        places = sources(indices)
        sums = gradient.new_zeros(shape).scatter_add(axis, places, gradient.reshape(places.shape))
        return [sums.narrow(axis, 0, length)]

    if _is_plain_reverse_mode():
        return _Linear.apply([values], [indices], transpose, x)[0]
    if rule.may_pad:
        x = torch.nn.functional.pad(x, [0, 0] * (x.ndim - 1 - axis) + [0, 1])
    # Unlike `gather`, `index_select` saves no input.
    places = torch.arange(x.numel(), device=x.device).view(shape).gather(axis, sources(indices))
    taken = x.reshape(-1).index_select(0, places.reshape(-1)).view(values.shape)
    return taken.where(indices >= 0, values) if rule.may_pad else taken


def _join(rule: Join, inputs: Sequence[Tensor], run: Callable[[], list[Tensor]]) -> Tensor:
    if not _is_plain_reverse_mode():
        return torch.cat(inputs, rule.axis)
    sizes = [x.shape[rule.axis] for x in inputs]
    return _Linear.apply(run(), [], lambda gradient: gradient.split(sizes, rule.axis), *inputs)[0]


def _running_sum(rule: RunningSum, x: Tensor, sums: Tensor) -> Tensor:
    axis, exclusive = rule

    def transpose(gradient: Tensor) -> list[Tensor]:
        return [torch.ops.tvm_thrust.cumsum.v1(gradient.flip(axis), axis, exclusive).flip(axis)]

    if _is_plain_reverse_mode():
        return _Linear.apply([sums], [], transpose, x)[0]
    if exclusive and (length := x.shape[axis]) > 0:
        x = torch.cat([torch.zeros_like(x.narrow(axis, 0, 1)), x.narrow(axis, 0, length - 1)], axis)
    return x.cumsum(axis, dtype=sums.dtype)


def _no_gradient(label: str) -> RuntimeError:
    return RuntimeError(f"tvm_thrust's {label} has no gradient; use .detach() on its inputs")


def _require_zero(gradients: Sequence[Tensor], label: str) -> Tensor:
    """A compiled backward pass runs this for results that the loss never used, with zeros."""
    if any(gradient.any() for gradient in gradients):
        raise _no_gradient(label)
    return gradients[0].new_zeros(())


# As an operator, this raises when a backward pass runs, and not when one is compiled.
LIBRARY.define(
    "no_gradient(Tensor[] gradients, str label) -> Tensor",
    tags=(torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe),
)
LIBRARY.impl("no_gradient", _require_zero, "CompositeExplicitAutograd")
LIBRARY.impl("no_gradient", torch.library.fallthrough_kernel, "Autograd")
torch.library.register_fake("tvm_thrust::no_gradient", lambda g, _: g[0].new_empty(()), lib=LIBRARY)


def _refusing(label: str, inputs: Sequence[Tensor], results: list[Tensor]) -> list[Tensor]:
    if not _is_plain_reverse_mode():
        raise _no_gradient(label)
    likes = [(x.shape, x.dtype) for x in inputs]

    def transpose(*gradients: Tensor) -> list[Tensor]:
        zero = torch.ops.tvm_thrust.no_gradient(gradients, label)
        return [zero.to(dtype).expand(shape) for shape, dtype in likes]

    return list(_Linear.apply(results, [], transpose, *inputs))


def with_gradient(operator: Operator, run: Run) -> list[Tensor]:
    inputs: list[Tensor] = operator.arrays()

    def detached() -> list[Tensor]:
        return run(operator.map_arrays(Tensor.detach))

    if not any(map(_has_gradient, inputs)):
        return run(operator)
    if operator.is_integral:
        return detached()
    match rule := operator.gradient():
        case Gather():
            values, indices = detached()
            return [_gather(rule, inputs[0], values, indices), indices]
        case Join():
            return [_join(rule, inputs, detached)]
        case RunningSum():
            return [_running_sum(rule, inputs[0], *detached())]
    return _refusing(operator.label, [x for x in inputs if _has_gradient(x)], detached())
