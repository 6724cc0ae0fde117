"""Sampling and log-probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typing_extensions import Self

from .._native import threshold
from .core import checks
from .core.call import ALIGNMENT, Call, Extent, Output, Shape, Tensor, product, smaller, static
from .core.kinds import (
    Bitmask,
    Flag,
    IndexType,
    Logits,
    Positions,
    Size,
    Tokens,
    integer_per,
    real_per,
)
from .core.operator import Operator, Reshape, Run, operator
from .ranking import scratch_bytes

LOGIT_TYPES = ("float16", "bfloat16", "float32")
ONE_LAUNCH_LENGTH = threshold("sample_list_capacity")
"""CUDA needs no scratch for a row this long."""


@dataclass(eq=False)
class _Filtered(Operator):
    """What a row keeps. Each filter is a number, or a tensor with one for each row."""

    logits: Logits
    temperature: Annotated[Tensor | float, real_per("row_shape", 1.0)] = 1.0
    top_k: Annotated[Tensor | int, integer_per("row_shape", 0, checks.count)] = 0
    top_p: Annotated[Tensor | float, real_per("row_shape", 1.0)] = 1.0
    min_p: Annotated[Tensor | float, real_per("row_shape", 0.0)] = 0.0

    if TYPE_CHECKING:  # Each subclass declares it, in the place that saved programs expect.
        bitmask: Bitmask = None

    def row_shape(self) -> Shape:
        return tuple(self.logits.shape)[:-1]

    def _are_rows_independent(self) -> bool:
        """A bitmask that is flat over the rows cannot be split along with them."""
        return self.bitmask is None or len(self.bitmask.shape) == len(self.logits.shape)

    def row_axes(self, shape: Shape) -> Sequence[int]:
        return range(min(len(shape), len(self.row_shape()))) if self._are_rows_independent() else ()

    def over_batch(self, reshape: Reshape, run: Run[Self]) -> list[Tensor] | None:
        if len(self.logits.shape) < 2 or not self._are_rows_independent():
            return None
        return run(self.with_aligned_options(reshape, batch_axes=1))

    def _length(self) -> Extent:
        return self.logits.shape[-1] if self.logits.shape else 0

    def _summary_bytes(self) -> Extent:
        """CUDA keeps a summary of each tile of a row, and a verdict on the row. If a filter can
        leave a row broad, it also keeps a survey of each tile, and a list of values."""
        tiles = self._length() // threshold("sample_tile") + 1
        per_row = tiles * threshold("sample_tile_bytes") + threshold("sample_row_bytes")
        filters = (self.top_k, 0), (self.top_p, 1), (self.min_p, 0)
        if not all(isinstance(given, int | float) and given == off for given, off in filters):
            listed = tiles * threshold("sample_listed_per_tile")
            per_row += 4 * smaller(listed, threshold("sample_most_listed"))
            per_row += tiles * threshold("sample_deferred_tile_bytes")
            per_row += threshold("sample_deferred_row_bytes")
        return product(self.row_shape()) * per_row + 5 * ALIGNMENT

    def _workspace(self) -> Extent:
        is_short = (known := static(self._length())) is not None and known <= ONE_LAUNCH_LENGTH
        return 0 if is_short else self._summary_bytes()

    def _filters(self) -> tuple[object, ...]:
        mask, length = self.bitmask, static(self._length())
        if mask is not None and length is not None:
            words = (length + 31) // 32
            if not mask.shape or static(mask.shape[-1]) not in (None, words):
                raise ValueError(
                    f"{self.label}: bitmask has shape {tuple(mask.shape)}, expected "
                    f"{(*self.row_shape(), words)}, with a bit for each of {length} logits"
                )
        return self.temperature, self.top_k, self.top_p, self.min_p

    def _call(self, function: str, rest: Sequence[object], out: Output) -> Call:
        inputs = self.logits, *self._filters(), *rest
        extras = () if self.bitmask is None else (self.bitmask,)
        return Call(function, inputs, [out], (), self._workspace, extras)


@operator("probabilities")
class Probabilities(_Filtered):
    from_probs: Flag = False
    bitmask: Bitmask = None

    def call(self, active_size: int = -1) -> Call:
        """Columns from `active_size` on have no weight, unless it is negative."""
        return self._call(
            "probabilities", (self.from_probs, active_size), (self.logits.shape, "float32")
        )


@dataclass(eq=False)
class _ByRows(_Filtered):
    """Has a result for each entry of `rows`, or without those for each row."""

    if TYPE_CHECKING:  # Declared by each subclass, as `bitmask` is.
        rows: Positions = None

    def sample_shape(self) -> Shape:
        return self.row_shape() if self.rows is None else tuple(self.rows.shape)

    def _are_rows_independent(self) -> bool:
        return self.rows is None and super()._are_rows_independent()


@operator("sample")
class Sample(_ByRows):
    from_probs: Flag = False
    uniform: Annotated[Tensor | float | None, real_per("sample_shape", None)] = None
    seed: Annotated[Tensor | int | None, integer_per("sample_shape", None, checks.bits)] = None
    offset: Annotated[Tensor | int, integer_per("sample_shape", 0, checks.bits)] = 0
    rows: Positions = None
    index_dtype: IndexType = "int64"
    bitmask: Bitmask = None

    is_integral = True

    def _are_rows_independent(self) -> bool:
        """Samples that share one seed draw by their place in the call."""
        if not super()._are_rows_independent():
            return False
        if self.seed is None:
            return True
        return product(getattr(self.seed, "shape", ())) == product(self.row_shape()) != 1

    def _workspace(self) -> Extent:
        """Samples with rows and seeds of their own are compared, to find repeated draws."""
        if self.rows is None or not getattr(self.seed, "shape", ()):
            return super()._workspace()
        streams = product(self.rows.shape) * threshold("sample_stream_bytes")
        return super()._workspace() + streams + 3 * ALIGNMENT

    def call(self) -> Call:
        if self.uniform is not None and self.seed is not None:
            raise ValueError("sample: uniform and seed are both given, expected one of them")
        rest = self.from_probs, -1, self.uniform, self.seed, self.offset, self.rows
        return self._call("sample", rest, (self.sample_shape(), self.index_dtype))


@operator("logprobs")
class Logprobs(_ByRows):
    tokens: Tokens = None
    n: Size = 0
    bitmask: Bitmask = None
    rows: Positions = None
    index_dtype: IndexType = "int64"

    results = 4

    def _workspace(self) -> Extent:
        """Where the best are not compared in a block, they are listed and sorted as 64 bits."""
        count = product(self.sample_shape())
        lists = 16 * count * self.n + 2 * ALIGNMENT
        return self._summary_bytes() + lists + scratch_bytes(count, self.n, 8)

    def call(self) -> Call:
        n, length = self.n, self._length()
        if isinstance(n, int) and (n < 0 or (type(most := static(length)) is int and n > most)):
            raise ValueError(f"logprobs: n is {n}, expected 0 to {length}")
        inputs = self.logits, self.tokens, *self._filters(), self.bitmask, self.rows
        shapes = self.sample_shape(), (*self.sample_shape(), n)
        outputs = [(shape, dtype) for shape in shapes for dtype in ("float32", self.index_dtype)]
        return Call("logprobs", inputs, outputs, (), self._workspace)
