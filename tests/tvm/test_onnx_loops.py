"""`Loop` through `tvm_thrust.frontend`, against ONNX Runtime."""

import numpy as np
import pytest
from devices import CUDA

tvm = pytest.importorskip("tvm", reason="needs tvm")
pytest.importorskip("onnx", reason="needs onnx")
pytest.importorskip("onnxruntime", reason="needs onnxruntime")

from onnx_models import assert_agrees, imported, model_of
from programs import build_for_cuda
from tvm_thrust.frontend import from_onnx

X = np.float32([[1, 2, 3], [4, 5, -6]])


def checker(device, nodes, dynamic=(), **inputs):
    model = model_of(nodes, inputs, 17, dynamic)
    run = imported(device, model)
    if device is not CUDA:
        build_for_cuda(from_onnx(model))

    def check(**changes):
        assert_agrees(run, model, inputs | changes)

    check.run, check.model = lambda **changes: run(inputs | changes), model
    return check


def test_a_count_a_condition_and_a_scan_output(device):
    nodes = """y, y1 = Loop(n, go, x) <body = step (int64 i, bool on, float[2, 3] a)
        => (bool again, float[2, 3] b, float[2, 3] row) {
            f = Cast<to = 1>(i)  b = Add(a, x)  row = Mul(b, f)
            most = ReduceMax<keepdims = 0>(b)  again = Less(most, limit) }>"""
    check = checker(device, nodes, x=X, n=np.array(5), go=np.array(True), limit=np.array(99, "f4"))
    for n in (1, 2, 5, 1000, 2**63 - 1):
        check(n=np.array(n))
    for changes in ({"n": np.array(0)}, {"n": np.array(-3)}, {"go": np.array(False)}):
        last, rows = check.run(**changes)
        assert np.array_equal(last, X) and rows.shape == (0, 2, 3)


def test_a_while_loop_whose_value_grows(device):
    nodes = """y = Loop("", GO, x) <body = step (int64 i, bool on, float[N, M] a)
        => (bool again, float[K, M] b) {
            b = Concat<axis = 0>(a, x)  size = Size(b)  again = Less(size, limit) }>"""
    check = checker(device, nodes, ["x"], x=X, GO=np.array(True), limit=np.array(40))
    check()
    check(x=X.T[:1].copy(), limit=np.array(1))


def test_many_iterations_do_not_overflow_the_stack(device):
    nodes = """y = Loop(n, "", x) <body = step (int64 i, bool on, int64 a) => (bool again, int64 b)
        { again = Identity(on)  b = Add(a, i) }>"""
    assert checker(device, nodes, n=np.array(30_000), x=np.array(0)).run() == [449_985_000]


def test_nested_loops_check_their_indices(device):
    nodes = """y = Loop(n, "", Z) <body = r (int64 i, bool on, float a) => (bool again, float b) {
        again = Identity(on)  row = Gather(x, i)  m = Size(row)
        b = Loop(m, "", a) <body = columns (int64 j, bool on2, float c) => (bool again2, float d)
            { again2 = Identity(on2)  item = Gather(row, j)  d = Add(c, item) }> }>"""
    check = checker(device, nodes, ["x"], x=X, n=np.array(2), Z=np.array(0, "f4"))
    check()
    with pytest.raises(IndexError, match="Gather"):
        check.run(n=np.array(3))


def test_a_scan_output_of_changing_shape_is_refused():
    nodes = """y = Loop(n, "") <body = step (int64 i, bool on) => (bool again, int64[N] row)
        { again = Identity(on)  row = Range(Z, i, ONE) }>"""
    with pytest.raises(tvm.error.OpNotImplemented, match=r"Loop node.*depends on the iteration"):
        from_onnx(model_of(nodes, {"n": np.array(1), "Z": np.array(0), "ONE": np.array(1)}))


def test_iterations_that_only_append_run_at_once(device):
    """Each crops a row at its own place, stretches that, and finds the greatest of it."""
    nodes = """y, y1 = Loop(n, "", HEAD) <body = step (int64 i, bool on, float[K, 3] a)
        => (bool again, float[L, 3] b, int64 best) {
            again = Identity(on)  row = Gather(x, i)  cut = Gather(cuts, i)  size = Gather(sizes, i)
            part = Slice(row, cut, END)  image = Unsqueeze(part, FIRST)
            both = Resize<mode = "linear">(image, "", "", size)  wide = Gather(both, ZERO)
            best = ArgMax<keepdims = 0>(wide)  ends = Gather(wide, ENDS)
            new = Unsqueeze(ends, FIRST)  b = Concat<axis = 0>(a, new) }>"""
    x = np.random.default_rng(0).normal(size=(4, 9)).astype("float32")
    constants = {"END": [99], "ENDS": [0, 1, -1], "FIRST": [0], "ZERO": 0, "HEAD": X}
    inputs = {
        "n": 4,
        "cuts": [[0], [3], [-2], [1]],
        "sizes": [[1, 9], [1, 700], [2, 2], [1, 3]],
        **constants,
    }
    check = checker(device, nodes, x=x, **{name: np.array(v) for name, v in inputs.items()})
    assert "loop_body" not in from_onnx(check.model).script()
    check()
    check(n=np.array(1))
    last, best = check.run(n=np.array(0))
    assert np.array_equal(last, X) and best.shape == (0,)
    for changes, error in (
        ({"n": np.array(5)}, IndexError),
        ({"sizes": np.ones((4, 2), "int64")}, IndexError),
        ({"cuts": np.full((4, 1), 9)}, ValueError),
    ):
        with pytest.raises(error, match="Loop node"):
            check.run(**changes)
