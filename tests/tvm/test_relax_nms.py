"""The lowered detection operators, against TVM's own CPU kernels."""

import numpy as np
import pytest
from devices import CPU
from reference import crowded_boxes

tvm = pytest.importorskip("tvm", reason="needs TVM")
from programs import compile_for, machine_for, program
from tvm import relax
from tvm.relax.op import vision


def tvm_result(module, *arrays):
    return machine_for(compile_for(CPU, module, thrust=False), CPU)(*arrays)


def scene(count=300):
    boxes = np.stack([crowded_boxes(count, 12, seed) for seed in range(2)])
    return boxes, np.random.default_rng(0).random((2, 3, count), np.float32)


def all_class(limit, iou, score, output_format="onnx"):
    options = [relax.const(limit, "int64"), relax.const(iou, "float32")]
    options.append(relax.const(score, "float32"))
    return lambda _, *xs: vision.all_class_non_max_suppression(*xs, *options, output_format)


@pytest.mark.parametrize(("limit", "score"), [(5, 0.3), (300, 0.0), (7, 2.0)])
@pytest.mark.parametrize("output_format", ["onnx", "tensorflow"])
def test_all_class(compiled, output_format, limit, score):
    arrays = scene()
    module = program(all_class(limit, 0.5, score, output_format), *arrays)
    actual = compiled(module, [f"nms_{output_format}"])(*arrays)
    np.testing.assert_equal(actual, tvm_result(module, *arrays))


def test_all_class_with_options_and_shapes_known_only_at_run_time(compiled):
    arrays, options = scene(), [np.array(6), np.array(0.4, "float32"), np.array(0.2, "float32")]
    expected = tvm_result(program(all_class(6, 0.4, 0.2), *arrays), *arrays)
    body = lambda _, *xs: vision.all_class_non_max_suppression(*xs)  # noqa: E731
    run = compiled(program(body, *arrays, *options, dynamic=True), ["nms_onnx"])
    np.testing.assert_equal(run(*arrays, *options), expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"force_suppress": True, "max_output_size": 9},
        {"top_k": 40, "iou_threshold": 0.3},
        {"return_indices": False},
        {"return_indices": False, "invalid_to_bottom": True, "id_index": -1},
        {"iou_threshold": 0.0},
        {"soft_nms_sigma": 0.5, "score_threshold": 0.3, "iou_threshold": 0.8},
        {"soft_nms_sigma": 0.3, "max_output_size": 20, "return_indices": False},
        {"coord_start": 0, "score_index": 5, "id_index": 4},
    ],
    ids=lambda options: "-".join(options) or "defaults",
)
def test_records(compiled, options):
    boxes, scores = scene(700)
    classes = np.floor(scores[:, 1, :, None] * 4) - 1
    fields = [classes, scores[:, 0, :, None].round(2), boxes]
    data = np.concatenate(fields[-1:] + fields[:-1] if "coord_start" in options else fields, -1)
    where = {name: options[name] for name in ("id_index", "score_index") if name in options}

    def body(emit, data):
        valid = emit(vision.get_valid_counts(data, 0.1, **where))
        return valid, vision.non_max_suppression(valid[1], valid[0], valid[2], **options)

    module = program(body, data)
    actual = compiled(module, ["valid_records", "nms_records"])(data)
    expected = tvm_result(module, data)
    np.testing.assert_equal(actual[0], expected[0])
    for ours, theirs in zip(actual[1], expected[1], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
