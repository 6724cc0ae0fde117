"""Checks on the Python API's options. NumPy scalars are as good as Python's."""

import operator
from typing import Any, cast

import numpy as np

from .dtypes import INDEX_TYPES, dtype_name


def integer(function: str, name: str, value: Any) -> int:
    if type(value) is int:
        return value
    try:
        if not isinstance(value, bool):
            return operator.index(value)
    except TypeError:
        pass
    raise TypeError(f"{function}: {name} is {value!r}, expected an integer")


def extent(function: str, name: str, value: Any) -> Any:
    """An integer that sets a result's shape. One of PyTorch's symbolic sizes stays symbolic."""
    return value if type(value).__name__ == "SymInt" else integer(function, name, value)


def limit(function: str, name: str, value: Any) -> int | None:
    """None means no limit, and so does the largest int64, which is how ONNX asks for none."""
    if value is None:
        return None
    if type(value).__name__ == "SymInt":
        return cast(int, value)
    if (given := integer(function, name, value)) < 0:
        raise ValueError(f"{function}: {name} is {given}, expected 0 or more")
    return given if given < 2**63 - 1 else None


def bits(function: str, name: str, value: Any) -> int:
    """Return a signed or unsigned 64-bit integer as a signed one."""
    given = integer(function, name, value)
    if not -(2**63) <= given < 2**64:
        raise ValueError(f"{function}: {name} is {given}, expected an integer of 64 bits")
    return given if given < 2**63 else given - 2**64


def is_array(value: Any) -> bool:
    """Whether an option that may be a number or an array is the latter."""
    if type(value) is int or isinstance(value, np.generic):
        return False
    return hasattr(value, "shape") or isinstance(value, list | tuple | range)


def flag(function: str, name: str, value: Any) -> bool:
    if isinstance(value, int | np.bool_ | np.integer):
        return bool(value)
    raise TypeError(f"{function}: {name} is {value!r}, expected a bool")


def number(function: str, name: str, value: Any) -> float:
    if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
        raise TypeError(f"{function}: {name} is {value!r}, expected a number")
    return float(value)


def index_dtype(function: str, value: Any) -> str:
    """None means int64."""
    if value is None or (type(value) is str and value == "int64"):
        return "int64"
    found = dtype_name(value)
    if found not in INDEX_TYPES:
        raise TypeError(
            f"{function}: index_dtype is {found}, expected int32, int64, float32 or float64"
        )
    return found


def axis(function: str, value: Any, ndim: int) -> int:
    """Return the axis counted from the front."""
    index = value if type(value) is int else integer(function, "axis", value)
    if -ndim <= index < ndim:
        return index % ndim
    if ndim == 0:
        raise ValueError(f"{function}: the array has shape (), expected at least 1 dimension")
    raise ValueError(f"{function}: axis is {index}, expected {-ndim} to {ndim - 1}")
