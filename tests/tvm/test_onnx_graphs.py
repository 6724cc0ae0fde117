"""ONNX graphs through `tvm_thrust.frontend`, against ONNX Runtime."""

import re
from pathlib import Path

import numpy as np
import pytest
from devices import CUDA
from reference import crowded_boxes

pytest.importorskip("tvm", reason="needs tvm")
onnx = pytest.importorskip("onnx", reason="needs onnx")
onnxruntime = pytest.importorskip("onnxruntime", reason="needs onnxruntime")

import tvm
from programs import build_for_cuda, compile_for, machine_for, target_for
from tvm_thrust.frontend import from_onnx

DETECTORS = Path(__file__).parents[1] / "data/detectors"


def assert_no_grid_is_empty(module):
    """TVM would launch one block of it, with no bounds check."""
    with target_for(CUDA) as target:
        kernels = tvm.relax.get_default_pipeline(target)(module).script()
    grid = r"for \w+ in T.thread_binding\(({}), thread=.blockIdx.x"
    fixed = re.findall(grid.format(r"T.int64\([1-9]\d*\)|[1-9]\d*"), kernels)
    guarded = re.findall(r"if .*[<>].*:\s+for .*blockIdx", kernels)
    fixed += re.findall(r'launch_thread\("blockIdx.x", T.int64\([1-9]\d*\)\)', kernels)
    guarded += re.findall(r"if .*[<>].*:\s+.*launch_thread\(.blockIdx", kernels)
    assert kernels.count('"blockIdx.x"') == len(fixed) + len(guarded)


def checker(device, model, importer=from_onnx):
    """A function that runs `model` on inputs by name, checks it, and returns its first output."""
    module = importer(model)
    run = machine_for(compile_for(device, module), device)
    if device is not CUDA:
        build_for_cuda(module)
        assert_no_grid_is_empty(module)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), None, ["CPUExecutionProvider"]
    )

    def check(**inputs):
        expected = session.run(None, inputs)
        results = run(*(inputs[given.name] for given in session.get_inputs()))
        for result, output in zip(
            results if len(expected) > 1 else [results], expected, strict=True
        ):
            assert (result.shape, result.dtype) == (output.shape, output.dtype)
            np.testing.assert_allclose(result, output, 1e-4, 1e-4)
        return expected[0]

    return check


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')


@pytest.mark.parametrize("name", sorted(path.stem for path in DETECTORS.glob("*.onnx")))
def test_detectors(device, name):
    check, stored = (
        checker(device, onnx.load(DETECTORS / f"{name}.onnx")),
        np.load(DETECTORS / f"{name}.npz"),
    )
    rng = np.random.default_rng(0)
    assert len(check(**stored)) > 0
    check(**{key: -x for key, x in stored.items()})
    check(**{key: rng.permutation(x.ravel()).reshape(x.shape) for key, x in stored.items()})
    if name != "rt_detr":  # ONNX Runtime's sigmoid makes ties of such scores.
        # Nothing passes a threshold, whether the scores go through a softmax or not.
        low = {key: np.full_like(x, -50) for key, x in stored.items()}
        for x in low.values():
            x[..., 0] += 30 * (name in ("ssd", "faster_rcnn_head"))
        found = check(**low)
        assert len(found) == 0 or name.startswith(("nms", "sort"))


def test_nms_options_omitted_or_given_at_run_time(device):
    scene = {
        "boxes": crowded_boxes(300, 20)[None],
        "scores": np.linspace(-1, 1, 300, dtype="f4")[None, None],
    }
    scene["scores"][0, 0, 7] = -np.inf
    check = checker(device, parsed("""
        nms (float[B, N, 4] boxes, float[B, C, N] scores, int64[1] limit, float[1] iou)
            => (int64[K] kept) <int64 column = {2}>
        { all = NonMaxSuppression(boxes, scores, limit, iou)
          kept = Gather<axis = 1>(all, column) }"""))  # fmt: skip
    for limit, iou, count in ((5, 0.5, 5), (0, 0.5, 0), (2**63 - 1, 1, 300)):
        assert len(check(**scene, limit=np.int64([limit]), iou=np.float32([iou]))) == count


@pytest.mark.parametrize("k", [0, 3])
def test_topk_of_a_k_that_is_given_or_constant(device, k):
    x, outputs = np.float32([[3, 9, 5, 7]]), "(float[1, K] values, int64[1, K] indices)"
    body = "{ values, indices = TopK(x, k) }"
    checker(device, parsed(f"top (float[1, 4] x, int64[1] k) => {outputs} {body}"))(
        x=x, k=np.int64([k])
    )
    checker(device, parsed(f"top (float[1, 4] x) => {outputs} <int64[1] k = {{{k}}}> {body}"))(x=x)


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [(0, 2**63 - 1, 1), (-3, 10**9, 2), (2, -1, 1), (-1, -(2**63), -1), (5, 1, -2), (1, 0, 1)],
)
def test_slices_of_a_length_that_is_not_known(device, start, end, step):
    check = checker(device, parsed(f"""
        cut (bool[9] x) => (int64[1, K] y)
            <int64[1] start = {{{start}}}, int64[1] end = {{{end}}},
             int64[1] axis = {{1}}, int64[1] step = {{{step}}}>
        {{ found = NonZero(x)  y = Slice(found, start, end, axis, step) }}"""))  # fmt: skip
    for count in (0, 1, 4, 9):
        check(x=np.arange(9) < count)


