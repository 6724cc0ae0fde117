"""Extern operators for tensor expressions. They work in Relay-era TVMs too."""

from collections.abc import Sequence
from typing import Any

from ._api.ranking import SortResult
from ._ops import concat as _concat
from ._ops import ranking as _ranking
from ._tvm.extern import extern as _extern

__all__ = ["argsort", "concat", "sort", "sort_nms", "topk"]


def sort(
    data: Any,
    axis: int = -1,
    descending: bool = False,
    *,
    index_dtype: str = "int64",
    workspace: Any = None,
) -> SortResult:
    """Sort stably along `axis`. `workspace` is an optional tensor of scratch bytes."""
    call = _ranking.rank("sort", data, axis, descending, None, True, index_dtype)
    return SortResult(*_extern(call, workspace))


def argsort(
    data: Any,
    axis: int = -1,
    descending: bool = False,
    *,
    index_dtype: str = "int64",
    workspace: Any = None,
) -> Any:
    """Return the indices of `sort` alone."""
    call = _ranking.rank("argsort", data, axis, descending, None, False, index_dtype)
    return _extern(call, workspace)[0]


def topk(
    data: Any,
    k: Any,
    axis: int = -1,
    largest: bool = True,
    *,
    index_dtype: str = "int64",
    workspace: Any = None,
) -> SortResult:
    """Return the first `k` columns of the matching `sort`. `k` may be symbolic."""
    call = _ranking.rank("topk", data, axis, largest, k, True, index_dtype)
    return SortResult(*_extern(call, workspace))


def sort_nms(
    data: Any,
    valid_count: Any,
    descending: bool = False,
    *,
    index_dtype: str = "int64",
    workspace: Any = None,
) -> SortResult:
    """Sort the first `valid_count` elements of each row along the last axis."""
    call = _ranking.sort_nms(data, valid_count, descending, index_dtype)
    return SortResult(*_extern(call, workspace))


def concat(tensors: Sequence[Any], axis: int = 0) -> Any:
    """Join tensors of one type along `axis`."""
    return _extern(_concat.concat(tensors, axis))[0]
