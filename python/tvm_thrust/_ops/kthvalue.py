"""One column of the ascending sort."""

from dataclasses import replace
from typing import Annotated

from .._native import threshold
from .core import checks
from .core.call import (
    ALIGNMENT,
    Call,
    Extent,
    Shape,
    Tensor,
    item_bytes,
    product,
    staging_bytes,
    static,
)
from .core.kinds import Counts, Data, IndexType, Integer, Offsets, integer_per
from .core.operator import Gather, operator
from .ranking import Ranking

_SORTED_LENGTH, _BLOCK_LENGTH = threshold("kth_sorted_length"), threshold("kth_block_max_length")


@operator("kthvalue")
class KthValue(Ranking):
    x: Data
    k: Annotated[Tensor | int, replace(integer_per("row_shape", 1, checks.count), none=None)] = 1
    axis: Integer = -1
    valid_count: Counts = None
    offsets: Offsets = None
    index_dtype: IndexType = "int64"

    results = 2

    def row_shape(self) -> Shape:
        return super().row_shape() if self.offsets is None else (self.segment_count(),)

    def _workspace(self) -> Extent:
        """Segments and short rows have their positions sorted. Long rows list a third at most."""
        x, axis = self.x, self.own_axis()
        length, staging = static(x.shape[axis]), staging_bytes(x, axis, ())
        if self.offsets is not None:
            return self.segment_bytes() + 4 * x.shape[0] + ALIGNMENT
        if length is not None and _SORTED_LENGTH < length <= _BLOCK_LENGTH:
            return staging
        per_key = 4 if length is None or length <= _SORTED_LENGTH else 2
        return product(x.shape) * (per_key + 2 * (item_bytes(x) == 8)) + 8 * ALIGNMENT + staging

    def call(self) -> Call:
        axis, shape = self.own_axis(), self.row_shape()
        most = static(self.x.shape[axis]) if self.offsets is None else None
        if isinstance(k := self.k, int) and (k < 1 or (most is not None and k > most)):
            raise ValueError(
                f"kthvalue: k is {k}, expected 1 {'or more' if most is None else f'to {most}'}"
            )
        outputs = [(shape, None), (shape, self.index_dtype)]
        is_whole = self.valid_count is None and self.offsets is None
        extras = () if is_whole else (self.valid_count, self.offsets)
        return Call("kthvalue", (self.x, k, axis), outputs, (), self._workspace, extras)

    def gradient(self) -> Gather:
        return Gather(self.own_axis(), may_pad=len(self.arrays()) > 1)
