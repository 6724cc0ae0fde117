"""JAX arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._native import library
from .adapter import Adapter, Array
from .views import CUDA, dense_view


class JAX(Adapter):
    """JAX does not reveal its streams, so a call waits for its inputs and for itself."""

    name = "JAX"
    is_mutable = False

    def __init__(self, jax: Any) -> None:
        self._jax = jax
        self._x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64

    def adopt(self, x: Any) -> Array:
        if isinstance(x, self._jax.core.Tracer):
            raise TypeError("tvm_thrust got a JAX tracer, expected an array outside jit or vmap")
        if len(x.devices()) != 1:
            raise ValueError("tvm_thrust got a sharded JAX array, expected one on one device")
        order = getattr(getattr(getattr(x, "format", None), "layout", None), "major_to_minor", None)
        if order is not None and list(order) != sorted(order):
            return self.reshape(self.reshape(x, (-1,)), x.shape)
        return x

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        with self._x64(True):
            return self._jax.device_put(x, *like.devices())

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        (device,) = like.devices()
        with self._x64(True):
            return self._jax.numpy.zeros(shape, dtype or like.dtype, device=device)

    def contiguous(self, x: Array) -> Array:
        return x

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        with self._x64(True):
            return x.reshape(shape)

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        exported = [self._export(a) if isinstance(a, self._jax.Array) else a for a in arguments]
        function(*exported)
        device_type, device_id = next(
            a for a in arguments if isinstance(a, self._jax.Array)
        ).__dlpack_device__()
        if device_type == CUDA:
            library.synchronize(device_id)

    @staticmethod
    def _export(x: Array) -> Any:
        device_type, device_id = x.__dlpack_device__()
        address = x.block_until_ready().unsafe_buffer_pointer()
        return dense_view(x, address, int(device_type), device_id)
