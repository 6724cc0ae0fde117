"""Non-maximum suppression of boxes ``[B, N, 4]`` by scores ``[B, C, N]``."""

from typing import Any

from . import ranking
from .core.call import ALIGNMENT, Call, Extent, Output, Tensor, item_bytes, product, smaller, static
from .core.dtypes import dtype_name

# The thresholds of the CUDA tiers, from their tiers.h.
_MANY_ROWS, _FEW_KEPT, _MANY_KEPT, _TREE_LENGTH = 12, 128, 2048, 12288


def _is_at_most(extent: Extent, bound: int) -> bool:
    return (known := static(extent)) is not None and known <= bound


def suppression_bytes(
    rows: Extent, length: Extent, slots: Extent, box_bytes: int, score_bytes: int
) -> Extent:
    """A candidate has a score, position and rank. A box that is tested has a label and a state."""
    box, slots = 4 * max(box_bytes, 4), smaller(slots, length)
    total = rows * (length * (score_bytes + 9) + slots * 4 + 1024) + 24 * ALIGNMENT
    total += ranking.scratch_bytes(rows, length, score_bytes)
    if _is_at_most(slots, _MANY_KEPT if (static(rows) or 0) >= _MANY_ROWS else _FEW_KEPT):
        return total + rows * slots * (box + 8)
    total += rows * length * (box + 12)
    if _is_at_most(slots, _MANY_KEPT) or _is_at_most(length, _TREE_LENGTH):
        return total
    return total + rows * (length * (box + 14) + 2048) + ranking.scratch_bytes(rows, length, 8)


def _scratch_bytes(boxes: Tensor, scores: Tensor, slots: Extent) -> Extent:
    images, classes, length = scores.shape
    rows = product([images, classes])
    return suppression_bytes(rows, length, slots, item_bytes(boxes), item_bytes(scores))


def nms(
    boxes: Tensor,
    scores: Tensor,
    class_ids: Tensor | None,
    thresholds: tuple[Any, Any],
    slots: Extent,
    index_dtype: str,
) -> Call:
    """Indices padded to `slots`, and counts. The thresholds are of the IoU and of the score."""
    rows = tuple(scores.shape)[:2]
    return Call(
        "nms" if class_ids is None else "nms_by_class",
        (boxes, scores) if class_ids is None else (boxes, scores, class_ids),
        [((*rows, slots), index_dtype), (rows, index_dtype)],
        thresholds,
        lambda: _scratch_bytes(boxes, scores, slots),
    )


def torchvision_nms(boxes: Tensor, scores: Tensor, class_ids: Tensor | None, iou: float) -> Call:
    """Boxes ``[N, 4]`` by scores ``[N]``, by torchvision's rules: padded indices and a count."""
    if len(scores.shape) != 1:
        raise ValueError(f"nms: scores has shape {tuple(scores.shape)}, expected [N]")
    (length,) = scores.shape
    return Call(
        "nms_torchvision",
        (boxes, scores, class_ids, iou),
        [((length,), "int64"), ((1,), "int64")],
        (),
        lambda: suppression_bytes(1, length, length, item_bytes(boxes), item_bytes(scores)),
    )


def listed_nms(
    boxes: Tensor, scores: Tensor, options: tuple[Any, Any, Any], slots: Extent, per_image: bool
) -> Call:
    """The kept boxes as one padded list, or one per image with their scores; and the counts.

    The options are the most boxes that a class keeps, and the two thresholds.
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
