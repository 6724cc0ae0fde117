"""Sort and top-k."""

from collections.abc import Sequence
from typing import Literal

from typing_extensions import Self

from .core import checks
from .core.call import (
    ALIGNMENT,
    Call,
    Extent,
    Output,
    Shape,
    Tensor,
    item_bytes,
    rows_along,
    smaller,
    staging_bytes,
    static,
)
from .core.kinds import Counts, Data, Flag, IndexType, Integer, Offsets, Size
from .core.operator import AlongAxis, Gather, Reshape, Run, operator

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


class Ranking(AlongAxis):
    """Works on the rows of `x`, or on its segments."""

    x: Tensor
    offsets: Tensor | None

    def segment_count(self) -> Extent:
        assert self.offsets is not None
        shapes = tuple(self.x.shape), tuple(self.offsets.shape)
        if tuple(map(len, shapes)) != (1, 1) or static(shapes[1][0]) == 0:
            raise ValueError(
                f"{self.label}: x and offsets have shapes {shapes[0]} and {shapes[1]}, expected "
                "one axis each, and one more offset than there are segments"
            )
        return shapes[1][0] - 1

    def segment_bytes(self) -> Extent:
        """Offsets are kept as int32, and the lists of segments take under two bytes for each key.

        The rest is for long segments: radix passes move keys and positions between two buffers.
        """
        length = self.x.shape[0]
        lists = 4 * self.segment_count() + 2 * length + 4096 + 20 * ALIGNMENT
        if (known := static(length)) is not None and known <= ON_CHIP_LENGTH:
            return lists
        return lists + length * (3 * item_bytes(self.x) + 8)

    def row_axes(self, shape: Shape) -> Sequence[int]:
        return super().row_axes(shape) if self.offsets is None else ()

    def over_batch(self, reshape: Reshape, run: Run[Self]) -> list[Tensor] | None:
        return super().over_batch(reshape, run) if self.offsets is None else None

    def gradient(self) -> Gather:
        return Gather(self.own_axis(), may_pad=False)


class _Sorting(Ranking):
    index_dtype: str

    def _call(
        self, k: Extent | None, is_ascend: bool, wanted: Wanted, extras: Sequence[object]
    ) -> Call:
        """`extras` are the packed function's arguments after the workspace."""
        x, shape = self.x, list(self.x.shape)
        axis = checks.axis(self.label, self.axis, len(shape))
        length, function = shape[axis], "sort_axis"
        if k is not None:
            shape[axis], function = k, "topk_axis"
        if self.offsets is not None:
            segments = self.segment_count()
            shape = shape if k is None else [segments, k]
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
            if self.offsets is not None:
                return self.segment_bytes()
            scratch = scratch_bytes(rows_along(x, axis), length, item_bytes(x), k)
            return scratch + staging_bytes(x, axis, outputs)

        return Call(function, (x, axis, is_ascend), outputs, (), workspace, extras)


@operator("sort")
class Sort(_Sorting):
    x: Data
    axis: Integer = -1
    descending: Flag = False
    valid_count: Counts = None
    index_dtype: IndexType = "int64"
    valid_start: Counts = None
    offsets: Offsets = None

    results = 2

    def call(self, wanted: Wanted = "both") -> Call:
        extras = self.valid_count, self.valid_start, self.offsets
        return self._call(None, not self.descending, wanted, extras)


@operator("argsort")
class Argsort(Sort):
    results = 1
    is_integral = True

    def call(self, wanted: Wanted = "indices") -> Call:
        return super().call(wanted)


@operator("topk")
class TopK(_Sorting):
    x: Data
    k: Size
    axis: Integer = -1
    largest: Flag = True
    valid_count: Counts = None
    index_dtype: IndexType = "int64"
    pad: Flag = True
    valid_start: Counts = None
    offsets: Offsets = None

    results = 2

    def _may_pad(self) -> bool:
        if self.valid_start is None and self.offsets is None:
            return self.pad and self.valid_count is not None
        if not self.pad:
            raise ValueError("topk: pad is False, expected True with valid_start or offsets")
        return True

    def call(self, wanted: Wanted = "both") -> Call:
        k, may_pad = self.k, self._may_pad()
        extras = self.valid_count, may_pad, self.valid_start, self.offsets
        call = self._call(k, not self.largest, wanted, extras)
        length = self.x.shape[self.axis]
        most = None if may_pad else length if type(length) is int else static(length)
        if isinstance(k, int) and (k < 0 or (most is not None and k > most)):
            raise ValueError(
                f"topk: k is {k}, expected 0 {'or more' if may_pad else f'to {length}'}"
            )
        return call

    def gradient(self) -> Gather:
        return Gather(self.own_axis(), self._may_pad())
