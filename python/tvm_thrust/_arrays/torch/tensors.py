"""PyTorch tensors."""

from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._device import DeviceContext

from ..._native import borrowing
from ..._ops.core.call import Shape
from ..._ops.core.dtypes import dtype_name, is_packed, unreadable
from ..._ops.core.kinds import Kind
from ..._ops.core.operator import Operator
from ..adapter import Adapter
from ..numpy import NUMPY

PLAIN_CLASSES = (Tensor, torch.nn.Parameter)
_UNREADABLE = frozenset(
    dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and is_packed(dtype_name(dtype))
)

# Small calls are bound by these checks, so their functions are looked up once.
_is_compiling = torch.compiler.is_compiling
_dispatch_modes = torch._C._len_torch_dispatch_stack
_has_function_mode = torch._C._is_torch_function_mode_enabled
_is_transformed = torch._C._are_functorch_transforms_active
_is_tracing = torch._C._is_tracing


def is_recording() -> bool:
    """Whether something watches PyTorch's operators, and so would miss a direct call."""
    return bool(
        _is_compiling()
        or _dispatch_modes()
        or _has_function_mode()
        or _is_transformed()
        or _is_tracing()
        or forward_ad._current_level >= 0
    )


def _is_plain(x: Tensor) -> bool:
    """Whether the tensor is just its memory, with no gradient or lazy sign."""
    return type(x) in PLAIN_CLASSES and not (x.requires_grad or x.is_neg() or x.is_conj())


def _lend(size: int, device: int) -> list[object]:
    memory = torch.empty(size, dtype=torch.uint8, device=torch.device("cuda", device))
    return [memory.data_ptr(), memory]


def _torch_dtype(name: str) -> torch.dtype:
    if (known := getattr(torch, name, None)) is None:
        raise TypeError(f"tvm_thrust got the dtype {name}, expected one that PyTorch has")
    return known


class Direct(Adapter[Tensor]):
    """Calls the kernels, where no graph sees it. Tensors bring their stream by themselves."""

    name = "PyTorch"

    def __init__(self) -> None:
        self.function = borrowing(_lend, prefers_environment=True)

    def adopt(self, x: Tensor) -> Tensor:
        if x.is_nested:
            raise TypeError("tvm_thrust cannot read a nested tensor, expected dense data")
        if x.layout is not torch.strided or (x.is_meta and not is_recording()):
            raise TypeError(
                f"tvm_thrust got a {x.layout} tensor on {x.device}, expected dense data"
            )
        if x.dtype in _UNREADABLE:
            raise unreadable(x.dtype)
        return x

    def beside(self, option: Tensor, like: Tensor) -> Tensor:
        """As in PyTorch, a number in a CPU tensor goes with any device. A traced size is one."""
        return option.to(like.device) if option.is_cpu and not option.ndim else option

    def from_host(self, x: object, dtype: str | None, like: Tensor) -> Tensor:
        if dtype is not None:
            return torch.tensor(x, dtype=_torch_dtype(dtype), device=like.device)
        if not (_is_compiling() and isinstance(x, np.ndarray)):
            x = NUMPY.adopt(x).copy()  # PyTorch refuses negative strides.
        return torch.as_tensor(x, device=like.device)

    def is_symbolic(self, kind: Kind, value: object) -> bool:
        if isinstance(value, Tensor):
            return kind.is_computed and not _is_compiling() and bool(_is_tracing())
        return isinstance(value, torch.SymInt) and "SymInt" in kind.schema

    def is_slowed(self) -> bool:
        """`torch.set_default_device` is a mode that runs Python for each attribute of a tensor."""
        if _is_compiling() or not _has_function_mode():
            return False
        modes = torch.overrides._get_current_function_mode_stack()
        return all(type(mode) is DeviceContext for mode in modes)

    def at_full_speed(self) -> AbstractContextManager[object]:
        guard: AbstractContextManager[object] = torch._C.DisableTorchFunction()
        return guard

    def uniform(self, shape: Shape, like: Tensor) -> Tensor:
        return torch.rand(shape, dtype=torch.float64, device=like.device)

    def empty(self, shape: Shape, like: Tensor, dtype: str | None = None) -> Tensor:
        # PyTorch parses the size a microsecond sooner as a keyword.
        if dtype is None:
            return like.new_empty(size=shape)
        return like.new_empty(size=shape, dtype=_torch_dtype(dtype))

    def contiguous(self, x: Tensor) -> Tensor:
        return x.contiguous()

    def flatten(self, x: Tensor) -> Tensor:
        return x.reshape(-1)

    def broadcast_to(self, x: Tensor, shape: Shape) -> Tensor:
        return x.expand(shape)

    def astype(self, x: Tensor, dtype: str) -> Tensor:
        return x.to(_torch_dtype(dtype))

    def fill(self, x: Tensor, value: float, bits: float) -> Tensor:
        if is_recording() or not _is_plain(x) or not x.is_contiguous():
            return x.fill_(value)
        self.function("math.fill")(x, bits)
        # A backward pass that saved the old values now raises, as it does after `fill_`.
        torch.autograd.graph.increment_version(x)
        return x


def can_skip_dispatch(operator: Operator) -> bool:
    """PyTorch's dispatcher takes longer than a small kernel, so plain tensors go around it."""
    return not is_recording() and all(map(_is_plain, operator.arrays()))


DIRECT = Direct()
