"""Non-maximum suppression by ONNX's rules, with its real length."""

from typing import Any

import numpy as np
from tvm import relax

from ..._ops import nms
from ..._ops.core.call import smaller, static
from ..._tvm.emitter import Emitter

MOST_PLANNED = 1 << 16
"""Memory planning allocates for the bound in ``min(bound, size)``, so none is greater than this."""


def kept_boxes(emit: Emitter, boxes: Any, scores: Any, limit: Any, iou: Any, floor: Any) -> Any:
    """Rows of image, class and box. Options are numbers or tensors; a `floor` of None keeps all."""
    dtype = emit.operand(scores).dtype
    if floor is None:
        # A score of minus infinity exceeds no threshold, so it is raised to the least number.
        least = -float(np.finfo("float64" if dtype == "float64" else "float32").max)
        wide = scores if dtype == "float64" else relax.op.astype(scores, "float32")
        lowest = relax.const(least, emit.operand(wide).dtype)
        scores, floor = relax.op.maximum(wide, lowest), -np.inf
    boxes, scores = emit.operand(boxes), emit.operand(scores)
    slots = scores.shape[2]
    if isinstance(limit, int):
        limit = min(max(limit, 0), 2**31 - 1)
        if static(slots) is not None or limit <= MOST_PLANNED:
            slots = smaller(slots, limit)
    padded, total = emit.run(nms.listed_nms(boxes, scores, (limit, iou, floor), slots, False))
    return emit.trim(padded, *emit.read(total))
