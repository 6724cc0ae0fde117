"""The array API of sort, top-k, concat and scan.

A function here adopts arrays and checks options. Its operator does the rest.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .._arrays import Array, adapter_of, adopt_all, adopt_integers
from .._ops import operators
from .._ops.core import checks
from .._ops.core.dtypes import dtype_name


class SortResult(NamedTuple):
    """Sorted values, and where along the axis each came from."""

    values: Array
    indices: Array


def _rank(
    name: str,
    x: Any,
    k: int | None,
    axis: Any,
    descending: Any,
    counts: Any,
    index_dtype: Any,
    pad: bool = False,
) -> list[Array]:
    # Small calls are bound by this function, so the usual options skip their checks.
    adapter = adapter_of(x)
    x = adapter.adopt(x)
    if type(descending) is not bool:
        descending = checks.flag(name, "descending" if k is None else "largest", descending)
    index_dtype = checks.index_dtype(name, index_dtype)
    if counts is not None:
        counts = adopt_integers(name, adapter, counts, x, saturate=True)
    if type(axis) is not int:
        axis = checks.integer(name, "axis", axis)
    if k is None:
        return adapter.apply(operators.OPERATORS[name], x, axis, descending, counts, index_dtype)
    return adapter.apply(operators.TOPK, x, k, axis, descending, counts, index_dtype, pad)


def sort(
    x: Array,
    axis: int = -1,
    descending: bool = False,
    valid_count: Array | None = None,
    *,
    index_dtype: Any = "int64",
) -> SortResult:
    """Sort stably along `axis`. NaN is greater than every number, and -0.0 equals 0.0.

    `valid_count` has one integer per row. Only that many leading elements of the row are sorted;
    the rest stay where they are.
    """
    return SortResult(*_rank("sort", x, None, axis, descending, valid_count, index_dtype))


def argsort(
    x: Array,
    axis: int = -1,
    descending: bool = False,
    valid_count: Array | None = None,
    *,
    index_dtype: Any = "int64",
) -> Array:
    """Return the indices of `sort`, without writing the values."""
    return _rank("argsort", x, None, axis, descending, valid_count, index_dtype)[0]


def topk(
    x: Array,
    k: int,
    axis: int = -1,
    largest: bool = True,
    valid_count: Array | None = None,
    *,
    index_dtype: Any = "int64",
    pad: bool = False,
) -> SortResult:
    """Return exactly the first `k` columns of the matching `sort`.

    With `pad`, the columns past a row's `valid_count` get the index -1.
    """
    if type(pad) is not bool:
        pad = checks.flag("topk", "pad", pad)
    if type(k) is not int:
        k = checks.extent("topk", "k", k)
    return SortResult(*_rank("topk", x, k, axis, largest, valid_count, index_dtype, pad))


def concat(tensors: Iterable[Array], axis: int = 0) -> Array:
    """Join arrays of one type along `axis`."""
    if not isinstance(tensors, Iterable):
        raise TypeError(f"concat: tensors is a {type(tensors).__name__}, expected a list of arrays")
    arrays = list(tensors)
    if not arrays:
        raise ValueError("concat: tensors is empty, expected at least one array")
    adapter, arrays = adopt_all("concat", *arrays)
    return adapter.apply(operators.CONCAT, arrays, checks.integer("concat", "axis", axis))[0]


def cumsum(x: Array, axis: int = -1, exclusive: bool = False, dtype: Any = None) -> Array:
    """Return prefix sums along `axis`, with the same bits on every run.

    `dtype` defaults to the input's, or to int64 for bool. It may be wider than the input's, or a
    float for a bool or integer input. Integers wrap.
    """
    adapter, (x,) = adopt_all("cumsum", x)
    exclusive = checks.flag("cumsum", "exclusive", exclusive)
    axis = checks.integer("cumsum", "axis", axis)
    dtype = None if dtype is None else dtype_name(dtype)
    return adapter.apply(operators.CUMSUM, x, axis, exclusive, dtype)[0]
