"""NumPy arrays, and lists and scalars."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._ops.core.dtypes import numpy_dtype, unreadable
from .adapter import Adapter, Array
from .views import CPU, ffi_dtype, strided_view


class NumPy(Adapter):
    name = "NumPy"

    def adopt(self, x: Any) -> Array:
        if type(x) is not np.ndarray:
            if isinstance(x, np.ma.MaskedArray):
                raise TypeError("tvm_thrust got a masked array, expected one without a mask")
            x = np.asarray(x)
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

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        return x

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        return np.empty(shape, like.dtype if dtype is None else numpy_dtype(dtype))

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        try:
            function(*arguments)
        except BufferError:
            # DLPack will not export read-only arrays, or types that it does not know.
            self._call_on_views(function, arguments)

    @staticmethod
    def _call_on_views(function: Callable[..., Any], arguments: Sequence[Any]) -> None:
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
