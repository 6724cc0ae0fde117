"""Reductions, renorm, transpose and element-wise operations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import Adapter, Array, adapter_of, adopt_all
from .._ops import operators
from .._ops.core import checks
from .._ops.core.dtypes import bytes_of, dtype_name


def _dense(name: str, *arrays: Array) -> tuple[Adapter, list[Array]]:
    adapter, adopted = adopt_all(name, *arrays)
    return adapter, [adapter.contiguous(array) for array in adopted]


def _reduce(name: str, x: Array, axis: int, keepdims: bool) -> Array:
    adapter, (x,) = adopt_all(name, x)
    keepdims = checks.flag(name, "keepdims", keepdims)
    axis = checks.integer(name, "axis", axis)
    return adapter.apply(operators.OPERATORS[f"math_{name}"], x, axis, keepdims)[0]


def sum(x: Array, axis: int, keepdims: bool = False) -> Array:
    """Add along `axis`. As in NumPy, integers become 64-bit, and wrap."""
    return _reduce("sum", x, axis, keepdims)


def prod(x: Array, axis: int, keepdims: bool = False) -> Array:
    """Multiply along `axis`. As in NumPy, integers become 64-bit, and wrap."""
    return _reduce("prod", x, axis, keepdims)


def mean(x: Array, axis: int, keepdims: bool = False) -> Array:
    """Average floats along `axis`."""
    return _reduce("mean", x, axis, keepdims)


def renorm(x: Array, p: float, axis: int, maxnorm: float) -> Array:
    """Scale each slice along `axis` whose `p`-norm exceeds `maxnorm` down to that norm."""
    adapter, (x,) = _dense("renorm", x)
    p, maxnorm = checks.number("renorm", "p", p), checks.number("renorm", "maxnorm", maxnorm)
    return adapter.apply(operators.RENORM, x, p, checks.integer("renorm", "axis", axis), maxnorm)[0]


def transpose(x: Array, axes: Sequence[int] | None = None) -> Array:
    """Return a contiguous copy with the axes permuted, by default reversed."""
    adapter, (x,) = adopt_all("transpose", x)
    given = range(len(x.shape) - 1, -1, -1) if axes is None else axes
    order = [checks.integer("transpose", "axis", axis) for axis in given]
    return adapter.apply(operators.TRANSPOSE, x, order)[0]


def _scalar_for(name: str, argument: str, value: Any, x: Array) -> int | float:
    dtype = dtype_name(x.dtype)
    if "int" not in dtype:
        check = checks.flag if dtype == "bool" else checks.number
        return check(name, argument, value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    value, count = checks.integer(name, argument, value), 256 ** bytes_of(dtype)
    if not 0 <= value + (0 if dtype.startswith("u") else count // 2) < count:
        raise ValueError(f"{name}: {argument} is {value}, expected one that {dtype} holds")
    return int(value - (value >> 63 > 0) * (1 << 64))  # The FFI carries the bits as an int64.


def fill(x: Array, value: float) -> Array:
    """Set every element of `x`, and return it. A JAX array cannot change, so gives a new one."""
    if isinstance(x, np.generic) or not hasattr(x, "shape"):
        raise TypeError(f"fill: x is a {type(x).__name__}, expected an array")
    adapter = adapter_of(x)
    bits = _scalar_for("fill", "value", value, adapter.adopt(x))
    if isinstance(x, np.ndarray) and not x.flags.writeable:
        raise ValueError("fill: x is read-only, expected an array that can be written")
    return adapter.fill(x, value, bits)


def add_rowwise(x: Array, vector: Array) -> Array:
    """Return `x` with `vector` added to each row along the last axis."""
    adapter, (x, vector) = _dense("add_rowwise", x, vector)
    return adapter.apply(operators.ADD_ROWWISE, x, vector)[0]


def axpy(alpha: float, x: Array, y: Array) -> Array:
    """Return ``alpha * x + y``."""
    adapter, (x, y) = _dense("axpy", x, y)
    return adapter.apply(operators.AXPY, x, y, _scalar_for("axpy", "alpha", alpha, x))[0]
