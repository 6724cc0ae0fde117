"""The types of the public functions' arguments and results."""

from collections.abc import Sequence
from typing import Any, Generic, Literal, SupportsFloat, SupportsIndex, TypeAlias

from numpy.typing import NDArray
from typing_extensions import NamedTuple, TypeVar

from .._ops.core.call import Tensor
from .._ops.core.dtypes import DType as DType

Array = TypeVar("Array", bound=Tensor, default=NDArray[Any])
"""An array of NumPy, TVM, PyTorch, CuPy or JAX. A function's results are of its input's class."""

Listed: TypeAlias = Sequence["float | NDArray[Any] | Listed | None"]
OnHost: TypeAlias = NDArray[Any] | Listed
"""These give NumPy arrays, of whatever element type the result has."""

Integers: TypeAlias = SupportsIndex | Tensor | Listed
Reals: TypeAlias = SupportsFloat | Tensor | Listed
BoxFormat: TypeAlias = Literal["corners", "center"]


class SortResult(NamedTuple, Generic[Array]):
    """Values in order, and where along the axis each came from."""

    values: Array
    indices: Array


class Logprobs(NamedTuple, Generic[Array]):
    """Each token's log-probability and rank, and the best of its row."""

    chosen: Array
    rank: Array
    values: Array
    indices: Array


class NonzeroResult(NamedTuple, Generic[Array]):
    """Coordinates in row-major order, padded with -1, and how many elements are not zero."""

    indices: Array
    count: Array  # type: ignore[assignment]


class UniqueResult(NamedTuple, Generic[Array]):
    """As NumPy's, padded to the size of the input. The first `count` values are real."""

    values: Array
    indices: Array
    inverse: Array
    counts: Array
    count: Array  # type: ignore[assignment]


class NMSResult(NamedTuple, Generic[Array]):
    """The kept boxes' indices, best first and padded with -1, and how many there are."""

    indices: Array
    count: Array  # type: ignore[assignment]


class Detections(NamedTuple, Generic[Array]):
    """Each image's first `count` are real, best first. Then come zeros, or -1 for the integers."""

    boxes: Array
    scores: Array
    classes: Array
    indices: Array
    count: Array  # type: ignore[assignment]
