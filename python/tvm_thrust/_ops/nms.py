"""Non-maximum suppression of boxes ``[B, N, 4]`` by scores ``[B, C, N]``."""

from collections.abc import Sequence

from typing_extensions import Self

from .._native import threshold
from . import ranking
from .core.call import (
    ALIGNMENT,
    Call,
    Extent,
    Output,
    Shape,
    Tensor,
    item_bytes,
    product,
    smaller,
    static,
)
from .core.dtypes import dtype_name
from .core.kinds import Boxes, Dense, Floor, Ids, IndexType, Limit, Real
from .core.operator import Operator, Reshape, Run, operator

MANY_ROWS, FEW_KEPT, MANY_KEPT, TREE_LENGTH = (
    threshold(f"nms_{name}")
    for name in ("block_min_rows", "block_few_kept", "block_max_kept", "tree_min_length")
)


def _is_at_most(extent: Extent, bound: int) -> bool:
    return (known := static(extent)) is not None and known <= bound


def suppression_bytes(
    rows: Extent, length: Extent, slots: Extent, boxes: Tensor, scores: Tensor
) -> Extent:
    """A candidate has a score, position and rank. A box that is tested has a label and a state."""
    box, score, slots = 4 * max(item_bytes(boxes), 4), item_bytes(scores), smaller(slots, length)
    total = rows * (length * (score + 9) + slots * 4 + 1024) + 24 * ALIGNMENT
    total += ranking.scratch_bytes(rows, length, score)
    if _is_at_most(slots, MANY_KEPT if (static(rows) or 0) >= MANY_ROWS else FEW_KEPT):
        return total + rows * slots * (box + 8)
    total += rows * length * (box + 12)
    if _is_at_most(slots, MANY_KEPT) or _is_at_most(length, TREE_LENGTH):
        return total
    return total + rows * (length * (box + 14) + 2048) + ranking.scratch_bytes(rows, length, 8)


def _scratch_bytes(boxes: Tensor, scores: Tensor, slots: Extent) -> Extent:
    *rows, length = scores.shape
    return suppression_bytes(product(rows), length, slots, boxes, scores)


class ByImage(Operator):
    """Each argument and result has the images as its first axis."""

    def row_axes(self, shape: Shape) -> Sequence[int]:
        return (0,)

    def over_batch(self, reshape: Reshape, run: Run[Self]) -> list[Tensor]:
        size, images = self.arrays()[0].shape[:2]
        joined = self.map_arrays(lambda x: reshape(x, (size * x.shape[1], *x.shape[2:])))
        return [reshape(y, (size, images, *y.shape[1:])) for y in run(joined)]


@operator("nms")
class NMS(ByImage):
    """The results are indices, padded to `max_output`, and counts."""

    boxes: Boxes
    scores: Dense
    class_ids: Ids
    iou_threshold: Real
    score_threshold: Floor
    max_output: Limit = None
    index_dtype: IndexType = "int64"

    results = 2
    is_integral = True

    def call(self) -> Call:
        *rows, length = self.scores.shape
        slots = length if self.max_output is None else self.max_output
        ids = () if self.class_ids is None else (self.class_ids,)
        return Call(
            "nms_by_class" if ids else "nms",
            (self.boxes, self.scores, *ids),
            [((*rows, slots), self.index_dtype), (rows, self.index_dtype)],
            (self.iou_threshold, self.score_threshold),
            lambda: _scratch_bytes(self.boxes, self.scores, slots),
        )


@operator("torchvision_nms")
class TorchvisionNMS(Operator):
    """Boxes ``[N, 4]`` by scores ``[N]``, by torchvision's rules."""

    boxes: Boxes
    scores: Dense
    class_ids: Ids
    iou_threshold: Real

    is_integral = True
    is_trimmed = True

    def call(self) -> Call:
        if len(shape := tuple(self.scores.shape)) != 1:
            raise ValueError(f"nms: scores has shape {shape}, expected [N]")
        return Call(
            "nms_torchvision",
            (self.boxes, self.scores, self.class_ids, self.iou_threshold),
            [(shape, "int64"), ((1,), "int64")],
            (),
            lambda: _scratch_bytes(self.boxes, self.scores, shape[0]),
        )


def listed_nms(
    boxes: Tensor, scores: Tensor, options: Sequence[object], slots: Extent, per_image: bool
) -> Call:
    """The kept boxes as one padded list, or one per image with their scores; and the counts.

    The options are the most boxes that a class keeps, and the two thresholds. Only Relax has this.
    """
    images, classes, _ = scores.shape
    listed = (images, classes * slots)
    outputs: list[Output] = (
        [((*listed, 2), "int64"), (listed, dtype_name(scores.dtype)), ((images,), "int64")]
        if per_image
        else [((images * classes * slots, 3), "int64"), ((1,), "int64")]
    )
    return Call(
        "nms_tensorflow" if per_image else "nms_onnx",
        (boxes, scores, *options),
        outputs,
        (),
        lambda: _scratch_bytes(boxes, scores, slots),
    )
