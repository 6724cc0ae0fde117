"""PyTorch tensors. Only a program that has imported PyTorch gets here."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ..._native import borrowing
from ..._ops.core.dtypes import dtype_name, is_packed, unreadable
from ..._ops.operators import Operator
from ..adapter import Adapter, Array

PLAIN_CLASSES = (torch.Tensor, torch.nn.Parameter)
_UNREADABLE = frozenset(
    dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and is_packed(dtype_name(dtype))
)
_USUAL_TYPES = frozenset(
    (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64)
)

# Small calls are bound by these checks, so their functions are looked up once.
_is_compiling = torch.compiler.is_compiling
_dispatch_modes = torch._C._len_torch_dispatch_stack
_has_function_mode = torch._C._is_torch_function_mode_enabled
_is_transformed = torch._C._are_functorch_transforms_active
_is_tracing = torch._C._is_tracing
_NOT_TENSORS = frozenset((int, float, bool, str, type(None)))


def _is_recording() -> bool:
    """Whether something watches PyTorch's operators, and so would miss a direct call."""
    return bool(
        _is_compiling()
        or _dispatch_modes()
        or _has_function_mode()
        or _is_transformed()
        or _is_tracing()
        or forward_ad._current_level >= 0
    )


def _are_plain(arguments: Sequence[Any]) -> bool:
    """Whether the tensors among these are just their memory, with no gradient or lazy sign."""
    for x in arguments:
        if (kind := type(x)) in _NOT_TENSORS:
            continue
        if kind in PLAIN_CLASSES:
            if x.requires_grad or x.is_neg() or x.is_conj():
                return False
        elif isinstance(x, torch.Tensor) or (kind is list and not _are_plain(x)):
            return False
    return True


def has_gradient(x: Array) -> bool:
    if not torch.compiler.is_compiling():
        while torch._C._functorch.is_batchedtensor(x):
            x = torch._C._functorch.get_unwrapped(x)
    if x.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(x).tangent is not None


def warn_of_lost_gradient(name: str) -> None:
    warnings.warn(
        f"tvm_thrust's {name} returns detached tensors, so no gradient flows through it. The "
        "functions of tvm_thrust.torch keep gradients; detach the input if you want none.",
        stacklevel=2,
    )


# As torch.compiler.assume_constant_result does, which takes seconds to import: the compiler calls
# the function once, instead of breaking the graph at it.
warn_of_lost_gradient._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _lend(size: int, device: int) -> list[Any]:
    memory = torch.empty(size, dtype=torch.uint8, device=torch.device("cuda", device))
    return [memory.data_ptr(), memory]


class PyTorch(Adapter):
    """Its tensors bring their stream to the FFI by themselves."""

    name = "PyTorch"

    def __init__(self) -> None:
        self.function = borrowing(_lend, prefers_environment=True)

    def adopt(self, x: Any) -> Array:
        if x.is_nested:
            raise TypeError("tvm_thrust cannot read a nested tensor, expected dense data")
        if x.layout is not torch.strided or (x.is_meta and not _is_recording()):
            raise TypeError(
                f"tvm_thrust got a {x.layout} tensor on {x.device}, expected dense data"
            )
        if x.dtype in _UNREADABLE:
            raise unreadable(x.dtype)
        return x

    def are_ready(self, *values: Any) -> bool:
        if _is_recording():
            return False
        for x in values:
            if x is None or (kind := type(x)) is float or (kind is int and 0 <= x < 2**63):
                continue
            if (
                kind is not torch.Tensor
                or x.dtype not in _USUAL_TYPES
                or x.layout is not torch.strided
                or x.requires_grad
                or x.is_nested
                or x.is_meta
                or x.is_neg()
                or not x.is_contiguous()
            ):
                return False
        return True

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        # PyTorch refuses negative strides.
        return torch.as_tensor(x.copy(), device=like.device)

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        # PyTorch parses the size a microsecond sooner as a keyword.
        if dtype is None:
            return like.new_empty(size=shape)
        if (known := getattr(torch, dtype, None)) is None:
            raise TypeError(f"tvm_thrust got the dtype {dtype}, expected one that PyTorch has")
        return like.new_empty(size=shape, dtype=known)

    def contiguous(self, x: Array) -> Array:
        return x.contiguous()

    def apply(self, operator: Operator, *arguments: Any) -> list[Array]:
        if not _is_recording() and _are_plain(arguments):
            return self.compute(operator, arguments)
        if not operator.is_integral and any(map(has_gradient, operator.arrays_in(arguments))):
            warn_of_lost_gradient(operator.name.replace("math_", "math."))
        detached = operator.map_arrays(lambda x: x.detach(), arguments)
        return self.apply_with_gradient(operator, *detached)

    def apply_with_gradient(self, operator: Operator, *arguments: Any) -> list[Array]:
        """PyTorch's dispatcher takes longer than a small kernel, so plain tensors go around it."""
        if not _is_recording() and _are_plain(arguments):
            return self.compute(operator, arguments)
        from .operators import dispatch

        return dispatch(operator, arguments)

    def fill(self, x: Array, value: Any, bits: int | float) -> Array:
        if _is_recording() or not _are_plain([x]) or not x.is_contiguous():
            return x.fill_(value)
        self.function("math.fill")(x, bits)
        # A backward pass that saved the old values now raises, as it does after `fill_`.
        torch.autograd.graph.increment_version(x)
        return x


PYTORCH = PyTorch()
