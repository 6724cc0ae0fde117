"""PyTorch tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .adapter import Adapter, Array


class PyTorch(Adapter):
    """Its tensors bring their stream to the FFI by themselves."""

    name = "PyTorch"

    def __init__(self, torch: Any) -> None:
        self._torch = torch

    def adopt(self, x: Any) -> Array:
        if x.is_meta or x.layout is not self._torch.strided:
            raise TypeError(
                f"tvm_thrust got a {x.layout} tensor on {x.device}, expected dense data"
            )
        if x.requires_grad:
            x = x.detach()
        return x.resolve_conj().resolve_neg() if x.is_neg() or x.is_conj() else x

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        # PyTorch refuses negative strides.
        return self._torch.tensor(x.copy(), device=like.device)

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        if dtype is None:
            return like.new_empty(shape)
        if (known := getattr(self._torch, dtype, None)) is None:
            raise TypeError(f"tvm_thrust got the dtype {dtype}, expected one that PyTorch has")
        return like.new_empty(shape, dtype=known)

    def contiguous(self, x: Array) -> Array:
        return x.contiguous()
