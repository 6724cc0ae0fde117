"""Prefix sums."""

from .core import checks
from .core.call import ALIGNMENT, Call, Extent, Tensor, rows_along, staging_bytes, static
from .core.dtypes import FLOATS, NUMBERS, bytes_of, dtype_name

# CUDA's shortest tile. Each tile of a longer row has a node of up to 16 bytes in a tree.
_TILE = 2048


def can_sum_into(dtype: str, out_dtype: str) -> bool:
    """Whether the packed function takes these types, for a caller that has somewhere else to go."""
    if dtype not in NUMBERS or out_dtype not in NUMBERS or out_dtype == "bool":
        return False
    if dtype in FLOATS:
        return dtype == out_dtype or (out_dtype in FLOATS and bytes_of(out_dtype) > bytes_of(dtype))
    return out_dtype in FLOATS or bytes_of(out_dtype) >= bytes_of(dtype)


def cumsum(data: Tensor, axis: int, exclusive: bool, dtype: str | None) -> Call:
    """`dtype` defaults to the input's, or to int64 for bool."""
    axis = checks.axis("cumsum", axis, len(data.shape))
    if dtype is None and dtype_name(data.dtype) == "bool":
        dtype = "int64"
    outputs = [(data.shape, dtype)]

    def workspace() -> Extent:
        length, staging = data.shape[axis], staging_bytes(data, axis, outputs)
        if (known := static(length)) is not None and known <= _TILE:
            return staging
        return staging + rows_along(data, axis) * (length // _TILE + 1) * 17 + ALIGNMENT

    return Call("sum_scan_axis", (data, axis, exclusive), outputs, (), workspace)
