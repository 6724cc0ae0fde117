"""The k-th value, and the search of sorted rows."""

from typing import Literal, SupportsIndex

from .._arrays import adopt, flattened, of_one_type, run
from .._ops.core import checks
from .._ops.kthvalue import KthValue
from .._ops.searchsorted import SearchSorted
from .types import Array, DType, Integers, OnHost, SortResult


def kthvalue(
    x: Array | OnHost,
    k: Integers,
    axis: SupportsIndex | None = -1,
    valid_count: Integers | None = None,
    *,
    offsets: Integers | None = None,
    index_dtype: DType = "int64",
) -> SortResult[Array]:
    """Return exactly column ``k - 1`` of the ascending `sort`, without sorting the rest.

    Parameters
    ----------
    x, axis, valid_count, offsets, index_dtype
        As for `sort`.
    k
        Counts from 1. It is a number, which may not exceed the row, or an array with one for each
        row or segment.

    Returns
    -------
    SortResult
        `values` and their `indices` in `x`, without the axis. Where a row or segment has no k-th,
        the index is -1 and the value is the type's greatest, such as inf.

    Examples
    --------
    >>> tvm_thrust.kthvalue([[7, 1, 4], [2, 2, 9]], 2)
    SortResult(values=array([4, 2]), indices=array([2, 1]))
    """
    x, axis = flattened(x) if axis is None else (x, axis)
    results = run(
        KthValue,
        x=x,
        k=k,
        axis=axis,
        valid_count=valid_count,
        offsets=offsets,
        index_dtype=index_dtype,
    )
    return SortResult(*results)


def searchsorted(
    sorted: Array | OnHost,
    values: Array | OnHost | float,
    side: Literal["left", "right"] = "left",
    *,
    index_dtype: DType = "int64",
) -> Array:
    """Return where each value would go in its row, in the ascending order of `sort`.

    Arrays of two types are compared in the one that NumPy promotes them to. Python's numbers are
    rounded to the other array's type if that is a float.

    Parameters
    ----------
    sorted
        One ascending row, or one for each row of `values` along the last axis. NaN comes last.
    values
        Bools, integers or floats.
    side
        Whether a value goes before the elements that equal it, or after them.
    index_dtype
        int32, int64, float32 or float64.

    Returns
    -------
    Array
        Places from 0 to the row's length, in the shape of `values`.

    Examples
    --------
    >>> tvm_thrust.searchsorted([1, 3, 3, 8], [3, 0, 9], side="right")
    array([3, 0, 4])
    """
    if not isinstance(side, str) or side not in ("left", "right"):
        raise ValueError(f"searchsorted: side is {side!r}, expected 'left' or 'right'")
    rows, queries = of_one_type("searchsorted", sorted, values)
    wanted = checks.index_dtype("searchsorted", "index_dtype", index_dtype or "int64")
    if wanted == "float32" and any(length > 2**24 for length in rows.shape[-1:]):
        raise ValueError("searchsorted: float32 cannot index a row of over 2^24 elements")
    written = "int32" if "float" in wanted else wanted
    adapter, places = adopt(
        *run(
            SearchSorted, values=queries, sorted=rows, is_right=side == "right", index_dtype=written
        )
    )
    result: Array = places if written == wanted else adapter.astype(places, wanted)
    return result
