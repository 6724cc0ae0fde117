"""Runs under a Relay-era TVM, in an environment of its own: see `.ci/run`.

With RELAY_DEVICE=cuda, and a TVM that has CUDA, the graphs are built for the GPU and run there.
"""

import contextlib
import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tvm
import tvm_thrust.relay
from tvm import relay
from tvm.contrib import graph_executor
from tvm.relay.backend import te_compiler

os.environ["TOPHUB_LOCATION"] = "NONE"  # A build for CUDA would download tuning logs.
LLVM = "llvm -mtriple=x86_64-linux-gnu"
DEVICE = tvm.device(os.environ.get("RELAY_DEVICE", "cpu"))
IS_GPU = tvm.cpu() != DEVICE
X = np.random.default_rng(0).standard_normal((5, 40)).round(1).astype("float32")
ORDER = np.argsort(-X, kind="stable")


@tvm.instrument.pass_instrument
class LoweredText:
    text = ""

    def run_before_pass(self, module, info):
        if info.name == "tir.MakePackedAPI":
            self.text += str(module)


def run(executor, body, *arrays, flags=" -libs=thrust", device=DEVICE):
    """Returns the outputs, and the TIR that was compiled."""
    inputs = [relay.var(f"x{i}", shape=a.shape, dtype=a.dtype.name) for i, a in enumerate(arrays)]
    result = body(*inputs)
    result = result.astuple() if isinstance(result, relay.TupleWrapper) else result
    module = tvm.IRModule.from_expr(relay.Function(inputs, result))
    target = tvm.target.Target((LLVM if device == tvm.cpu() else "cuda") + flags, LLVM)
    te_compiler.get().clear()
    with tvm.transform.PassContext(opt_level=3, instruments=[lowered := LoweredText()]):
        built = (relay.build if executor == "graph" else relay.vm.compile)(module, target)
    if executor == "graph":
        graph = graph_executor.GraphModule(built["default"](device))
        graph.run(**{f"x{i}": array for i, array in enumerate(arrays)})
        outputs = [graph.get_output(i) for i in range(graph.get_num_outputs())]
    else:
        outputs = tvm.runtime.vm.VirtualMachine(built, device).run(*arrays)
        outputs = [outputs] if isinstance(outputs, tvm.nd.NDArray) else outputs
    return [output.numpy() for output in outputs], lowered.text


def nms(data, count, indices, **options):
    return relay.vision.non_max_suppression(data, count, indices, -1, 0.4, **options)


def detections():
    rng = np.random.default_rng(0)
    corner = rng.uniform(0, 50, (2, 60, 2))
    fields = [rng.integers(0, 2, (2, 60, 1)), rng.random((2, 60, 1)), corner, corner + 20]
    indices = np.tile(np.arange(60, dtype="int32"), (2, 1))
    return np.concatenate(fields, -1).astype("float32"), np.int32([45, 60]), indices


VALUES = np.take_along_axis(X, ORDER, 1)
CASES = {
    "sort_axis_values": (lambda x: relay.sort(x, 0), [np.sort(X, 0)]),
    "sort_axis_indices": (lambda x: relay.argsort(x, is_ascend=False), [ORDER]),
    "sort_axis": (lambda x: relay.topk(x, 0), [VALUES, ORDER]),  # Relay's k = 0 is the whole row.
    "topk_axis": (lambda x: relay.topk(x, 3, dtype="int64"), [VALUES[:, :3], ORDER[:, :3]]),
    "topk_axis_values": (lambda x: relay.topk(x, 9, ret_type="values"), [VALUES[:, :9]]),
    "topk_axis_indices": (lambda x: relay.topk(x, 7, ret_type="indices"), [ORDER[:, :7]]),
}
both_executors = pytest.mark.parametrize("executor", ["graph", "vm"])


@both_executors
@pytest.mark.parametrize("name", CASES)
def test_sorts(executor, name):
    body, expected = CASES[name]
    outputs, text = run(executor, body, X)
    np.testing.assert_equal(outputs, expected)
    assert f'"tvm.contrib.thrust.{name}"' in text
    assert "tvm.contrib.thrust" not in run(executor, body, X, flags="", device=tvm.cpu())[1]


@both_executors
def test_nan_shows_that_the_plugin_ran(executor):
    row = np.float32([2, -np.nan, -np.inf, np.nan, np.inf, -1])
    assert run(executor, relay.argsort, row)[0][0].tolist() == [2, 5, 0, 4, 1, 3]


@both_executors
@pytest.mark.parametrize("return_indices", [False, True])
def test_nms(executor, return_indices):
    def body(*inputs):
        return nms(*inputs, return_indices=return_indices)

    outputs, text = run(executor, body, *detections())
    assert "tvm.contrib.thrust.sort_nms" in text
    # TVM's own CUDA sort ignores the counts, and relies on low scores past them.
    data, counts, indices = detections()
    data[indices >= counts[:, None], 1] = -1
    np.testing.assert_equal(outputs, run(executor, body, data, counts, indices, flags="")[0])


