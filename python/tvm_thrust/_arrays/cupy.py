"""CuPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm_ffi

from .._native import borrowing
from .._ops.core.dtypes import numpy_dtype
from .adapter import Adapter, Array
from .views import CUDA, strided_view


class CuPy(Adapter):
    name = "CuPy"

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self.function = borrowing(self._lend, prefers_environment=False)

    def _lend(self, size: int, device: int) -> list[Any] | None:
        # CuPy's pool would hand a captured graph's scratch to others between its replays.
        if self._cupy.cuda.get_current_stream(device).is_capturing():
            return None
        with self._cupy.cuda.Device(device):
            memory = self._cupy.cuda.alloc(size)
        return [memory.ptr, memory]

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        with like.device:
            return self._cupy.asarray(x)

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        with like.device:
            return self._cupy.empty(shape, like.dtype if dtype is None else numpy_dtype(dtype))

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        device = next(a for a in arguments if isinstance(a, self._cupy.ndarray)).device.id
        exported = [
            strided_view(a, a.data.ptr, CUDA, a.device.id)
            if isinstance(a, self._cupy.ndarray)
            else a
            for a in arguments
        ]
        stream = self._cupy.cuda.get_current_stream(device).ptr
        with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda", device), stream):
            function(*exported)
