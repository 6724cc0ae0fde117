"""Sort and top-k."""

from collections.abc import Sequence
from typing import Literal

from .core import checks
from .core.call import (
    Call,
    Extent,
    Output,
    Tensor,
    item_bytes,
    rows_along,
    smaller,
    staging_bytes,
    static,
)
from .core.kinds import Counts, Data, Flag, IndexType, Integer, Size
from .core.operator import AlongAxis, Gather, operator

Wanted = Literal["both", "values", "indices"]

# These two follow from many thresholds. tests/kernels/test_workspace.py holds the kernels to them.
ON_CHIP_LENGTH = 2048
"""Every GPU sorts a row this long in shared memory."""
SELECTED_K = 1024
"""Up to this k, top-k selects from a long row and does not sort it."""


def scratch_bytes(rows: Extent, length: Extent, key_bytes: int, k: Extent | None = None) -> Extent:
    """What `sort_rows` takes on CUDA.

    The partition keeps a copy of each key and a two-byte offset, and three more bytes cover its
    samples and tables. The radix tier needs more, and allocates the rest. Selection keeps the
    minima of groups, and for huge rows the elements of the k best groups.
    """
    if (known := static(length)) is not None and known <= ON_CHIP_LENGTH:
        return 0
    per_row = length * (key_bytes + 5)
    if (known := static(k)) is not None and known <= SELECTED_K:
        per_row = smaller(per_row, (length // 8 + 512 * known) * (2 if key_bytes == 8 else 1))
    return rows * per_row


class _Ranking(AlongAxis):
    x: Tensor
    valid_count: Tensor | None
    index_dtype: str

    def gradient(self) -> Gather:
        return Gather(self.own_axis(), may_pad=False)

    def _call(
        self, k: Extent | None, is_ascend: bool, wanted: Wanted, extras: Sequence[object]
    ) -> Call:
        """`extras` are the packed function's arguments after the workspace."""
        x, shape = self.x, list(self.x.shape)
        axis = checks.axis(self.label, self.axis, len(shape))
        length, function = shape[axis], "sort_axis"
        if k is not None:
            shape[axis], function = k, "topk_axis"
        outputs: list[Output | None] = [(shape, None), (shape, self.index_dtype)]
        if not any(extra is not None and extra is not False for extra in extras):
            extras = ()
        if wanted != "both":
            # The functions with one output take nothing after the workspace.
            outputs[wanted == "values"] = None
            if not extras:
                function += f"_{wanted}"
                outputs.remove(None)

        def workspace() -> Extent:
            scratch = scratch_bytes(rows_along(x, axis), length, item_bytes(x), k)
            return scratch + staging_bytes(x, axis, outputs)

        return Call(function, (x, axis, is_ascend), outputs, (), workspace, extras)


@operator("sort")
class Sort(_Ranking):
    x: Data
    axis: Integer = -1
    descending: Flag = False
    valid_count: Counts = None
    index_dtype: IndexType = "int64"

    results = 2

    def call(self, wanted: Wanted = "both") -> Call:
        return self._call(None, not self.descending, wanted, (self.valid_count,))


@operator("argsort")
class Argsort(Sort):
    results = 1
    is_integral = True

    def call(self, wanted: Wanted = "indices") -> Call:
        return super().call(wanted)


@operator("topk")
class TopK(_Ranking):
    x: Data
    k: Size
    axis: Integer = -1
    largest: Flag = True
    valid_count: Counts = None
    index_dtype: IndexType = "int64"
    pad: Flag = True

    results = 2

    def _may_pad(self) -> bool:
        return self.pad and self.valid_count is not None

    def call(self, wanted: Wanted = "both") -> Call:
        k, may_pad = self.k, self._may_pad()
        call = self._call(k, not self.largest, wanted, (self.valid_count, may_pad))
        length = self.x.shape[self.axis]
        most = None if may_pad else length if type(length) is int else static(length)
        if isinstance(k, int) and (k < 0 or (most is not None and k > most)):
            raise ValueError(
                f"topk: k is {k}, expected 0 {'or more' if may_pad else f'to {length}'}"
            )
        return call

    def gradient(self) -> Gather:
        return Gather(self.own_axis(), self._may_pad())
