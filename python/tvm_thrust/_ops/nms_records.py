"""Filtering and NMS of a table ``[B, N, fields]``, with each box's class, score and corners."""

from collections.abc import Sequence
from typing import NamedTuple

from . import ranking
from .compaction import compaction_bytes
from .core.call import ALIGNMENT, Call, Extent, Output, Tensor, item_bytes


class Suppression(NamedTuple):
    """The options of `table_nms`, in the packed function's order."""

    top_k: int
    max_output: int
    iou_threshold: float
    score_threshold: float
    soft_nms_sigma: float
    compact: bool
    coord_start: int
    score_index: int
    id_index: int


def _outputs(table: Tensor, count_shape: Sequence[Extent]) -> list[Output]:
    return [(table.shape, None), (table.shape[:2], "int32"), (count_shape, "int32")]


def valid_boxes(table: Tensor, score_threshold: float, score_index: int, id_index: int) -> Call:
    """The table with its valid boxes first, where each came from, and how many there are."""
    images, length, _ = table.shape
    return Call(
        "valid_records",
        (table, score_threshold, score_index, id_index),
        _outputs(table, [images]),
        (),
        lambda: images * compaction_bytes(length),
    )


def table_nms(table: Tensor, valid_count: Tensor, indices: Tensor, options: Suppression) -> Call:
    """The table of the boxes that are kept, their `indices`, and how many there are."""
    images, length, _ = table.shape

    def workspace() -> Extent:
        # The scores, the sorted scores, and their positions.
        score = max(item_bytes(table), 4)
        own = images * length * (2 * score + 4) + 3 * ALIGNMENT
        return own + ranking.scratch_bytes(images, length, score)

    inputs = (table, valid_count, indices, *options)
    return Call("nms_records", inputs, _outputs(table, [images, 1]), (), workspace)
