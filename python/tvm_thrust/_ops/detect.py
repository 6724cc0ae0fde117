"""A detector's post-processing."""

from typing import Any, NamedTuple

from . import nms
from .core import checks
from .core.call import ALIGNMENT, Call, Extent, Output, Tensor, item_bytes, product
from .core.dtypes import dtype_name


class Rules(NamedTuple):
    """Which boxes an image keeps. The thresholds are numbers, or tensors of one element."""

    iou_threshold: Any
    score_threshold: Any
    max_per_class: int
    """Negative for no limit."""
    class_agnostic: bool
    is_centred: bool


def read_rules(thresholds: tuple[Any, Any], per_class: Any, agnostic: Any, layout: Any) -> Rules:
    if not isinstance(layout, str) or layout not in ("corners", "center"):
        raise ValueError(f"detect: box_format is {layout!r}, expected 'corners' or 'center'")
    per_class = checks.limit("detect", "max_per_class", per_class)
    agnostic = checks.flag("detect", "class_agnostic", agnostic)
    return Rules(*thresholds, -1 if per_class is None else per_class, agnostic, layout == "center")


def detect(
    boxes: Tensor, scores: Tensor, rules: Rules, max_output: Extent | None, index_dtype: str
) -> Call:
    """The outputs are boxes, scores, classes, indices and counts."""
    if len(scores.shape) != 3 or len(boxes.shape) not in (3, 4):
        raise ValueError(
            f"detect: boxes and scores have shapes {tuple(boxes.shape)} and {tuple(scores.shape)}, "
            "expected [B, N, 4] or [B, N, C, 4], and [B, C, N]"
        )
    images, classes, length = scores.shape
    pairs = product([classes, length])
    listed = (images, pairs if max_output is None else max_output)
    outputs: list[Output] = [
        ((*listed, 4), None),
        (listed, dtype_name(scores.dtype)),
        (listed, index_dtype),
        (listed, index_dtype),
        ((images,), index_dtype),
    ]

    def workspace() -> Extent:
        """The scores are copied box by box. A limit on classes comes after an NMS with none."""
        slots, own = listed[1], pairs * item_bytes(scores)
        if rules.max_per_class >= 0:
            slots, own = pairs, own + 4 * (listed[1] + classes + 513)
        shared = nms.suppression_bytes(images, pairs, slots, item_bytes(boxes), item_bytes(scores))
        return images * own + shared + 5 * ALIGNMENT

    return Call("detect", (boxes, scores, *rules), outputs, (), workspace)
