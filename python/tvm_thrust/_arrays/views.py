"""Tensors over raw memory, for arrays that DLPack does not export well."""

from typing import Any

import numpy as np
import tvm_ffi
from numpy.typing import NDArray

from .._native import library
from .._ops.core.call import Shape

CPU, CUDA = 1, 2  # DLPack's device types.


def ffi_dtype(dtype: np.dtype[Any]) -> str:
    is_standard = dtype.char in "?bBhHiIlLqQefdFD" and dtype.isbuiltin != 2
    if is_standard or dtype.name == "bfloat16" or dtype.name.startswith("float8_"):
        return dtype.name
    # Concat needs only the size, and everything else refuses a vector type.
    return f"uint4x{2 * dtype.itemsize}"


def view(
    address: int, dtype: np.dtype[Any], device: tuple[int, int], shape: Shape, strides: Shape
) -> tvm_ffi.Tensor:
    """`device` is DLPack's type and number, and `strides` count elements."""
    tensor: tvm_ffi.Tensor = library.view(address, ffi_dtype(dtype), *device, shape, strides)
    return tensor


def strided_view(x: NDArray[Any], address: int, device_type: int, number: int) -> tvm_ffi.Tensor:
    strides = [step // x.itemsize for step in x.strides]
    return view(address, x.dtype, (device_type, number), x.shape, strides)


def dense_strides(shape: Shape) -> list[int]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides
