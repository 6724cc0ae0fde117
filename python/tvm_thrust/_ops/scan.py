"""Prefix sums."""

from .._native import threshold
from .core import checks
from .core.call import ALIGNMENT, Call, Extent, rows_along, staging_bytes, static
from .core.dtypes import FLOATS, NUMBERS, bytes_of, dtype_name
from .core.kinds import Data, Flag, Integer, OptionalType
from .core.operator import AlongAxis, RunningSum, operator

TILE = threshold("scan_shortest_tile")
"""CUDA's shortest tile. Each tile of a longer row has a node of up to 16 bytes in a tree."""


def can_sum_into(dtype: str, out_dtype: str) -> bool:
    """Whether the packed function takes these types, for a caller that has somewhere else to go."""
    if dtype not in NUMBERS or out_dtype not in NUMBERS or out_dtype == "bool":
        return False
    if dtype in FLOATS:
        return dtype == out_dtype or (out_dtype in FLOATS and bytes_of(out_dtype) > bytes_of(dtype))
    return out_dtype in FLOATS or bytes_of(out_dtype) >= bytes_of(dtype)


@operator("cumsum")
class Cumsum(AlongAxis):
    x: Data
    axis: Integer = -1
    exclusive: Flag = False
    dtype: OptionalType = None
    """None is the input's type, or int64 for bool. A caller that widens names the type."""

    def call(self) -> Call:
        x, axis = self.x, checks.axis("cumsum", self.axis, len(self.x.shape))
        outputs = [(x.shape, self.dtype or ("int64" if dtype_name(x.dtype) == "bool" else None))]

        def workspace() -> Extent:
            length, staging = x.shape[axis], staging_bytes(x, axis, outputs)
            if (known := static(length)) is not None and known <= TILE:
                return staging
            return staging + rows_along(x, axis) * (length // TILE + 1) * 17 + ALIGNMENT

        return Call("sum_scan_axis", (x, axis, self.exclusive), outputs, (), workspace)

    def gradient(self) -> RunningSum:
        return RunningSum(self.own_axis(), self.exclusive)
