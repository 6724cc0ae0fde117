"""The record that a declaration returns, and arithmetic on extents that may be symbolic."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .dtypes import bytes_of, dtype_name

Tensor = Any
"""Anything with a `shape` and a `dtype`."""

Extent = Any
"""An integer, or a symbolic expression for one."""

Output = tuple[Sequence[Extent], str | None]
"""A shape and a type. No type means that of the first tensor among the inputs."""

ALIGNMENT = 128
"""Each piece of a workspace may skip this many bytes."""


@dataclass(slots=True)
class Call:
    """One call of a packed function. The fields after its name are its arguments, in order."""

    function: str
    inputs: Sequence[Any]
    outputs: Sequence[Output | None]
    options: Sequence[Any] = ()
    workspace: Callable[[], Extent] | None = None
    """Gives the bytes to plan, if there is a workspace. Too few only cost an allocation."""
    extras: Sequence[Any] = ()
    starts_as: Tensor | None = None
    """Not an argument: what the only output holds before the call, if the function reads it."""


def static(extent: Extent) -> int | None:
    value = getattr(extent, "value", extent)
    return value if isinstance(value, int) else None


def product(extents: Iterable[Extent]) -> Extent:
    result = 1
    for extent in extents:
        known = static(extent)
        result = result * (extent if known is None else known)
    return result


def smaller(a: Extent, b: Extent) -> Extent:
    if static(a) is not None and static(b) is not None:
        return min(int(a), int(b))
    return __import__("tvm").tirx.min(a, b)


def item_bytes(tensor: Tensor) -> int:
    return bytes_of(dtype_name(tensor.dtype))


def rows_along(tensor: Tensor, axis: int) -> Extent:
    shape = list(tensor.shape)
    return product(shape[:axis] + shape[axis + 1 :])


def staging_bytes(tensor: Tensor, axis: int, outputs: Iterable[Output | None]) -> Extent:
    """Kernels work on rows, so along any other axis the input and the outputs are copied."""
    if static(product(list(tensor.shape)[axis + 1 :])) == 1:
        return 0
    copies = [(tensor.shape, None), *filter(None, outputs)]
    return sum(
        product(shape) * (bytes_of(dtype) if dtype else item_bytes(tensor)) + ALIGNMENT
        for shape, dtype in copies
    )
