"""A detector's post-processing."""

from .core.call import ALIGNMENT, Call, Extent, Output, item_bytes, product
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
            """The scores are copied box by box. A limit on classes comes after an NMS with none."""
            slots, own = kept, pairs * item_bytes(scores)
            if self.max_per_class >= 0:
                slots, own = pairs, own + 4 * (kept + classes + 513)
            shared = suppression_bytes(images, pairs, slots, boxes, scores)
            return images * own + shared + 5 * ALIGNMENT

        thresholds = self.iou_threshold, self.score_threshold
        rules = self.max_per_class, self.class_agnostic, self.is_centred
        return Call("detect", (boxes, scores, *thresholds, *rules), outputs, (), workspace)
