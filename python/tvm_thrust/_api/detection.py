"""The array API of detection."""

from math import inf
from typing import Any, NamedTuple

from .._arrays import Array, adopt_all, adopt_integers
from .._ops import operators
from .._ops.core import checks
from .._ops.detect import read_rules


class NMSResult(NamedTuple):
    """The kept boxes' indices, best first and padded with -1, and how many there are."""

    indices: Array
    count: Array


class Detections(NamedTuple):
    """Each image's first `count` are real, best first. Then come zeros, or -1 for the integers."""

    boxes: Array
    scores: Array
    classes: Array
    indices: Array
    count: Array


def nms(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    score_threshold: float = -inf,
    max_output: int | None = None,
    *,
    class_ids: Array | None = None,
    index_dtype: Any = "int64",
) -> NMSResult:
    """Run non-maximum suppression by ONNX's rules.

    With `boxes` of ``[B, N, 4]`` and `scores` of ``[B, C, N]``, `indices` is ``[B, C, max_output]``
    and `count` is ``[B, C]``. With ``[N, 4]`` and ``[N]``, they are ``[max_output]`` and a scalar.
    `max_output` of None or ``2**63 - 1`` means N. Given `class_ids` (``[B, N]`` or ``[N]``), only
    boxes with the same id suppress each other.
    """
    adapter, arrays = adopt_all("nms", boxes, scores)
    if class_ids is not None:
        arrays.append(adopt_integers("nms", adapter, class_ids, arrays[0]))
    arrays = [adapter.contiguous(array) for array in arrays]
    shapes = [tuple(array.shape) for array in arrays]
    is_plain = len(shapes[0]) == 2 and len(shapes[1]) == 1
    if is_plain:
        padded = [(1, *shapes[0]), (1, 1, *shapes[1]), (1, *shapes[-1])]
        arrays = [adapter.reshape(a, shape) for a, shape in zip(arrays, padded, strict=False)]
    elif len(shapes[0]) != 3 or len(shapes[1]) != 3:
        raise ValueError(
            f"nms: boxes and scores have shapes {shapes[0]} and {shapes[1]}, "
            "expected [B, N, 4] and [B, C, N], or [N, 4] and [N]"
        )
    limit = checks.limit("nms", "max_output", max_output)
    iou = checks.number("nms", "iou_threshold", iou_threshold)
    score = checks.number("nms", "score_threshold", score_threshold)

    index_dtype = checks.index_dtype("nms", index_dtype)
    boxes, scores, ids = (*arrays, None)[:3]
    indices, count = adapter.apply(
        operators.NMS, boxes, scores, ids, iou, score, limit, index_dtype
    )
    if is_plain:
        return NMSResult(adapter.reshape(indices, indices.shape[2:]), adapter.reshape(count, ()))
    return NMSResult(indices, count)


def detect(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    score_threshold: float = -inf,
    max_output: int | None = 100,
    *,
    max_per_class: int | None = None,
    class_agnostic: bool = False,
    box_format: str = "corners",
    index_dtype: Any = "int64",
) -> Detections:
    """Run `nms` on each class, and return each image's best `max_output` of what is kept.

    `boxes` is ``[B, N, 4]``, or ``[B, N, C, 4]`` for a box per class, and `scores` is
    ``[B, C, N]``. Ties go to the lower box, and then to the lower class. With `class_agnostic`,
    classes suppress each other. A `box_format` of "center" means a centre and a size.
    """
    adapter, (boxes, scores) = adopt_all("detect", boxes, scores)
    thresholds = (
        checks.number("detect", "iou_threshold", iou_threshold),
        checks.number("detect", "score_threshold", score_threshold),
    )
    rules = read_rules(thresholds, max_per_class, class_agnostic, box_format)
    limit = checks.limit("detect", "max_output", max_output)
    index_dtype = checks.index_dtype("detect", index_dtype)
    return Detections(*adapter.apply(operators.DETECT, boxes, scores, *rules, limit, index_dtype))
