"""Non-maximum suppression, and a detector's whole post-processing."""

from math import inf
from typing import SupportsFloat, SupportsIndex

from .._arrays import AnyArray, adopt, run, with_leading_axes, without_leading_axes
from .._ops.core import checks
from .._ops.detect import Detect
from .._ops.nms import NMS
from .types import Array, BoxFormat, Detections, DType, Integers, NMSResult, OnHost


def nms(
    boxes: Array | OnHost,
    scores: Array | OnHost,
    iou_threshold: SupportsFloat,
    score_threshold: SupportsFloat | None = -inf,
    max_output: SupportsIndex | None = None,
    *,
    class_ids: Integers | None = None,
    index_dtype: DType = "int64",
) -> NMSResult[Array]:
    """Run non-maximum suppression by ONNX's rules.

    Parameters
    ----------
    boxes
        Corners, as floats or integers: ``[B, N, 4]``, or ``[N, 4]`` for one image.
    scores
        Floats: ``[B, C, N]``, or for one image ``[C, N]`` or ``[N]``. Each class runs by itself.
    iou_threshold
        A box is suppressed if its IoU with a kept one is above this.
    score_threshold
        A box is a candidate if its score is above this.
    max_output
        The most that a class keeps. None and ``2**63 - 1`` mean N.
    class_ids
        Integers, ``[B, N]`` or ``[N]``. Only boxes with the same id suppress each other.
    index_dtype
        int32, int64, float32 or float64.

    Returns
    -------
    NMSResult
        For each row of `scores`, `max_output` `indices`, best first and then -1, and their `count`.

    Examples
    --------
    >>> tvm_thrust.nms([[0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 8, 8]], [0.8, 0.9, 0.7], 0.5)
    NMSResult(indices=array([ 1,  2, -1]), count=array(2))
    """
    corners, rows = adopt(boxes)[1], adopt(scores)[1]
    if (len(corners.shape), len(rows.shape)) not in ((3, 3), (2, 2), (2, 1)):
        raise ValueError(
            f"nms: boxes and scores have shapes {tuple(corners.shape)} and {tuple(rows.shape)}, "
            "expected [B, N, 4] and [B, C, N], or [N, 4] and either [C, N] or [N]"
        )
    missing = 3 - len(rows.shape)
    results = run(
        NMS,
        boxes=with_leading_axes(corners, min(missing, 1)),
        scores=with_leading_axes(rows, missing),
        class_ids=class_ids if class_ids is None else with_leading_axes(class_ids, min(missing, 1)),
        iou_threshold=iou_threshold,
        score_threshold=score_threshold,
        max_output=max_output,
        index_dtype=index_dtype,
    )
    return NMSResult(*without_leading_axes(results, missing))


def detect(
    boxes: Array | OnHost,
    scores: Array | OnHost,
    iou_threshold: SupportsFloat,
    score_threshold: SupportsFloat | None = -inf,
    max_output: SupportsIndex | None = 100,
    *,
    max_per_class: SupportsIndex | None = None,
    class_agnostic: bool = False,
    best_class: bool = False,
    box_format: BoxFormat = "corners",
    index_dtype: DType = "int64",
) -> Detections[Array]:
    """Run `nms` on each class, and return each image's best of what is kept.

    Ties go to the lower box, and then to the lower class. For one image, leave out the axis B.

    Parameters
    ----------
    boxes
        Floats or integers: ``[B, N, 4]``, or ``[B, N, C, 4]`` for a box for each class.
    scores
        Floats, ``[B, C, N]``. By default a transposed view of ``[B, N, C]`` is fastest, since any
        other layout is copied into that.
    iou_threshold, score_threshold, index_dtype
        As for `nms`.
    max_output
        The most that an image keeps. None means all pairs of box and class.
    max_per_class
        The most that a class keeps.
    class_agnostic
        Whether classes suppress each other.
    best_class
        Whether only each box's best class competes, the lower one on a tie, as in Ultralytics. A
        box with a NaN score is then dropped.
    box_format
        ``"corners"``, or ``"center"`` for a centre and a size. Boxes come back as they were given.

    Returns
    -------
    Detections
        `boxes`, `scores`, `classes` and `indices`, best first, with `max_output` for each image.
        Past an image's `count`, boxes and scores are zero, and classes and indices are -1.

    Examples
    --------
    >>> boxes = [[0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 8, 8]]
    >>> found = tvm_thrust.detect(boxes, [[0.8, 0.9, 0.1], [0.6, 0.2, 0.7]], 0.5, 0.25, 4)
    >>> found.indices, found.classes
    (array([ 1,  2,  0, -1]), array([ 0,  1,  1, -1]))
    """
    if not isinstance(box_format, str) or box_format not in ("corners", "center"):
        raise ValueError(f"detect: box_format is {box_format!r}, expected 'corners' or 'center'")
    per_class = checks.limit("detect", "max_per_class", max_per_class)
    rows: AnyArray = adopt(scores)[1]
    missing = int(len(rows.shape) == 2)
    results = run(
        Detect,
        boxes=with_leading_axes(boxes, missing),
        scores=with_leading_axes(rows, missing),
        iou_threshold=iou_threshold,
        score_threshold=score_threshold,
        max_per_class=-1 if per_class is None else per_class,
        class_agnostic=class_agnostic,
        best_class=best_class,
        is_centred=box_format == "center",
        max_output=max_output,
        index_dtype=index_dtype,
    )
    return Detections(*without_leading_axes(results, missing))
