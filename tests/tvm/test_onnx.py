"""The ONNX package's own node cases through both importers, and NMS against other runtimes."""

import functools
import warnings

import numpy as np
import pytest
from checks import run_nms
from reference import crowded_boxes

onnx = pytest.importorskip("onnx", reason="needs onnx")

# The importer wants these inputs as constants.
FIRST_CONSTANT_INPUT = {"TopK": 1, "CumSum": 1, "NonMaxSuppression": 2, "Concat": 99}
CALLS = {"TopK": "topk_axis", "CumSum": "sum_scan_axis", "NonMaxSuppression": "nms_onnx"}


@functools.cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in collect_testcases(None) if len(case.model.graph.node) == 1]


@pytest.mark.needs("tvm")
@pytest.mark.parametrize("operator", FIRST_CONSTANT_INPUT)
def test_node_cases(compiled, operator):
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    cases = [case for case in node_cases() if case.model.graph.node[0].op_type == operator]
    assert len(cases) >= 7
    for case in cases:
        model, first = onnx.ModelProto(), FIRST_CONSTANT_INPUT[operator]
        model.CopyFrom(case.model)
        ((inputs, outputs),) = case.data_sets
        for info, value in zip(model.graph.input[first:], inputs[first:], strict=True):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value), info.name))
        del model.graph.input[first:]

        pipeline = relax.get_pipeline("thrust", concat=operator == "Concat")
        calls = [CALLS.get(operator, "concat_axis")]
        results = compiled(from_onnx(model), calls, relax_pipeline=pipeline)(*inputs[:first])
        np.testing.assert_equal(results if len(outputs) > 1 else [results], outputs, case.name)


IMPORTED = [
    "TopK", "CumSum", "NonMaxSuppression", "NonZero", "Unique", "Compress", "Reshape", "Expand",
    "Tile", "Gather", "GatherND", "GatherElements", "ConstantOfShape", "Flatten",
]  # fmt: skip


@pytest.mark.needs("tvm")
@pytest.mark.parametrize("operator", IMPORTED)
def test_node_cases_as_they_stand(device, operator):
    from programs import compile_for, machine_for
    from tvm_thrust.frontend import from_onnx

    cases = [case for case in node_cases() if case.model.graph.node[0].op_type == operator]
    assert cases
    for case in cases:
        ((inputs, outputs),) = case.data_sets
        results = machine_for(compile_for(device, from_onnx(case.model)), device)(*inputs)
        for result, output in zip(results if len(outputs) > 1 else [results], outputs, strict=True):
            np.testing.assert_array_equal(result, output, case.name, strict=True)


def random_scene(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 3000))
    boxes = np.stack([crowded_boxes(count, 40, seed + image) for image in range(2)])
    scores = rng.permutation(2 * 3 * count).reshape(2, 3, count) / (6 * count) - 0.3
    return boxes, scores.astype("float32"), float(np.float32(rng.uniform(0.1, 0.9)))


@pytest.mark.needs("onnxruntime")
@pytest.mark.parametrize("seed", range(8))
def test_nms_agrees_with_onnx_runtime(device, seed):
    import onnxruntime

    boxes, scores, iou = random_scene(seed)
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 11]>
        nms (float[B, N, 4] boxes, float[B, C, N] scores, float[1] iou) => (int64[K, 3] kept)
            <int64[1] limit = {150}, float[1] floor = {-0.1}>
        { kept = NonMaxSuppression(boxes, scores, limit, iou, floor) }""")
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), None, ["CPUExecutionProvider"]
    )
    (expected,) = session.run(None, {"boxes": boxes, "scores": scores, "iou": np.float32([iou])})
    indices, _ = run_nms(device, boxes, scores, iou, -0.1, 150)
    np.testing.assert_array_equal(np.argwhere(indices >= 0)[:, :2], expected[:, :2])
    np.testing.assert_array_equal(indices[indices >= 0], expected[:, 2])


@pytest.mark.needs("torchvision")
@pytest.mark.parametrize("seed", range(8))
def test_nms_agrees_with_torchvision(cuda, seed):
    import torch
    import torchvision
    import tvm_thrust

    boxes, scores, iou = random_scene(seed)
    boxes, scores = torch.tensor(boxes[0], device="cuda"), torch.tensor(scores[0, 0], device="cuda")
    indices, count = tvm_thrust.nms(boxes, scores, iou)
    assert torch.equal(indices[:count], torchvision.ops.nms(boxes, scores, iou))
    ids = torch.arange(len(boxes), device="cuda") % 3
    indices, count = tvm_thrust.nms(boxes, scores, iou, class_ids=ids)
    expected = torchvision.ops.boxes._batched_nms_vanilla(boxes, scores, ids, iou)
    assert torch.equal(indices[:count], expected)
