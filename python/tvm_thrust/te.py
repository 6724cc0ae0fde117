"""The array API's functions as extern operators for tensor expressions, in Relay-era TVMs too.

Each takes the array API's keywords, and a `workspace`: an optional tensor of scratch bytes.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tvm.te import Tensor

from ._api import concat_and_scan as _joining
from ._api import ranking as _ranking
from ._api.types import SortResult
from ._tvm.extern import WORKSPACE as _WORKSPACE

__all__ = ["argsort", "concat", "sort", "sort_nms", "topk"]


def _call(
    function: Callable[..., Any],
    *arguments: object,
    workspace: Tensor | None = None,
    **options: object,
) -> Any:
    token = _WORKSPACE.set(workspace)
    try:
        return function(*arguments, **options)
    finally:
        _WORKSPACE.reset(token)


def sort(
    data: Tensor, axis: int = -1, descending: bool = False, **options: object
) -> SortResult[Tensor]:
    """Sort stably along an axis.

    Parameters
    ----------
    data, axis, descending, **options
        As for `tvm_thrust.sort`, and `workspace`.

    Returns
    -------
    SortResult
        Tensors of values and indices.

    Examples
    --------
    >>> tvm_thrust.te.sort(tvm.te.placeholder((2, 4)), index_dtype="int32").indices.op.name
    'thrust_sort_axis'
    """
    result: SortResult[Tensor] = _call(_ranking.sort, data, axis, descending, **options)
    return result


def argsort(data: Tensor, axis: int = -1, descending: bool = False, **options: object) -> Tensor:
    """Return the indices of `sort` alone.

    Parameters
    ----------
    data, axis, descending, **options
        As for `tvm_thrust.argsort`, and `workspace`.

    Returns
    -------
    Tensor
        The indices.

    Examples
    --------
    >>> print(tvm_thrust.te.argsort(tvm.te.placeholder((2, 4))).dtype)
    int64
    """
    return _call(_ranking.argsort, data, axis, descending, **options)


def topk(
    data: Tensor, k: int, axis: int = -1, largest: bool = True, **options: object
) -> SortResult[Tensor]:
    """Return the first `k` columns of the matching `sort`.

    Parameters
    ----------
    data, k, axis, largest, **options
        As for `tvm_thrust.topk`, and `workspace`. `k` may be symbolic.

    Returns
    -------
    SortResult
        Tensors of values and indices.

    Examples
    --------
    >>> [int(n) for n in tvm_thrust.te.topk(tvm.te.placeholder((2, 9)), 3).values.shape]
    [2, 3]
    """
    result: SortResult[Tensor] = _call(_ranking.topk, data, k, axis, largest, **options)
    return result


def sort_nms(
    data: Tensor, valid_count: Tensor, descending: bool = False, **options: object
) -> SortResult[Tensor]:
    """Sort the first `valid_count` elements of each row along the last axis.

    Parameters
    ----------
    data, valid_count, descending, **options
        As for `tvm_thrust.sort`, and `workspace`.

    Returns
    -------
    SortResult
        Tensors of values and indices.

    Examples
    --------
    >>> scores, counts = tvm.te.placeholder((2, 9)), tvm.te.placeholder((2,), "int32")
    >>> len(tvm_thrust.te.sort_nms(scores, counts).values.op.input_tensors)
    2
    """
    return sort(data, -1, descending, valid_count=valid_count, **options)


def concat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors of one type along an axis.

    Parameters
    ----------
    tensors, axis
        As for `tvm_thrust.concat`.

    Returns
    -------
    Tensor
        The joined tensor.

    Examples
    --------
    >>> int(tvm_thrust.te.concat([tvm.te.placeholder((2,)), tvm.te.placeholder((3,))]).shape[0])
    5
    """
    return _joining.concat(tensors, axis)
