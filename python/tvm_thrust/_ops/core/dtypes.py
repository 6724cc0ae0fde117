"""Element types, by name."""

import functools
import re
from typing import Any

import numpy as np

FLOATS = ("float16", "bfloat16", "float32", "float64")
NUMBERS = ("bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)), *FLOATS)
INDEX_TYPES = ("int32", "int64", "float32", "float64")


def dtype_name(dtype: Any) -> str:
    """Name a type given as a string, or as any library's own."""
    if isinstance(dtype, str) and dtype in NUMBERS:
        return str(dtype)
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return np.dtype(str(dtype) if isinstance(dtype, str) else dtype).name


@functools.cache
def numpy_dtype(dtype: str) -> np.dtype[Any]:
    if dtype == "bfloat16":
        __import__("ml_dtypes")  # Teaches NumPy the name.
    result: np.dtype[Any] = np.dtype(dtype)
    return result


def bytes_of(dtype: str) -> int:
    """The size of one of `NUMBERS`."""
    return int(dtype[len(dtype.rstrip("0123456789")) :] or 8) // 8


def is_packed(dtype: str) -> bool:
    """Whether PyTorch or JAX may keep this type in less than a byte, or with a hidden scale."""
    return re.match(r"u?int[1-7]$|float[046](_|$)|bits|qu?int", dtype) is not None


def unreadable(dtype: Any) -> TypeError:
    return TypeError(
        f"tvm_thrust cannot read an array of dtype {dtype}, which is packed, quantised or has no "
        "width; expected plain elements of one byte or more"
    )
