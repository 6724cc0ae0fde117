"""`nonzero` and `unique`. Their results are padded, so that the host need not read the count."""

from . import ranking
from .core.call import ALIGNMENT, Call, Extent, Output, Tensor, item_bytes, product


def compaction_bytes(length: Extent) -> Extent:
    """A bit for each element of whole tiles, and a count for each tile and for all."""
    return (length // 4096 + 1) * 516 + 4 * ALIGNMENT


def nonzero(data: Tensor, size: Extent | None, count_shape: tuple[int, ...] = ()) -> Call:
    slots = product(data.shape) if size is None else size
    outputs = [((slots, len(data.shape)), "int64"), (count_shape, "int64")]
    return Call("nonzero", (data,), outputs, (), lambda: compaction_bytes(product(data.shape)))


def unique(data: Tensor, count_shape: tuple[int, ...] = ()) -> Call:
    """The outputs are the values, their first indices, the inverse, the counts and the count."""
    length = product(data.shape)
    outputs: list[Output] = [
        ((length,), None),
        *((shape, "int64") for shape in ((length,), data.shape, (length,), count_shape)),
    ]

    def workspace() -> Extent:
        """A sorted element has a position, its run's number and start, and a delivery."""
        windows = 2048 * 4
        own = length * (item_bytes(data) + 20) + compaction_bytes(length) + windows + 8 * ALIGNMENT
        return own + ranking.scratch_bytes(1, length, item_bytes(data))

    return Call("unique", (data,), outputs, (), workspace)
