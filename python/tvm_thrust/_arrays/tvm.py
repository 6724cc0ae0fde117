"""TVM tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._ops.concat import concat
from .adapter import Adapter, Array


class TVM(Adapter):
    """TVM's current stream is the FFI's."""

    name = "TVM"

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        return self._runtime().tensor(x, like.device)

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        return self._runtime().empty(shape, dtype or like.dtype, like.device)

    def contiguous(self, x: Array) -> Array:
        return x if x.is_contiguous() else self.run(concat([x], 0), x)[0]

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        return self._runtime().Tensor._create_view(x, shape, x.dtype)

    @staticmethod
    def _runtime() -> Any:
        try:
            return __import__("tvm").runtime
        except ImportError as error:
            raise TypeError(
                "tvm_thrust got a tvm_ffi.Tensor, and needs TVM to allocate one: install apache-tvm"
            ) from error
