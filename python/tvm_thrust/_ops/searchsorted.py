"""Where values would go in sorted rows."""

from collections.abc import Sequence

from typing_extensions import Self

from .._native import threshold
from .core.call import (
    ALIGNMENT,
    Call,
    Extent,
    Shape,
    Tensor,
    item_bytes,
    product,
    same_shape,
    static,
)
from .core.kinds import Data, Flag, IndexType
from .core.operator import Operator, Reshape, Run, operator

_ON_CHIP_LENGTH = threshold("search_on_chip_length")


@operator("searchsorted")
class SearchSorted(Operator):
    """Both arrays have one type, and the places are int32 or int64."""

    values: Data
    sorted: Data
    is_right: Flag = False
    index_dtype: IndexType = "int64"

    is_integral = True

    def _workspace(self) -> Extent:
        """The middle of each long row's search tree."""
        rows = self.sorted
        if (length := static(rows.shape[-1])) is not None and length <= _ON_CHIP_LENGTH:
            return 0
        return product(rows.shape) * (2 if item_bytes(rows) == 8 else 1) + ALIGNMENT

    def call(self) -> Call:
        rows, shape = tuple(self.sorted.shape), tuple(self.values.shape)
        if len(rows) not in (1, len(shape) or 1):
            raise ValueError(
                f"searchsorted: sorted has shape {rows}, expected one axis, or the leading axes of "
                f"values, which has shape {shape}"
            )
        inputs = self.sorted, self.values, self.is_right
        return Call("searchsorted", inputs, [(shape, self.index_dtype)], (), self._workspace)

    def over_batch(self, reshape: Reshape, run: Run[Self]) -> list[Tensor]:
        if len(self.sorted.shape) > 2:
            return run(self)
        size, *rest = self.values.shape
        (places,) = run(self.but(values=reshape(self.values, (size, product(rest)))))
        return [reshape(places, (size, *rest))]

    def row_axes(self, shape: Shape) -> Sequence[int]:
        if len(self.sorted.shape) > 1:
            return range(len(shape) - 1)
        return () if same_shape(shape, self.sorted.shape) else range(len(shape))
