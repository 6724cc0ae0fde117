"""Tensors over raw memory, for arrays that DLPack does not export well."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._native import library
from .adapter import Array

CPU, CUDA = 1, 2  # DLPack's device types.
_view = library.view


def ffi_dtype(dtype: np.dtype[Any]) -> str:
    is_standard = dtype.char in "?bBhHiIlLqQefdFD" and dtype.isbuiltin != 2
    if is_standard or dtype.name == "bfloat16" or dtype.name.startswith("float8_"):
        return dtype.name
    # Concat needs only the size, and everything else refuses a vector type.
    return f"uint4x{2 * dtype.itemsize}"


def strided_view(x: Array, address: int, device_type: int, device_id: int) -> Any:
    strides = [step // x.itemsize for step in x.strides]
    return _view(address, ffi_dtype(x.dtype), device_type, device_id, x.shape, strides)


def dense_view(x: Array, address: int, device_type: int, device_id: int) -> Any:
    return _view(
        address, ffi_dtype(x.dtype), device_type, device_id, x.shape, _dense_strides(x.shape)
    )


def _dense_strides(shape: Sequence[int]) -> list[int]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides
