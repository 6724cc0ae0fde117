"""Concat and prefix sums."""

from collections.abc import Iterable
from typing import SupportsIndex

from .._arrays import adopt, flattened, run
from .._ops.concat import Concat
from .._ops.core.dtypes import dtype_name, widened
from .._ops.scan import Cumsum
from .types import Array, DType, OnHost


def concat(tensors: Iterable[Array | OnHost], axis: SupportsIndex | None = 0) -> Array:
    """Join arrays along an axis.

    Parameters
    ----------
    tensors
        Any number of arrays of one type, which may be any that has a whole number of bytes.
    axis
        The axis along which their extents may differ. None flattens each.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> tvm_thrust.concat([[[1, 2]], [[3]]], axis=1)
    array([[1, 2, 3]])
    """
    if not isinstance(tensors, Iterable):
        raise TypeError(f"concat: tensors is a {type(tensors).__name__}, expected a list of arrays")
    arrays = [flattened(x)[0] for x in tensors] if axis is None else list(tensors)
    if not arrays:
        raise ValueError("concat: tensors is empty, expected at least one array")
    results: list[Array] = run(Concat, tensors=arrays, axis=0 if axis is None else axis)
    return results[0]


def cumsum(
    x: Array | OnHost, axis: SupportsIndex | None = -1, exclusive: bool = False, dtype: DType = None
) -> Array:
    """Return prefix sums along an axis, with the same bits on every run.

    Parameters
    ----------
    x
        Bools, integers or floats.
    axis
        The axis to add along. None flattens `x`.
    exclusive
        Whether each sum leaves out its own element.
    dtype
        The type of the sums: that of `x` or a wider one, or a float for bools and integers. By
        default floats keep their type, and the others become int64, or uint64 if unsigned.

    Returns
    -------
    Array
        The sums. Integers wrap at the limits of `dtype`.

    Examples
    --------
    >>> tvm_thrust.cumsum(np.uint8([250, 10, 7]))
    array([250, 260, 267], dtype=uint64)
    """
    data, axis = flattened(x) if axis is None else (adopt(x)[1], axis)
    dtype = widened(dtype_name(data.dtype)) if dtype is None else dtype
    results: list[Array] = run(Cumsum, x=data, axis=axis, exclusive=exclusive, dtype=dtype)
    return results[0]
