"""Element types, by name."""

import functools
import re
from typing import TypeAlias, cast

import numpy as np

DType: TypeAlias = object
"""A type's name, or any array library's own object for it."""

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = tuple(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))
NUMBERS = ("bool", *INTEGERS, *FLOATS)
INDEX_TYPES = ("int32", "int64", "float32", "float64")


def dtype_name(dtype: DType) -> str:
    if isinstance(dtype, str) and dtype in NUMBERS:
        return str(dtype)
    if (library := type(dtype).__module__.partition(".")[0]) in ("torch", "tvm", "tvm_ffi"):
        return str(dtype).removeprefix(f"{library}.")
    return np.dtype(cast(str, dtype)).name


@functools.cache
def numpy_dtype(dtype: str) -> np.dtype[np.generic]:
    if dtype == "bfloat16":
        __import__("ml_dtypes")  # Teaches NumPy the name.
    return np.dtype(dtype)


def bytes_of(dtype: str) -> int:
    """The size of one of `NUMBERS`."""
    return int(dtype[len(dtype.rstrip("0123456789")) :] or 8) // 8


def widened(dtype: str) -> str | None:
    """The type in which integers and bools add up, as in NumPy. Floats keep their own."""
    return None if "float" in dtype else "uint64" if dtype.startswith("uint") else "int64"


def promoted(a: str, b: str) -> str:
    """The type in which NumPy compares two of `NUMBERS`."""
    if a == b:
        return a
    return np.promote_types(*("float32" if name == "bfloat16" else name for name in (a, b))).name


def is_packed(dtype: str) -> bool:
    """Whether PyTorch or JAX may keep this type in less than a byte, or with a hidden scale."""
    return re.match(r"u?int[1-7]$|float[046](_|$)|bits|qu?int", dtype) is not None


def unreadable(dtype: DType) -> TypeError:
    return TypeError(
        f"tvm_thrust cannot read an array of dtype {dtype}, which is packed, quantised or has no "
        "width; expected plain elements of one byte or more"
    )
