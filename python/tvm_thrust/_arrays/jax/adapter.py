"""JAX arrays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..._native import library
from ..._ops.core.dtypes import is_packed, unreadable
from ..._ops.operators import Operator
from ..adapter import Adapter, Array
from ..views import CUDA, dense_view


class JAX(Adapter):
    """JAX does not reveal its streams, so an eager call waits for its inputs and for itself."""

    name = "JAX"

    def __init__(self, jax: Any) -> None:
        self._jax = jax
        self._x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64

    def _is_traced(self, x: Array) -> bool:
        return isinstance(x, self._jax.core.Tracer)

    @contextmanager
    def _eagerly(self) -> Iterator[None]:
        """Inside `jit`, JAX would trace even what is done to constants."""
        with self._x64(True), self._jax.ensure_compile_time_eval():
            yield

    def adopt(self, x: Any) -> Array:
        # A random key's type is not NumPy's.
        if not isinstance(x.dtype, np.dtype) or not x.dtype.itemsize or is_packed(x.dtype.name):
            raise unreadable(x.dtype)
        if self._is_traced(x):
            return x
        if len(x.devices()) != 1:
            raise ValueError("tvm_thrust got a sharded JAX array, expected one on one device")
        order = getattr(getattr(getattr(x, "format", None), "layout", None), "major_to_minor", None)
        if order is not None and list(order) != sorted(order):
            return self.reshape(self.reshape(x, (-1,)), x.shape)
        return x

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        with self._eagerly():
            return self._jax.device_put(x, *(() if self._is_traced(like) else like.devices()))

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        (device,) = like.devices()
        with self._eagerly():
            return self._jax.numpy.zeros(shape, dtype or like.dtype, device=device)

    def contiguous(self, x: Array) -> Array:
        return x

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        if self._is_traced(x):
            return x.reshape(shape)
        with self._eagerly():
            return x.reshape(shape)

    def apply(self, operator: Operator, *arguments: Any) -> list[Array]:
        if not any(map(self._is_traced, operator.arrays_in(arguments))):
            return self.compute(operator, arguments)
        if find_spec("jax_tvm_ffi") is None:
            raise TypeError(
                "tvm_thrust got a JAX tracer; jit, vmap and grad need "
                "`pip install 'tvm-thrust[jax]'`"
            )
        from .graph import record

        return record(operator, arguments)

    def fill(self, x: Array, value: Any, bits: int | float) -> Array:
        if self._is_traced(x):
            return self._jax.numpy.full_like(x, np.asarray(value).astype(x.dtype))
        return super().fill(self.empty(x.shape, x), value, bits)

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
