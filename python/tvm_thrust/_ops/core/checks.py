"""Checks on plain options. Each takes the function's name, the option's name and its value.

NumPy scalars are as good as Python's.
"""

import operator
from collections.abc import Iterable
from typing import SupportsFloat, SupportsIndex, cast

import numpy as np

from .call import Tensor, static
from .dtypes import INDEX_TYPES, dtype_name

_MOST = 2**63 - 1


def integer(function: str, name: str, value: object) -> int:
    try:
        if not isinstance(value, bool):
            return operator.index(cast(SupportsIndex, value))
    except TypeError:
        pass
    raise TypeError(f"{function}: {name} is {value!r}, expected an integer")


def integers(function: str, name: str, values: object) -> list[int]:
    return [integer(function, name, value) for value in cast("Iterable[object]", values)]


def count(function: str, name: str, value: object) -> int:
    """An integer that the kernel clamps, so that any huge one may stand for another."""
    given = integer(function, name, value)
    return given if -_MOST <= given <= _MOST else _MOST if given > 0 else -_MOST


def limit(function: str, name: str, value: object) -> int | None:
    """None means no limit, and so does the largest int64, which is how ONNX asks for none."""
    if value is None:
        return None
    if (given := integer(function, name, value)) < 0:
        raise ValueError(f"{function}: {name} is {given}, expected 0 or more")
    return given if given < _MOST else None


def bits(function: str, name: str, value: object) -> int:
    """Return a signed or unsigned 64-bit integer as a signed one."""
    given = integer(function, name, value)
    if not -(2**63) <= given < 2**64:
        raise ValueError(f"{function}: {name} is {given}, expected an integer of 64 bits")
    return given if given < 2**63 else given - 2**64


def flag(function: str, name: str, value: object) -> bool:
    if isinstance(value, int | np.bool_ | np.integer):
        return bool(value)
    raise TypeError(f"{function}: {name} is {value!r}, expected a bool")


def number(function: str, name: str, value: object) -> float:
    if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
        raise TypeError(f"{function}: {name} is {value!r}, expected a number")
    return float(cast(SupportsFloat, value))


def dtype(function: str, name: str, value: object) -> str:
    return dtype_name(value)


def index_dtype(function: str, name: str, value: object) -> str:
    found = value if type(value) is str and value in INDEX_TYPES else dtype_name(value)
    if found not in INDEX_TYPES:
        raise TypeError(f"{function}: {name} is {found}, expected int32, int64, float32 or float64")
    return found


def offsets(function: str, given: object, x: Tensor) -> None:
    """A GPU can only clamp them, so those that are still on the host are checked here."""
    found, length = np.asarray(given), static(x.shape[0]) if len(x.shape) == 1 else None
    if found.ndim != 1 or found.dtype.kind not in "iu":
        return  # The call itself refuses these.
    least = np.concatenate([np.zeros(1, found.dtype), found[:-1]])
    is_bad = (found < least) | (found > (_MOST if length is None else length))
    if is_bad.any():
        i = int(is_bad.argmax())
        raise ValueError(
            f"{function}: offsets[{i}] is {found[i]}, expected {least[i]} to {x.shape[0]}: offsets "
            "must not fall, nor pass the end of x"
        )


def axis(function: str, index: int, ndim: int) -> int:
    """Return the axis counted from the front."""
    if -ndim <= index < ndim:
        return index % ndim
    if ndim == 0:
        raise ValueError(f"{function}: the array has shape (), expected at least 1 dimension")
    raise ValueError(f"{function}: axis is {index}, expected {-ndim} to {ndim - 1}")
