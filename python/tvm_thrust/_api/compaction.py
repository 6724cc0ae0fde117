"""The array API of `nonzero` and `unique`."""

from typing import NamedTuple

from .._arrays import Array, adopt_all
from .._ops import operators
from .._ops.core import checks


class NonzeroResult(NamedTuple):
    """Coordinates in row-major order, padded with -1, and how many elements are not zero."""

    indices: Array
    count: Array


class UniqueResult(NamedTuple):
    """As NumPy's, padded to the size of the input. The first `count` values are real."""

    values: Array
    indices: Array
    inverse: Array
    counts: Array
    count: Array


def nonzero(x: Array, size: int | None = None) -> NonzeroResult:
    """Return ``[size, x.ndim]`` coordinates of the elements that are not zero.

    `size` defaults to all of `x`. `count` is the true number, even where `size` is smaller.
    """
    adapter, (x,) = adopt_all("nonzero", x)
    if size is not None and (size := checks.extent("nonzero", "size", size)) < 0:
        raise ValueError(f"nonzero: size is {size}, expected 0 or more")
    return NonzeroResult(*adapter.apply(operators.NONZERO, x, size))


def unique(x: Array) -> UniqueResult:
    """Return the distinct values of the flattened `x`, in ascending order. All NaNs are one value.

    `indices` has the first position of each, and `inverse` the number of each element's value.
    """
    adapter, (x,) = adopt_all("unique", x)
    return UniqueResult(*adapter.apply(operators.UNIQUE, x))