@both_executors
@pytest.mark.parametrize("has_own_stream", [False, True] if IS_GPU else [False])
def test_long_rows_between_tvms_kernels(executor, has_own_stream):
    x = np.random.default_rng(0).standard_normal((32, 100_000)).round(3).astype("float32")
    order = np.argsort(-x, kind="stable")

    def body(x):
        best = relay.topk(-x, 500, is_ascend=True)
        return relay.Tuple([-relay.sort(-x), -relay.argsort(-x), -best[0], -best[1]])

    stream = DEVICE.create_raw_stream() if has_own_stream else None
    DEVICE.set_raw_stream(stream)
    try:
        outputs, _ = run(executor, body, x)
    finally:
        DEVICE.set_raw_stream(None)
    values = np.take_along_axis(x, order, 1)
    np.testing.assert_equal(outputs, [values, -order, values[:, :500], -order[:, :500]])


@both_executors
@pytest.mark.parametrize("requested", [True, False])
def test_concatenate_on_request(executor, requested):
    with tvm_thrust.relay.offload_concatenate() if requested else contextlib.nullcontext():
        outputs, text = run(executor, lambda x, y: -relay.concatenate([x, -y, x], 1), X, X[:, :3])
    np.testing.assert_equal(outputs, [np.concatenate([-X, X[:, :3], -X], 1)])
    assert ("tvm.contrib.thrust.concat" in text) == requested


@pytest.mark.parametrize("flags", ["", " -libs=thrust"])
def test_a_cuda_target_selects_ours(flags):
    x, target = relay.var("x", shape=X.shape), tvm.target.Target("cuda -arch=sm_80" + flags)
    boxes = [relay.var("b", shape=a.shape, dtype=a.dtype.name) for a in detections()]
    for call in (relay.sort(x), relay.argsort(x), relay.topk(x, 3), nms(*boxes)):
        call = call.astuple() if isinstance(call, relay.TupleWrapper) else call
        call = relay.transform.InferType()(tvm.IRModule.from_expr(call))["main"].body
        inputs = [tvm.te.placeholder(a.checked_type.shape, a.checked_type.dtype) for a in call.args]
        with target:
            chosen, outputs = te_compiler.select_implementation(
                call.op, call.attrs, inputs, call.checked_type, target, use_autotvm=False
            )
            assert chosen.name.endswith(".tvm_thrust") == bool(flags)
            if flags:
                schedule = chosen.schedule(call.attrs, outputs, target)
                assert "tvm.contrib.thrust." in str(tvm.lower(schedule, [*inputs, *outputs]))


def test_errors_are_that_tvms_own():
    sort = tvm.get_global_func("tvm.contrib.thrust.sort")
    with pytest.raises(ValueError, match=r"thrust\.sort: values_out has shape"):
        sort(tvm.nd.array(X), tvm.nd.empty((1,)), None, True)
    assert tvm.get_global_func("tvm.contrib.thrust.workspace_size")(0, 4) > 0


@pytest.mark.parametrize("body", [relay.sort, relay.argsort, lambda x: relay.topk(x, 3)])
def test_bfloat16_is_refused(body):
    result = body(x := relay.var("x", shape=X.shape, dtype="bfloat16"))
    result = result.astuple() if isinstance(result, relay.TupleWrapper) else result
    with pytest.raises(TypeError, match="cast it to float32"):
        relay.build(tvm.IRModule.from_expr(relay.Function([x], result)), LLVM + " -libs=thrust")


def test_a_runtime_without_the_compiler_runs_a_model(tmp_path):
    module = tvm.IRModule.from_expr(relay.argsort(relay.var("x", shape=(3,))))
    relay.build(module, LLVM + " -libs=thrust").export_library(path := str(tmp_path / "model.so"))
    code = f"""if True:
        import numpy as np, tvm, tvm_thrust.relay
        from tvm.contrib.graph_executor import GraphModule
        graph = GraphModule(tvm.runtime.load_module("{path}")["default"](tvm.cpu()))
        graph.run(x=np.float32([2, 9, 1]))
        print(tvm._ffi.base._RUNTIME_ONLY, graph.get_output(0).numpy())"""
    environment = os.environ | {"TVM_USE_RUNTIME_LIB": "1"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.endswith("True [2 0 1]\n")


def test_the_docstrings_example():
    failed, attempted = doctest.testmod(tvm_thrust.relay)
    assert attempted and not failed


def test_the_manuals_example(capsys):
    page = (Path(__file__).parents[2] / "docs/tvm.md").read_text()
    (code,) = (b for b in re.findall(r"```python\n(.*?)```", page, re.S) if "tvm_thrust.relay" in b)
    exec(code, {})
    assert capsys.readouterr().out == "[1 3 0]\n"
