"""Reductions, renorm, transpose and element-wise operations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _options
from .._arrays import Array, Framework, adopt_all, dtype_name, framework_of
from .._native import function

_KERNELS = {
    name: function(f"math.{name}")
    for name in ("sum", "prod", "mean", "renorm", "transpose", "fill", "add_rowwise", "axpy")
}


def _dense(name: str, *arrays: Array) -> tuple[Framework, list[Array]]:
    framework, adopted = adopt_all(name, *arrays)
    return framework, [framework.contiguous(array) for array in adopted]


def _reduce(name: str, x: Array, axis: int, keepdims: bool) -> Array:
    framework, (x,) = _dense(name, x)
    shape, dtype = list(x.shape), dtype_name(x.dtype)
    axis = _options.axis(name, axis, len(shape))
    shape[axis : axis + 1] = [1] if _options.flag(name, "keepdims", keepdims) else []
    wide = None if "float" in dtype else "uint64" if dtype.startswith("uint") else "int64"
    out = framework.empty(shape, x, wide)
    framework.call(_KERNELS[name], x, axis, out)
    return out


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
    framework, (x,) = _dense("renorm", x)
    p, maxnorm = _options.number("renorm", "p", p), _options.number("renorm", "maxnorm", maxnorm)
    axis = _options.axis("renorm", axis, len(x.shape))
    out = framework.empty(x.shape, x)
    framework.call(_KERNELS["renorm"], x, p, axis, maxnorm, out)
    return out


def transpose(x: Array, axes: Sequence[int] | None = None) -> Array:
    """Return a contiguous copy with the axes permuted, by default reversed."""
    framework, (x,) = adopt_all("transpose", x)
    shape = list(x.shape)
    given = range(len(shape))[::-1] if axes is None else axes
    order = [_options.axis("transpose", axis, len(shape)) for axis in given]
    out = framework.empty([shape[axis] for axis in order], x)
    framework.call(_KERNELS["transpose"], x, *order, out)
    return out


def _scalar_for(name: str, argument: str, value: Any, x: Array) -> int | float:
    dtype = dtype_name(x.dtype)
    if "int" not in dtype:
        check = _options.flag if dtype == "bool" else _options.number
        return check(name, argument, value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    value, limits = _options.integer(name, argument, value), np.iinfo(dtype)
    if not limits.min <= value <= limits.max:
        raise ValueError(f"{name}: {argument} is {value}, expected one that {dtype} holds")
    return int(value - (value >> 63 > 0) * (1 << 64))  # The FFI carries the bits as an int64.


def fill(x: Array, value: float) -> Array:
    """Set every element of `x`, and return it. A JAX array cannot change, so gives a new one."""
    if isinstance(x, np.generic) or not hasattr(x, "shape"):
        raise TypeError(f"fill: x is a {type(x).__name__}, expected an array")
    framework = framework_of(x)
    adopted = framework.adopt(x)
    number = _scalar_for("fill", "value", value, adopted)
    if isinstance(x, np.ndarray) and not x.flags.writeable:
        raise ValueError("fill: x is read-only, expected an array that can be written")
    if not framework.is_mutable:
        x = adopted = framework.empty(x.shape, x)
    if adopted is x and framework.contiguous(x) is x:
        framework.call(_KERNELS["fill"], x, number)
    else:
        x[...] = value
    return x


def add_rowwise(x: Array, vector: Array) -> Array:
    """Return `x` with `vector` added to each row along the last axis."""
    framework, (x, vector) = _dense("add_rowwise", x, vector)
    out = framework.empty(x.shape, x)
    framework.call(_KERNELS["add_rowwise"], x, vector, out)
    return out


def axpy(alpha: float, x: Array, y: Array) -> Array:
    """Return ``alpha * x + y``."""
    framework, (x, y) = _dense("axpy", x, y)
    out = framework.empty(x.shape, x)
    framework.call(_KERNELS["axpy"], _scalar_for("axpy", "alpha", alpha, x), x, y, out)
    return out
