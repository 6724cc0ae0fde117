"""Models from TVM's own importers: with `libs`, they are right or they name ours."""

import numpy as np
import pytest
from devices import CPU

tvm = pytest.importorskip("tvm", reason="needs TVM")
from programs import calls_in, compile_for, machine_for

OURS = r"tvm_thrust\.frontend"
BOXES = np.float32([[[0, 0, 4, 4], [0, 1, 4, 4], [3, 3, 8, 8], [10, 10, 12, 12]]])
INPUTS = {"b": BOXES, "s": np.float32([[[0.8, 0.9, 0.7, 0.6]]]), "v": np.float32([0.75])}
NMS = "n = NonMaxSuppression(b, s, m, i, t)"


def onnx_model(body, count=4):
    import onnx

    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        g (float[1, {count}, 4] b, float[1, 1, {count}] s, float[1] v) => (int64[?, ?] y)
        <int64[1] m = {{4}}, float[1] i = {{0.5}}, float[1] t = {{0.1}}, int64[1] zero = {{0}},
         int64[1] last = {{-1}}, int64[2] column = {{-1, 1}}> {{ {body} }}""")


def from_onnx(model, **options):
    from tvm.relax.frontend.onnx import from_onnx

    return from_onnx(model, **options)


def check_refused(module, says):
    for options in ({}, {"thrust": False, "relax_pipeline": "thrust"}):
        with pytest.raises(ValueError, match=f"{says}.*{OURS}"):
            compile_for(CPU, module, **options)
    assert calls_in(compile_for(CPU, module, thrust=False)) == []


@pytest.mark.needs("onnx")
@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("y = NonMaxSuppression(b, s, m, i)", "omitted score_threshold"),
        ('y = NonMaxSuppression(b, s, m, "", t)', "omitted iou_threshold"),
        ("y = NonMaxSuppression(b, s, m, v, t)", "iou_threshold, which is not a constant"),
        ("w = Relu(v) y = NonMaxSuppression(b, s, m, i, w)", "score_threshold, which is not"),
        ("k = Cast<to = 7>(v) y = NonMaxSuppression(b, s, k, i, t)", "per_class, which is not"),
        (f"{NMS} y = Shape(n)", "Shape from the padded length"),
        (f"{NMS} a = Abs(n) c = Transpose(a) y = Size(c)", "Size from the padded length"),
        (f"{NMS} y = ArgMax<select_last_index = 1>(n)", "ArgMax from the padded length"),
        ("values, y = TopK(s, zero)", "k = 0"),
    ],
)
def test_what_onnx_loses_is_refused(body, says):
    check_refused(from_onnx(onnx_model(body)), says)


@pytest.mark.needs("onnx", "onnxruntime")
@pytest.mark.parametrize("count", [4, "N"])
@pytest.mark.parametrize(
    ("body", "may_raise"),
    [
        (f"{NMS} size = Shape(b) y = Abs(n)", False),
        (f"{NMS} y = Gather<axis = 1>(n, last)", False),
        (f"{NMS} y = Gather<axis = 0>(n, last)", True),
        (f"{NMS} y = Slice(n, last, m, zero)", True),
        (f"{NMS} y = Reshape(n, column)", True),
        (f"{NMS} y = Flatten<axis = 0>(n)", True),
    ],
)
def test_what_follows_nms_is_right_or_raises(device, body, may_raise, count):
    import onnxruntime

    model = onnx_model(body, count)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), None, ["CPUExecutionProvider"]
    )
    try:
        result = machine_for(compile_for(device, from_onnx(model)), device)(*INPUTS.values())
    except ValueError as error:
        assert may_raise and "tvm_thrust.frontend" in str(error)
    else:
        assert result.tolist() == session.run(None, INPUTS)[0].tolist()


@pytest.mark.needs("onnx")
def test_options_among_the_weights_are_not_lost():
    module = from_onnx(
        onnx_model("y = NonMaxSuppression(b, s, m, i, t)"), keep_params_in_input=True
    )
    assert calls_in(compile_for(CPU, tvm.relax.frontend.detach_params(module)[0])) == ["nms_onnx"]


def from_torch(body, x, traced=False):
    import torch
    from tvm.relax.frontend import torch as importers

    class Model(torch.nn.Module):
        def forward(self, x):
            return body(x)

    if traced:
        return importers.from_fx(torch.fx.symbolic_trace(Model()), [(x.shape, x.dtype.name)])
    exported = torch.export.export(Model(), (torch.from_numpy(x),))
    return importers.from_exported_program(exported, run_ep_decomposition=False)


@pytest.mark.needs("torch")
@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(
    ("body", "dtype", "says"),
    [
        (lambda x: x.cumsum(0), "uint8", "cumsum of uint8"),
        (lambda x: x.cumsum(0), "int32", "cumsum of int32"),
        (lambda x: x.topk(0)[0], "float32", "k = 0"),
    ],
)
def test_what_pytorch_loses_is_refused(body, dtype, says, traced):
    check_refused(from_torch(body, np.ones(3, dtype), traced), says)


@pytest.mark.needs("torch")
def test_what_pytorch_keeps_is_right(device):
    import torch

    def body(x):
        counts = (x > 1).cumsum(0, dtype=torch.int32), (x > 1).long().cumsum(0)
        return x.median(), *x.median(0), x[2:].median(), *counts

    x = np.float32([1, np.nan, 2, 5, 4])
    results = machine_for(compile_for(device, from_torch(body, x)), device)(x)
    np.testing.assert_equal(results, [y.numpy() for y in body(torch.from_numpy(x))])
