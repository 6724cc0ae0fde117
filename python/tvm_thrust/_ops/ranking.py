"""Sort and top-k."""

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

# Every GPU sorts a row this long in shared memory.
_ON_CHIP_LENGTH = 2048
# Up to this k, top-k selects from a long row and does not sort it.
_SELECTED_K = 1024


def scratch_bytes(rows: Extent, length: Extent, key_bytes: int, k: Extent | None = None) -> Extent:
    """What `sort_rows` takes on CUDA.

    The partition keeps a copy of each key and a two-byte offset, and three more bytes cover its
    samples and tables. The radix tier needs more, and allocates the rest. Selection keeps the
    minima of groups, and for huge rows the elements of the k best groups.
    """
    if (known := static(length)) is not None and known <= _ON_CHIP_LENGTH:
        return 0
    per_row = length * (key_bytes + 5)
    if (known := static(k)) is not None and known <= _SELECTED_K:
        per_row = smaller(per_row, (length // 8 + 512 * known) * (2 if key_bytes == 8 else 1))
    return rows * per_row


def rank(
    name: str,
    data: Tensor,
    axis: int,
    descending: bool,
    k: Extent | None,
    wants_values: bool,
    index_dtype: str | None,
    valid_count: Tensor | None = None,
    pad: bool = False,
) -> Call:
    """Sort, or with `k` take the top k. Without an `index_dtype` there are no indices."""
    shape = list(data.shape)
    axis = checks.axis(name, axis, len(shape))
    length = shape[axis]
    if k is not None:
        most = length if type(length) is int else static(length)
        if isinstance(k, int) and (k < 0 or (most is not None and k > most)):
            raise ValueError(f"{name}: k is {k}, expected 0 to {length}")
        shape[axis] = k

    function = "sort_axis" if k is None else "topk_axis"
    outputs: list[Output | None] = [
        (shape, None) if wants_values else None,
        (shape, index_dtype) if index_dtype else None,
    ]
    if valid_count is None and None in outputs:
        function += "_values" if wants_values else "_indices"
        outputs.remove(None)

    def workspace() -> Extent:
        scratch = scratch_bytes(rows_along(data, axis), length, item_bytes(data), k)
        return scratch + staging_bytes(data, axis, outputs)

    extras = () if valid_count is None else (valid_count, True) if pad else (valid_count,)
    return Call(function, (data, axis, not descending), outputs, (), workspace, extras)


def sort_nms(data: Tensor, valid_count: Tensor, descending: bool, index_dtype: str) -> Call:
    """A sort along the last axis, under the name that TVM's own lowering gives it."""
    call = rank("sort_nms", data, -1, descending, None, True, index_dtype)
    return Call("sort_nms", (data, valid_count), call.outputs, (not descending,), call.workspace)
