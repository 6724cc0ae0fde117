"""NumPy arrays, and lists and scalars."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._ops.core.call import Shape
from .._ops.core.dtypes import numpy_dtype, unreadable
from .adapter import Adapter, Packed
from .views import CPU, ffi_dtype, strided_view

Array: TypeAlias = NDArray[Any]
T = TypeVar("T")


def refuse_masks(x: T) -> T:
    """NumPy drops a mask when it reads an array, or a list of them."""
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError("tvm_thrust got a masked array, expected one without a mask")
    if isinstance(x, list | tuple) and not {int, float}.issuperset(map(type, x)):
        for item in x:
            refuse_masks(item)
    return x


class NumPy(Adapter[Array]):
    name = "NumPy"

    def adopt(self, x: object) -> Array:
        if type(x) is not np.ndarray:
            x = np.asarray(refuse_masks(x))
        dtype = x.dtype
        if dtype.hasobject:
            raise TypeError(f"tvm_thrust got an array of dtype {dtype}, expected numbers")
        if not dtype.itemsize:
            raise unreadable(dtype)
        if not (dtype.isnative and x.flags.aligned):
            return x.astype(dtype.newbyteorder("="), order="C")
        # Only these kinds can be aligned with strides that are not whole elements.
        if dtype.kind not in "biuf" and any(step % x.itemsize for step in x.strides):
            return x.copy()
        return x

    def from_host(self, x: object, dtype: str | None, like: object = None) -> Array:
        return self.adopt(x) if dtype is None else np.asarray(x, dtype)

    def may_replay(self) -> bool:
        return True

    def signature(self, x: Array) -> Hashable:
        return type(x) is np.ndarray and (x.shape, x.dtype, x.strides, x.flags.aligned)

    def uniform(self, shape: Shape, like: Array) -> Array:
        return np.random.random(tuple(shape))

    def empty(self, shape: Shape, like: Array, dtype: str | None = None) -> Array:
        return np.empty(shape, like.dtype if dtype is None else numpy_dtype(dtype))

    def broadcast_to(self, x: Array, shape: Shape) -> Array:
        return np.broadcast_to(x, shape)

    def astype(self, x: Array, dtype: str) -> Array:
        with np.errstate(over="ignore"):  # A float64 beyond float32 rounds to infinity.
            return x.astype(numpy_dtype(dtype))

    def saturated(self, x: Array) -> Array:
        return np.asarray(super().saturated(x))

    def call(self, function: Packed, *arguments: object) -> None:
        try:
            function(*arguments)
        except BufferError:
            # DLPack will not export read-only arrays, or types that it does not know.
            self._call_on_views(function, arguments)

    @staticmethod
    def _call_on_views(function: Packed, arguments: Sequence[object]) -> None:
        views = [
            strided_view(a, a.__array_interface__["data"][0], CPU, 0)
            if type(a) is np.ndarray
            else a
            for a in arguments
        ]
        try:
            function(*views)
        except TypeError as error:
            message = str(error)
            for array in (a for a in arguments if type(a) is np.ndarray):
                message = message.replace(f" {ffi_dtype(array.dtype)},", f" {array.dtype},")
            raise TypeError(message) from None


NUMPY = NumPy()
