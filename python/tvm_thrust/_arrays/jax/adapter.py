"""JAX arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..._native import library
from ..._ops.core.call import Shape
from ..._ops.core.dtypes import dtype_name, is_packed, numpy_dtype, unreadable
from ..._ops.core.operator import Operator
from ..adapter import Adapter, Packed
from ..numpy import NUMPY
from ..views import CUDA, dense_strides, view
from .widths import narrowed, with_narrow_types


def _is_on_one_device(x: Array) -> bool:
    return not isinstance(x, jax.core.Tracer) and len(x.devices()) == 1


@contextmanager
def _eagerly() -> Iterator[None]:
    """Inside `jit`, JAX would trace even what is done to constants."""
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        yield


class JAX(Adapter[Array]):
    """JAX does not reveal its streams, so an eager call waits for its inputs and for itself."""

    name = "JAX"

    def adopt(self, x: Array) -> Array:
        # A random key's type is not NumPy's.
        if not isinstance(x.dtype, np.dtype) or not x.dtype.itemsize or is_packed(x.dtype.name):
            raise unreadable(x.dtype)
        return narrowed(x)

    def from_host(self, x: object, dtype: str | None, like: Array) -> Array:
        """It stays on the host until the call, which alone knows where and how wide it may be."""
        return NUMPY.from_host(x, dtype)

    def data_from_host(self, x: object, dtype: str | None, like: Array) -> Array:
        return jnp.asarray(narrowed(NUMPY.from_host(x, dtype)))

    def astype(self, x: Array, dtype: str) -> Array:
        return x.astype(jax.dtypes.canonicalize_dtype(numpy_dtype(dtype)))

    def empty(self, shape: Shape, like: Array, dtype: str | None = None) -> Array:
        return jnp.zeros(shape, dtype or like.dtype, device=like.sharding)

    def contiguous(self, x: Array) -> Array:
        return x

    def broadcast_to(self, x: Array, shape: Shape) -> Array:
        return jnp.broadcast_to(x, shape)

    def apply(self, operator: Operator) -> list[Array]:
        operator, arrays = with_narrow_types(operator), operator.arrays()
        own = [x for x in arrays if isinstance(x, Array)]
        if all(map(_is_on_one_device, own)) and jax.sharding.get_abstract_mesh().empty:
            with _eagerly():
                placed = operator.map_arrays(lambda x: self._placed(x, own[0]))
                results = self.compute(placed)
            with jax.ensure_compile_time_eval():
                return [y.astype(jax.dtypes.canonicalize_dtype(y.dtype)) for y in results]
        if find_spec("jax_tvm_ffi") is None:
            raise TypeError(
                "tvm_thrust got a traced or sharded JAX array; jit, vmap, grad and meshes need "
                "`pip install 'tvm-thrust[jax]'`"
            )
        from .graph import record

        return record(operator.map_arrays(narrowed))

    @staticmethod
    def _placed(x: Array, like: Array) -> Array:
        """On the device of `like`, in row-major order."""
        if isinstance(x, np.ndarray) or not x.committed:
            x = (
                jax.device_put(x, like.sharding)
                if getattr(x, "sharding", None) != like.sharding
                else x
            )
        order = getattr(x.format.layout, "major_to_minor", ())
        return x if list(order) == sorted(order) else x.reshape(-1).reshape(x.shape)

    def fill(self, x: Array, value: float, bits: float) -> Array:
        return jnp.full_like(x, np.asarray(value).astype(numpy_dtype(dtype_name(x.dtype))))

    def call(self, function: Packed, *arguments: object) -> None:
        function(*(_export(a) if isinstance(a, Array) else a for a in arguments))
        first: Array = next(a for a in arguments if isinstance(a, Array))
        device_type, number = first.__dlpack_device__()
        if device_type == CUDA:
            library.synchronize(number)


def _export(x: Array) -> object:
    device_type, number = x.__dlpack_device__()
    address = x.block_until_ready().unsafe_buffer_pointer()
    return view(address, x.dtype, (int(device_type), number), x.shape, dense_strides(x.shape))


ADAPTER = JAX()
