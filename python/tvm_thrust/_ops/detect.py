"""A detector's post-processing."""

from .core.call import ALIGNMENT, Call, Extent, Output, item_bytes, product, smaller, static
from .core.dtypes import dtype_name
from .core.kinds import Flag, Floor, IndexType, Integer, Limit, Real, Scores, StridedBoxes
from .core.operator import operator
from .nms import ByImage, suppression_bytes


@operator("detect")
class Detect(ByImage):
    """The results are boxes, scores, classes, indices and counts."""

    boxes: StridedBoxes
    scores: Scores
    iou_threshold: Real
    score_threshold: Floor
    max_per_class: Integer = -1
    """Negative for no limit."""
    class_agnostic: Flag = False
    is_centred: Flag = False
    max_output: Limit = None
    index_dtype: IndexType = "int64"
    best_class: Flag = False

    results = 5

    def call(self) -> Call:
        boxes, scores = self.boxes, self.scores
        if len(scores.shape) != 3 or len(boxes.shape) not in (3, 4):
            raise ValueError(
                f"detect: boxes and scores have shapes {tuple(boxes.shape)} and "
                f"{tuple(scores.shape)}, expected [B, N, 4] or [B, N, C, 4], and [B, C, N]"
            )
        images, classes, length = scores.shape
        pairs = product([classes, length])
        kept = pairs if self.max_output is None else self.max_output
        outputs: list[Output] = [
            ((images, kept, 4), None),
            ((images, kept), dtype_name(scores.dtype)),
            ((images, kept), self.index_dtype),
            ((images, kept), self.index_dtype),
            ((images,), self.index_dtype),
        ]

        def workspace() -> Extent:
            """The boxes may be copied. So may the scores, or else each box's best is kept."""
            limit, own = self.max_per_class, product(boxes.shape[1:]) * item_bytes(boxes)
            own += (
                length * (item_bytes(scores) + 10)
                if self.best_class
                else pairs * item_bytes(scores)
            )
            rows, size, slots = images, length if self.best_class else pairs, kept
            if limit >= 0 and ((most := static(kept)) is None or limit < most):
                own, slots = own + 4 * (kept + classes + 513), size
                if not (self.best_class or self.class_agnostic):
                    rows, size, slots = images * classes, length, smaller(length, limit)
                    own += classes * slots * 38  # What they keep is listed, and sorted twice.
            return (
                images * own + suppression_bytes(rows, size, slots, boxes, scores) + 10 * ALIGNMENT
            )

        thresholds = self.iou_threshold, self.score_threshold
        inputs = (
            boxes,
            scores,
            *thresholds,
            self.max_per_class,
            self.class_agnostic,
            self.is_centred,
        )
        return Call("detect", inputs, outputs, (), workspace, (True,) * self.best_class)
