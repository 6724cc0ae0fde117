"""Sampling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from typing_extensions import Self

from .._native import threshold
from .core import checks
from .core.call import ALIGNMENT, Call, Extent, Output, Shape, Tensor, product, static
from .core.kinds import Flag, IndexType, Logits, Positions, integer_per, real_per
from .core.operator import Operator, Reshape, Run, operator

LOGIT_TYPES = ("float16", "bfloat16", "float32")
ONE_LAUNCH_LENGTH = threshold("sample_list_capacity")
"""CUDA needs no scratch for a row this long."""
_TILE, _TILE_BYTES, _ROW_BYTES, _STREAM_BYTES = (
    threshold(f"sample_{name}") for name in ("tile", "tile_bytes", "row_bytes", "stream_bytes")
)


@dataclass(eq=False)
class _Filtered(Operator):
    """What a row keeps. Each filter is a number, or a tensor with one for each row."""

    logits: Logits
    temperature: Annotated[Tensor | float, real_per("row_shape", 1.0)] = 1.0
    top_k: Annotated[Tensor | int, integer_per("row_shape", 0, checks.count)] = 0
    top_p: Annotated[Tensor | float, real_per("row_shape", 1.0)] = 1.0
    min_p: Annotated[Tensor | float, real_per("row_shape", 0.0)] = 0.0
    from_probs: Flag = False

    def row_shape(self) -> Shape:
        return tuple(self.logits.shape)[:-1]

    def _are_rows_independent(self) -> bool:
        return True

    def row_axes(self, shape: Shape) -> Sequence[int]:
        return range(min(len(shape), len(self.row_shape()))) if self._are_rows_independent() else ()

    def over_batch(self, reshape: Reshape, run: Run[Self]) -> list[Tensor] | None:
        if len(self.logits.shape) < 2 or not self._are_rows_independent():
            return None
        return run(self.with_aligned_options(reshape, batch_axes=1))

    def _workspace(self) -> Extent:
        """CUDA keeps a summary of each tile of a long row, and a verdict on the row."""
        length = self.logits.shape[-1] if self.logits.shape else 0
        if (known := static(length)) is not None and known <= ONE_LAUNCH_LENGTH:
            return 0
        per_row = (length // _TILE + 1) * _TILE_BYTES + _ROW_BYTES
        return product(self.row_shape()) * per_row + 3 * ALIGNMENT

    def _call(self, function: str, active_size: int, rest: Sequence[object], out: Output) -> Call:
        filters = self.temperature, self.top_k, self.top_p, self.min_p, self.from_probs
        return Call(
            function, (self.logits, *filters, active_size, *rest), [out], (), self._workspace
        )


@operator("probabilities")
class Probabilities(_Filtered):
    def call(self, active_size: int = -1) -> Call:
        """Columns from `active_size` on have no weight, unless it is negative."""
        return self._call("probabilities", active_size, (), (self.logits.shape, "float32"))


@operator("sample")
class Sample(_Filtered):
    uniform: Annotated[Tensor | float | None, real_per("sample_shape", None)] = None
    seed: Annotated[Tensor | int | None, integer_per("sample_shape", None, checks.bits)] = None
    offset: Annotated[Tensor | int, integer_per("sample_shape", 0, checks.bits)] = 0
    rows: Positions = None
    index_dtype: IndexType = "int64"

    is_integral = True

    def sample_shape(self) -> Shape:
        return self.row_shape() if self.rows is None else tuple(self.rows.shape)

    def _are_rows_independent(self) -> bool:
        """Samples that share one seed draw by their place in the call."""
        if self.rows is not None or self.seed is None:
            return self.rows is None
        return product(getattr(self.seed, "shape", ())) == product(self.row_shape()) != 1

    def _workspace(self) -> Extent:
        """Samples with rows and seeds of their own are compared, to find repeated draws."""
        if self.rows is None or not getattr(self.seed, "shape", ()):
            return super()._workspace()
        return super()._workspace() + product(self.rows.shape) * _STREAM_BYTES + 3 * ALIGNMENT

    def call(self) -> Call:
        if self.uniform is not None and self.seed is not None:
            raise ValueError("sample: uniform and seed are both given, expected one of them")
        draws = self.uniform, self.seed, self.offset, self.rows
        return self._call("sample", -1, draws, (self.sample_shape(), self.index_dtype))
