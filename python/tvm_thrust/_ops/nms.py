"""Non-maximum suppression of boxes ``[B, N, 4]`` by scores ``[B, C, N]``."""

from typing import Any

from .._dtypes import dtype_name
from . import ranking
from .call import ALIGNMENT, Call, Extent, Output, Tensor, item_bytes, smaller


def _scratch_bytes(boxes: Tensor, scores: Tensor, slots: Extent) -> Extent:
    """A candidate has a score, position and rank. A kept box has corners, a label and an index."""
    images, classes, length = scores.shape
    candidate, kept = item_bytes(scores) + 9, 4 * max(item_bytes(boxes), 4) + 12
    per_row = length * candidate + smaller(slots, length) * kept + 32
    sort = ranking.scratch_bytes(images * classes, length, item_bytes(scores))
    return images * classes * per_row + sort + 16 * ALIGNMENT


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
