"""Sort and top-k."""

from typing import SupportsIndex

from .._arrays import flattened, run
from .._ops.ranking import Argsort, Sort, TopK
from .types import Array, DType, Integers, OnHost, SortResult


def sort(
    x: Array | OnHost,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    valid_count: Integers | None = None,
    *,
    valid_start: Integers | None = None,
    offsets: Integers | None = None,
    index_dtype: DType = "int64",
) -> SortResult[Array]:
    """Sort stably along an axis. NaN is greater than every number, and -0.0 equals 0.0.

    Parameters
    ----------
    x
        Bools, integers or floats.
    axis
        The axis along which rows lie. None flattens `x`.
    descending
        Whether the greatest comes first. Equal keys keep their order either way.
    valid_count
        How many elements of each row to sort. The rest stay in place.
    valid_start
        Where in each row those begin. The window is clamped to the row.
    offsets
        In place of those two: S + 1 integers that do not fall, which cut a 1-D `x` into S segments.
        Each is sorted where it lies.
    index_dtype
        int32, int64, float32 or float64.

    Returns
    -------
    SortResult
        The sorted `values`, and the `indices` in `x` that they came from.

    Examples
    --------
    >>> tvm_thrust.sort([3, 1, 2, 0], valid_count=3)
    SortResult(values=array([1, 2, 3, 0]), indices=array([1, 2, 0, 3]))
    """
    x, axis = flattened(x) if axis is None else (x, axis)
    results = run(
        Sort,
        x=x,
        axis=axis,
        descending=descending,
        valid_count=valid_count,
        valid_start=valid_start,
        offsets=offsets,
        index_dtype=index_dtype,
    )
    return SortResult(*results)


def argsort(
    x: Array | OnHost,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    valid_count: Integers | None = None,
    *,
    valid_start: Integers | None = None,
    offsets: Integers | None = None,
    index_dtype: DType = "int64",
) -> Array:
    """Return the indices of `sort`, without writing the values.

    Parameters
    ----------
    x, axis, descending, valid_count, valid_start, offsets, index_dtype
        As for `sort`.

    Returns
    -------
    Array
        Indices along the axis, in the shape of `x`.

    Examples
    --------
    >>> tvm_thrust.argsort([5, 9, 5], descending=True)
    array([1, 0, 2])
    """
    x, axis = flattened(x) if axis is None else (x, axis)
    results: list[Array] = run(
        Argsort,
        x=x,
        axis=axis,
        descending=descending,
        valid_count=valid_count,
        valid_start=valid_start,
        offsets=offsets,
        index_dtype=index_dtype,
    )
    return results[0]


def topk(
    x: Array | OnHost,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    largest: bool = True,
    valid_count: Integers | None = None,
    *,
    valid_start: Integers | None = None,
    offsets: Integers | None = None,
    index_dtype: DType = "int64",
    pad: bool = True,
) -> SortResult[Array]:
    """Return exactly the first `k` columns of the matching `sort`.

    Parameters
    ----------
    x, axis, index_dtype
        As for `sort`.
    k
        How many to take from each row. It may exceed the row only where there is padding.
    largest
        Whether to take the greatest, or else the least.
    valid_count, valid_start
        The window of each row to choose from, as for `sort`.
    offsets
        As for `sort`. The results then have the shape ``[S, k]``.
    pad
        Whether the columns past a row's count get the index -1 and the type's worst value. If
        not, they get the elements that lie there in `x`. Starts and offsets always pad.

    Returns
    -------
    SortResult
        The `values`, best first, and their `indices` in `x`.

    Examples
    --------
    >>> tvm_thrust.topk([1.0, 2.0, 9.0, 8.0], 3, valid_count=2)
    SortResult(values=array([  2.,   1., -inf]), indices=array([ 1,  0, -1]))
    """
    x, axis = flattened(x) if axis is None else (x, axis)
    results = run(
        TopK,
        x=x,
        k=k,
        axis=axis,
        largest=largest,
        valid_count=valid_count,
        valid_start=valid_start,
        offsets=offsets,
        index_dtype=index_dtype,
        pad=pad,
    )
    return SortResult(*results)
