"""One call of a packed function, and arithmetic on extents that may be symbolic."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from .dtypes import DType, bytes_of, dtype_name

Extent: TypeAlias = int
"""A symbolic size of TVM's or PyTorch's may stand in for the integer."""

Shape: TypeAlias = Sequence[Extent]


class Tensor(Protocol):
    """An array of any library, or a compiler's stand-in for one."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> DType: ...


Output: TypeAlias = tuple[Shape, str | None]
"""A shape and a type. No type means that of the first tensor among the inputs."""

ALIGNMENT = 128
"""Each piece of a workspace may skip this many bytes."""


@dataclass(slots=True)
class Call:
    """One call of a packed function. The fields after its name are its arguments, in order."""

    function: str
    inputs: Sequence[object]
    outputs: Sequence[Output | None]
    options: Sequence[object] = ()
    workspace: Callable[[], Extent] | None = None
    """Gives the bytes to plan, if there is a workspace. Too few only cost an allocation."""
    extras: Sequence[object] = ()
    starts_as: Tensor | None = None
    """Not an argument: what the only output holds before the call, if the function reads it."""

    def arguments(self, outputs: Sequence[object], workspace: object = None) -> list[object]:
        has_more = self.extras or workspace is not None
        return [
            *self.inputs,
            *outputs,
            *self.options,
            *([workspace, *self.extras] if has_more else ()),
        ]


def static(extent: object) -> int | None:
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
    least: Extent = __import__("tvm").tirx.min(a, b)
    return least


def _are_same(a: Extent, b: Extent) -> bool:
    """Two of TVM's symbolic extents are known to be equal only if they are one expression."""
    if static(a) is not None and static(b) is not None:
        return int(a) == int(b)
    if hasattr(a, "same_as") or hasattr(b, "same_as"):
        return hasattr(a, "same_as") and bool(a.same_as(b))
    return bool(a == b)


def same_shape(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(_are_same, a, b))


def aligned(shape: Shape, rows: Shape) -> Shape | None:
    """The shape, with the rank of `rows`, in which an option of this `shape` broadcasts to them.

    An option with one value for each row may also be flat, or have more axes of extent 1.
    """
    padded = (*[1] * (len(rows) - len(shape)), *shape)
    if len(padded) == len(rows) and all(
        _are_same(own, 1) or _are_same(own, row) for own, row in zip(padded, rows, strict=True)
    ):
        return padded
    own, wanted = ([n for n in each if not _are_same(n, 1)] for each in (shape, rows))
    if not own:
        return [1] * len(rows)
    return rows if same_shape(own, wanted) or same_shape(own, [product(rows)]) else None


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
