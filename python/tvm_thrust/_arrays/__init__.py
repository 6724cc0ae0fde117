"""Finds the adapter for an array.

No array library is imported here: one that the program has not imported has made no arrays.
"""

import sys
from typing import Any

import numpy as np
import tvm_ffi

from .adapter import Adapter, Array
from .cupy import CuPy
from .jax.adapter import JAX
from .numpy import NumPy
from .tvm import TVM

__all__ = ["Adapter", "Array", "adapter_of", "adopt_all", "adopt_beside", "adopt_integers"]

_BY_TYPE: dict[type, Adapter] = {}


def adapter_of(x: Any) -> Adapter:
    """Lists and scalars count as NumPy's."""
    if (known := _BY_TYPE.get(type(x))) is not None:
        return known
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        from .torch.adapter import PYTORCH

        adapter: Adapter = PYTORCH
    else:
        adapter = _identify(x)
    # A compiled function that changed the table would be compiled again on its next call.
    if torch is not None and torch.compiler.is_compiling():
        return adapter
    return _BY_TYPE.setdefault(type(x), adapter)


def _identify(x: Any) -> Adapter:
    for name, base, kind in (("cupy", "ndarray", CuPy), ("jax", "Array", JAX)):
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


def adopt_beside(function: str, adapter: Adapter, x: Any, like: Array) -> Array:
    """Adopt an option's array, which may also be given on the host."""
    if type(x) is not type(like):
        if isinstance(other := adapter_of(x), NumPy):
            x = adapter.from_host(other.adopt(x), like)
        else:
            adopt_all(function, like, x)  # Raises, unless it is only another class of that library.
    return adapter.contiguous(adapter.adopt(x))


def adopt_integers(
    function: str, adapter: Adapter, x: Any, like: Array, saturate: bool = False
) -> Array:
    """Adopt counts or ids, as `adopt_beside` does. Ids wrap, to stay distinct."""
    if isinstance(adapter_of(x), NumPy):
        x = NumPy().adopt(x)
        if saturate and x.dtype == np.uint64:
            x = np.asarray(np.minimum(x, np.uint64(2**63 - 1)))
        if x.dtype.kind in "iu" or x.size == 0:
            x = x.astype(np.int64)
    return adopt_beside(function, adapter, x, like)
