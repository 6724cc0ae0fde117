"""Rules for the detection operators. Each returns None for a call that it cannot take."""

import numpy as np
import numpy.typing as npt
from tvm import relax

from .._ops import nms, nms_records
from .._ops.core.call import static
from .._ops.core.dtypes import FLOATS
from .emitter import Emitter, dtype_of
from .rules import Rule


def constant_of(value: relax.Expr) -> npt.NDArray[np.generic] | None:
    """The NumPy array in a constant tensor, or None."""
    field = {"GenericConst": "value", "Constant": "data"}.get(type(value).__name__)  # 0.27, 0.26
    return getattr(value, field).numpy() if field else None


def _all_class_nms(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    boxes, scores, limit, iou_threshold, score_threshold = call.args
    if dtype_of(boxes) not in FLOATS or dtype_of(scores) not in FLOATS or scores.ty.ndim != 3:
        return None
    boxes, scores = emit.operand(boxes), emit.operand(scores)
    options, slots = (limit, iou_threshold, score_threshold), scores.shape[2]
    if str(call.attrs.output_format) == "tensorflow":
        return relax.Tuple(emit.run(nms.listed_nms(boxes, scores, options, slots, per_image=True)))

    if (known := constant_of(limit)) is not None and static(slots) is not None:
        slots = max(0, min(int(known.item()), int(slots)))
    padded, total = emit.run(nms.listed_nms(boxes, scores, options, slots, per_image=False))

    # The operator's type is padded but its result is not, so the host has to read the count.
    return relax.Tuple([emit.trim(padded, *emit.read(total)), total])


def _valid_counts(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    if dtype_of(call.args[0]) not in FLOATS:
        return None
    attrs = call.attrs
    options = float(attrs.score_threshold), int(attrs.score_index), int(attrs.id_index)
    table, indices, counts = emit.run(nms_records.valid_boxes(emit.operand(call.args[0]), *options))
    return relax.Tuple([counts, table, indices])


def _table_nms(emit: Emitter, call: relax.Call) -> relax.Expr | None:
    if dtype_of(call.args[0]) not in FLOATS:
        return None
    (table, valid_count, indices), attrs = call.args, call.attrs
    sigma = float(attrs.soft_nms_sigma)
    options = nms_records.Suppression(
        top_k=int(attrs.top_k),
        max_output=int(attrs.max_output_size),
        iou_threshold=float(attrs.iou_threshold),
        score_threshold=float(attrs.score_threshold) if sigma > 0 else 0.0,
        soft_nms_sigma=sigma,
        compact=bool(attrs.invalid_to_bottom),
        coord_start=int(attrs.coord_start),
        score_index=int(attrs.score_index),
        id_index=-1 if attrs.force_suppress else int(attrs.id_index),
    )
    results = emit.run(nms_records.table_nms(emit.operand(table), valid_count, indices, options))
    if not attrs.return_indices:
        return results[0]
    return relax.Tuple(results if sigma > 0 else results[1:])


RULES: dict[str, Rule] = {
    "relax.vision.all_class_non_max_suppression": _all_class_nms,
    "relax.vision.get_valid_counts": _valid_counts,
    "relax.vision.non_max_suppression": _table_nms,
}
