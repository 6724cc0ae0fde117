"""Reductions, renorm, transpose and element-wise operations."""

from collections.abc import Sequence
from typing import SupportsFloat, SupportsIndex

import numpy as np

from .._api.types import Array, OnHost
from .._arrays import AnyArray, adopt, run
from .._ops import math as records
from .._ops.core import checks
from .._ops.core.dtypes import bytes_of, dtype_name


def _reduce(record: type[records.Sum], x: object, axis: object, keepdims: bool) -> AnyArray:
    if axis is not None:
        return run(record, x=x, axis=axis, keepdims=keepdims)[0]
    adapter, whole = adopt(x)
    (total,) = run(record, x=adapter.flatten(whole), axis=0, keepdims=keepdims)
    return adapter.reshape(total, [1] * len(whole.shape)) if keepdims else total


def sum(x: Array | OnHost, axis: SupportsIndex | None, keepdims: bool = False) -> Array:
    """Add along an axis, with the same bits on every run. Halves add up in float32 at least.

    Parameters
    ----------
    x
        Bools, integers or floats.
    axis
        The axis to reduce, or None for all.
    keepdims
        Whether that axis stays, with an extent of 1.

    Returns
    -------
    Array
        Floats of the same type. As in NumPy, the others become int64 or uint64, and wrap.

    Examples
    --------
    >>> tvm_thrust.math.sum([[3, 4], [0, 1]], axis=0)
    array([3, 5])
    """
    result: Array = _reduce(records.Sum, x, axis, keepdims)
    return result


def prod(x: Array | OnHost, axis: SupportsIndex | None, keepdims: bool = False) -> Array:
    """Multiply along an axis.

    Parameters
    ----------
    x, axis, keepdims
        As for `sum`.

    Returns
    -------
    Array
        Products, of the type that `sum` gives.

    Examples
    --------
    >>> tvm_thrust.math.prod([[3, 4], [2, 1]], axis=1)
    array([12,  2])
    """
    result: Array = _reduce(records.Prod, x, axis, keepdims)
    return result


def mean(x: Array | OnHost, axis: SupportsIndex | None, keepdims: bool = False) -> Array:
    """Average floats along an axis.

    Parameters
    ----------
    x, axis, keepdims
        As for `sum`.

    Returns
    -------
    Array
        Means, of the type of `x`.

    Examples
    --------
    >>> tvm_thrust.math.mean([[3.0, 4.0], [0.0, 1.0]], axis=1)
    array([3.5, 0.5])
    """
    result: Array = _reduce(records.Mean, x, axis, keepdims)
    return result


def renorm(
    x: Array | OnHost, p: SupportsFloat, axis: SupportsIndex, maxnorm: SupportsFloat
) -> Array:
    """Scale down each slice whose norm is too great, as ``torch.renorm`` does.

    Parameters
    ----------
    x
        Floats.
    p
        The order of the norm: above zero, infinity included.
    axis
        The axis that counts the slices.
    maxnorm
        The greatest norm that a slice keeps.

    Returns
    -------
    Array
        A new array like `x`.

    Examples
    --------
    >>> tvm_thrust.math.renorm([[3.0, 4.0], [0.0, 0.5]], 2, axis=0, maxnorm=1).round(3).tolist()
    [[0.6, 0.8], [0.0, 0.5]]
    """
    results: list[Array] = run(records.Renorm, x=x, p=p, axis=axis, maxnorm=maxnorm)
    return results[0]


def transpose(x: Array | OnHost, axes: Sequence[SupportsIndex] | None = None) -> Array:
    """Permute the axes.

    Parameters
    ----------
    x
        An array of any type that has a whole number of bytes.
    axes
        The axis of `x` that each of the result's is. The default reverses them.

    Returns
    -------
    Array
        A contiguous copy.

    Examples
    --------
    >>> tvm_thrust.math.transpose([[1, 2, 3]]).tolist()
    [[1], [2], [3]]
    """
    data = adopt(x)[1]
    order = list(range(len(data.shape)))[::-1] if axes is None else axes
    results: list[Array] = run(records.Transpose, x=data, axes=order)
    return results[0]


def _scalar_for(name: str, argument: str, value: object, x: object) -> float:
    dtype = dtype_name(adopt(x)[1].dtype)
    if "int" not in dtype:
        check = checks.flag if dtype == "bool" else checks.number
        return check(name, argument, value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    value, count = checks.integer(name, argument, value), 256 ** bytes_of(dtype)
    if not 0 <= value + (0 if dtype.startswith("u") else count // 2) < count:
        raise ValueError(f"{name}: {argument} is {value}, expected one that {dtype} holds")
    return checks.bits(name, argument, value)


def fill(x: Array, value: float) -> Array:
    """Set every element, in place. PyTorch's autograd sees it as a write.

    Parameters
    ----------
    x
        An array that can be written.
    value
        A number that the type of `x` holds.

    Returns
    -------
    Array
        `x` itself. A JAX array cannot change, so it gives a new one.

    Examples
    --------
    >>> tvm_thrust.math.fill(np.zeros(3), 7)
    array([7., 7., 7.])
    """
    if isinstance(x, np.generic) or not hasattr(x, "shape"):
        raise TypeError(f"fill: x is a {type(x).__name__}, expected an array")
    bits = _scalar_for("fill", "value", value, x)
    if isinstance(x, np.ndarray) and not x.flags.writeable:
        raise ValueError("fill: x is read-only, expected an array that can be written")
    filled: Array = adopt(x)[0].fill(x, value, bits)
    return filled


def add_rowwise(x: Array | OnHost, vector: Array | OnHost) -> Array:
    """Add a vector to each row along the last axis.

    Parameters
    ----------
    x, vector
        Arrays of one type and one last extent.

    Returns
    -------
    Array
        A new array like `x`.

    Examples
    --------
    >>> tvm_thrust.math.add_rowwise([[1, 2], [3, 4]], [10, 20]).tolist()
    [[11, 22], [13, 24]]
    """
    results: list[Array] = run(records.AddRowwise, x=x, vector=vector)
    return results[0]


def axpy(alpha: float, x: Array | OnHost, y: Array | OnHost) -> Array:
    """Return ``alpha * x + y``.

    Parameters
    ----------
    alpha
        A number that the arrays' type holds.
    x, y
        Arrays of one type and shape.

    Returns
    -------
    Array
        A new array like `x`.

    Examples
    --------
    >>> tvm_thrust.math.axpy(2, [1, 2], [10, 20])
    array([12, 24])
    """
    results: list[Array] = run(records.Axpy, x=x, y=y, alpha=_scalar_for("axpy", "alpha", alpha, x))
    return results[0]