def test_no_kernel_runs_on_an_empty_tensor(device):
    model = parsed("""
        pick (bool[9] keep, float[9, 32, 32] masks) => (float[K, 32, 32] y)
        { kept = Compress<axis = 0>(masks, keep)  y = Sigmoid(kept) }""")
    check = checker(device, model)
    for count in (0, 4):
        check(keep=np.arange(9) < count, masks=np.ones((9, 32, 32), "float32"))
    none = parsed("""
        none (float[3, 4] x) => (float[3, 0] y) <int64[1] k = {0}>
        { values, indices = TopK(x, k)  y = Sigmoid(values) }""")
    checker(device, none)(x=np.ones((3, 4), "float32"))


def test_no_scatter_runs_on_an_empty_tensor(device):
    check = checker(device, parsed("""
        put (float[N, 1024] x, int64[N, 1024] i, int64[N, 1] j) => (float[N, 1024] y)
        { put = ScatterElements(x, i, x)  y = ScatterND(put, j, put) }"""))  # fmt: skip
    for rows in (0, 3):
        j = np.arange(rows)[::-1, None].copy()
        check(x=np.float32(j.repeat(1024, 1)), i=j.repeat(1024, 1), j=j)


def test_a_tensor_under_other_extents_keeps_its_memory(device):
    check = checker(device, parsed("""
        late (float[A] x, float[B] z) => (float[A] y, float[B] other)
        { a = Add(z, z)  both = Add(x, a)  b = Mul(a, a)  c = Add(b, z)  d = Add(c, c)
          other = Add(d, c)  y = Add(both, a) }"""))  # fmt: skip
    check(x=np.float32([1, 2]), z=np.float32([3, 5]))


def over_kept_rows(device, nodes):
    check = checker(device, parsed(f"""
        reduce (bool[9] keep, float[9, 3] x) => (float[A, B] y)
        {{ kept = Compress<axis = 0>(x, keep)  {nodes} }}"""))  # fmt: skip
    return lambda count: check(keep=np.arange(9) < count, x=np.arange(27, dtype="f4").reshape(9, 3))


@pytest.mark.parametrize(
    "nodes",
    [
        "y = ReduceSum(kept)",
        "y = ReduceProd<axes = [0]>(kept)",
        "y = ReduceMax(kept)",
        "y = ReduceMin<axes = [0]>(kept)",
        "y = ReduceMin<axes = [1]>(kept)",
        "y = ReduceMean<axes = [0]>(kept)",
        "y = ReduceL2(kept)",
        "columns = Transpose(kept)  y = MatMul(columns, kept)",
        'y = Einsum<equation = "ki,kj->ij">(kept, kept)',
    ],
)
def test_reductions_over_nothing(device, nodes):
    check = over_kept_rows(device, nodes)
    for count in (4, 0, 1):
        check(count)


def test_the_argmax_of_nothing_raises(device):
    module = from_onnx(parsed("""
        best (bool[3] keep, float[3] x) => (int64[1] y)
        { kept = Compress<axis = 0>(x, keep)  y = ArgMax(kept) }"""))  # fmt: skip
    run, x = machine_for(compile_for(device, module), device), np.float32([9, 1, 5])
    assert run(x < 9, x).tolist() == [1]
    with pytest.raises(ValueError, match="topk"):
        run(x < 0, x)


def test_what_cannot_be_imported_is_named():
    model = parsed("""
        repeat (int64 count, float[2] x) => (float[2] y) {
            y = Loop(count, , x)
                <body = step (int64 i, bool go, float[2] a) => (bool again, float[2] b)
                { again = Identity(go)  b = ReduceSum<keepdims = 0>(a) }>
        }""")
    model.graph.node[0].name = "doubling"
    with pytest.raises(tvm.error.OpNotImplemented, match="Loop node 'doubling'"):
        from_onnx(model)


@pytest.mark.parametrize("first", ["LegalizeOps", "zero"])
def test_legalizing_first_keeps_our_nms(device, first):
    from programs import calls_in, target_for
    from tvm.relax.frontend.onnx import from_onnx as by_tvm

    model = parsed("""
        nms (float[1, 9, 4] boxes, float[1, 1, 9] scores) => (int64[K, 3] kept)
            <int64[1] limit = {5}, float[1] half = {0.5}>
        { kept = NonMaxSuppression(boxes, scores, limit, half, half) }""")
    with target_for(device):
        run = (
            tvm.relax.get_pipeline(first) if first == "zero" else tvm.relax.transform.LegalizeOps()
        )
        module = run(by_tvm(model))
    assert calls_in(compile_for(device, module)) == ["nms_onnx"]
