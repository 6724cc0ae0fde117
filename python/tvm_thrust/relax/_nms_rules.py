"""Rules for the detection operators. Each returns None for a call that it cannot take."""

from typing import Any

import tvm
from tvm import relax

from ._emitter import FLOATS, Emitter, dtype_of, static
from ._rules import Rule


def _constant(value: Any) -> Any:
    """The number in a constant tensor, or None."""
    field = {"GenericConst": "value", "Constant": "data"}.get(type(value).__name__)  # 0.27, 0.26
    return getattr(value, field).numpy().item() if field else None


def _all_class_nms(emit: Emitter, call: Any) -> Any:
    boxes, scores, limit, iou_threshold, score_threshold = call.args
    if dtype_of(boxes) not in FLOATS or dtype_of(scores) not in FLOATS or scores.ty.ndim != 3:
        return None
    scores, (images, classes, length) = emit.with_shape(scores)
    arguments = [boxes, scores, limit, iou_threshold, score_threshold]
    # Candidates, kept boxes and their indices take about what a sort of wide keys does, and more.
    workspace = emit.workspace([images, classes, length], "float64", staged=True)

    if str(call.attrs.output_format) == "tensorflow":
        listed = [images, classes * length]
        outputs = [([*listed, 2], "int64"), (listed, dtype_of(scores)), ([images], "int64")]
        return relax.Tuple(emit.call("nms_tensorflow", arguments, outputs, workspace))

    slots = length
    if (known := _constant(limit)) is not None and static(length) is not None:
        slots = max(0, min(int(known), int(length)))
    outputs = [([images * classes * slots, 3], "int64"), ([1], "int64")]
    padded, total = emit.call("nms_onnx", arguments, outputs, workspace)

    # The operator's type is padded but its result is not, so the host has to read the count.
    kept = tvm.tirx.Var("kept", "int64")
    shape = relax.call_pure_packed(
        "vm.builtin.tensor_to_shape", total, ty_args=relax.ShapeType(ndim=1)
    )
    emit.builder.match_cast(emit.builder.emit(shape), relax.ShapeType([kept]))
    trimmed = emit.builder.emit(relax.op.memory.view(padded, relax.ShapeExpr([kept, 3])))
    return relax.Tuple([trimmed, total])


def _record_outputs(data: Any, shape: list[Any], count_shape: list[Any]) -> Any:
    return [(shape, dtype_of(data)), (shape[:2], "int32"), (count_shape, "int32")]


def _valid_counts(emit: Emitter, call: Any) -> Any:
    if dtype_of(call.args[0]) not in FLOATS:
        return None
    (data, shape), attrs = emit.with_shape(call.args[0]), call.attrs
    arguments = [data, float(attrs.score_threshold), int(attrs.score_index), int(attrs.id_index)]
    outputs = _record_outputs(data, shape, shape[:1])
    records, indices, counts = emit.call("valid_records", arguments, outputs)
    return relax.Tuple([counts, records, indices])


def _record_nms(emit: Emitter, call: Any) -> Any:
    if dtype_of(call.args[0]) not in FLOATS:
        return None
    (data, shape), attrs = emit.with_shape(call.args[0]), call.attrs
    sigma = float(attrs.soft_nms_sigma)
    arguments = [
        data,
        *call.args[1:],
        int(attrs.top_k),
        int(attrs.max_output_size),
        float(attrs.iou_threshold),
        float(attrs.score_threshold) if sigma > 0 else 0.0,
        sigma,
        bool(attrs.invalid_to_bottom),
        int(attrs.coord_start),
        int(attrs.score_index),
        -1 if attrs.force_suppress else int(attrs.id_index),
    ]
    outputs = _record_outputs(data, shape, [shape[0], 1])
    workspace = emit.workspace(shape[:2], dtype_of(data), staged=True)
    results = emit.call("nms_records", arguments, outputs, workspace)
    if not attrs.return_indices:
        return results[0]
    return relax.Tuple(results if sigma > 0 else results[1:])


RULES: dict[str, Rule] = {
    "relax.vision.all_class_non_max_suppression": _all_class_nms,
    "relax.vision.get_valid_counts": _valid_counts,
    "relax.vision.non_max_suppression": _record_nms,
}
