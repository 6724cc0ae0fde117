"""`nonzero` and `unique`. Their results are padded, so that the host need not read the count."""

from typing import SupportsIndex

from .._arrays import run
from .._ops.compaction import Nonzero, Unique
from .types import Array, NonzeroResult, OnHost, UniqueResult


def nonzero(x: Array | OnHost, size: SupportsIndex | None = None) -> NonzeroResult[Array]:
    """Return the coordinates of the elements that are not zero.

    Parameters
    ----------
    x
        Bools, integers or floats, up to 2^31 - 1 of them.
    size
        How many coordinates to make room for. The default is one for each element.

    Returns
    -------
    NonzeroResult
        `indices` of shape ``[size, x.ndim]``, in row-major order and then -1. `count` is the true
        number, even where `size` is smaller.

    Examples
    --------
    >>> indices, count = tvm_thrust.nonzero([[0, 7], [5, 0]], size=3)
    >>> indices.tolist(), int(count)
    ([[0, 1], [1, 0], [-1, -1]], 2)
    """
    return NonzeroResult(*run(Nonzero, x=x, size=size))


def unique(x: Array | OnHost) -> UniqueResult[Array]:
    """Return the distinct values of the flattened array, as NumPy does. All NaNs are one value.

    Parameters
    ----------
    x
        Bools, integers or floats, up to 2^31 - 1 of them.

    Returns
    -------
    UniqueResult
        The ascending `values`, with the first of their `indices` and their `counts`. After `count`
        of them come zeros, or -1 for indices. `inverse` has the number of each element's value.

    Examples
    --------
    >>> found = tvm_thrust.unique([7, 3, 7])
    >>> found.values[: found.count], found.inverse
    (array([3, 7]), array([1, 0, 1]))
    """
    return UniqueResult(*run(Unique, x=x))
