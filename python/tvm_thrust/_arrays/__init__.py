"""Finds the adapter for an array.

No array library is imported here: one that the program has not imported has made no arrays.
"""

import sys
from typing import Any

import numpy as np
import tvm_ffi

from .adapter import Adapter, Array
from .cupy import CuPy
from .jax import JAX
from .numpy import NumPy
from .torch import PyTorch
from .tvm import TVM

__all__ = ["Adapter", "Array", "adapter_of", "adopt_all", "adopt_integers"]

_BY_TYPE: dict[type, Adapter] = {}


def adapter_of(x: Any) -> Adapter:
    """Lists and scalars count as NumPy's."""
    try:
        return _BY_TYPE[type(x)]
    except KeyError:
        return _BY_TYPE.setdefault(type(x), _identify(x))


def _identify(x: Any) -> Adapter:
    for name, base, kind in (
        ("torch", "Tensor", PyTorch),
        ("cupy", "ndarray", CuPy),
        ("jax", "Array", JAX),
    ):
        module = sys.modules.get(name)
        if module is not None and isinstance(x, getattr(module, base)):
            return kind(module)
    if isinstance(x, tvm_ffi.Tensor):
        return TVM()
    if isinstance(x, np.ndarray | np.generic | list | tuple | range | int | float):
        return NumPy()
    raise TypeError(
        f"tvm_thrust got a {type(x).__name__}, expected a NumPy, TVM, PyTorch, CuPy or JAX array"
    )


def adopt_all(function: str, *arrays: Any) -> tuple[Adapter, list[Array]]:
    """Adopt arrays that must come from one library."""
    adapter = adapter_of(arrays[0])
    for array in arrays:
        if (other := adapter_of(array)).name != adapter.name:
            raise TypeError(
                f"{function}: got {adapter.name} and {other.name} arrays, expected one kind"
            )
    return adapter, [adapter.adopt(array) for array in arrays]


def adopt_integers(
    function: str, adapter: Adapter, x: Any, like: Array, saturate: bool = False
) -> Array:
    """Adopt counts or ids, which may also be given on the host. Ids wrap, to stay distinct."""
    if isinstance(adapter_of(x), NumPy):
        host = NumPy().adopt(x)
        if saturate and host.dtype == np.uint64:
            host = np.asarray(np.minimum(host, np.uint64(2**63 - 1)))
        if host.dtype.kind in "iu" or host.size == 0:
            host = host.astype(np.int64)
        x = adapter.from_host(host, like)
    return adapter.contiguous(adopt_all(function, like, x)[1][1])
