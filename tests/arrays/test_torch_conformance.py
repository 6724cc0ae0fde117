"""Every cell of the conformance table for PyTorch.

A drop-in is held against PyTorch's own function, and a gradient against finite differences.
"""

import io
from types import SimpleNamespace

import conformance
import numpy as np
import pytest
import reference
from conformance import CASES, assert_same, cell, function_of, inputs_of
from devices import CUDA
from torch_graphs import compiled, made_by_fx, module_of, saved_and_loaded, torch

pytestmark = [pytest.mark.usefixtures("blas"), pytest.mark.filterwarnings("ignore")]


def _batched_nms(boxes, scores, classes, threshold):
    labels = None if classes is None else classes.long().numpy()
    return torch.tensor(reference.nms(boxes.numpy(), scores.numpy(), threshold, labels=labels))


THEIRS = SimpleNamespace(
    **vars(torch), batched_nms=_batched_nms, nms=lambda b, s, t: _batched_nms(b, s, None, t)
)


def tensors_of(device, name, seed=0):
    return tuple(torch.from_numpy(x).to(device.name) for x in inputs_of(name, seed))


def expected_of(name, seed=0):
    if CASES[name].is_drop_in:
        return function_of(name, THEIRS)(*map(torch.from_numpy, inputs_of(name, seed)))
    return conformance.expected_of(name, seed)


def differentiable(device, name):
    """The first result as a function of the first input, with padding taken as 0."""
    x, *others = tensors_of(device, name)

    def function(x):
        y = function_of(name)(x, *others)[0]
        return y.where(y.isfinite(), 0) ** 2

    return function, x.double().requires_grad_()


def backward(device, name):
    function, x = differentiable(device, name)
    function(x).sum().backward()
    assert torch.autograd.gradcheck(function, x, fast_mode=True)
    for other in (compiled(function), torch.jit.trace(function, x)):
        torch.testing.assert_close(torch.autograd.grad(other(x).sum(), x)[0], x.grad)
    torch.testing.assert_close(torch.func.grad(lambda x: function(x).sum())(x), x.grad)


def forward(device, name):
    function, x = differentiable(device, name)
    torch.testing.assert_close(torch.func.jvp(function, (x,), (x,))[0], function(x))
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True, fast_mode=True)


def second_order(device, name):
    function, x = differentiable(device, name)
    assert torch.autograd.gradgradcheck(function, x, check_fwd_over_rev=True, fast_mode=True)


def vmap(device, name):
    members = [tensors_of(device, name, seed) for seed in range(3)]
    batch = [torch.stack(parts, -1) for parts in zip(*members, strict=True)]
    results = torch.vmap(function_of(name), in_dims=-1)(*batch)
    for seed in range(3):
        assert_same([y[seed] for y in results], expected_of(name, seed))
    shared = torch.vmap(function_of(name), (-1, *[None] * (len(batch) - 1)))
    assert_same([y[0] for y in shared(batch[0], *members[0][1:])], expected_of(name))


def replayed(*recorders):
    """A graph that was recorded on some data must be right on other data."""

    def check(device, name):
        for record in recorders:
            run = record(function_of(name), tensors_of(device, name))
            assert_same(run(*tensors_of(device, name, seed=1)), expected_of(name, seed=1))

    return check


def traced(function, inputs):
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(function, inputs), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


def onnx(device, name):
    onnxruntime = pytest.importorskip("onnxruntime", reason="needs onnxruntime")
    if "torch." in name and "nms" in name:
        pytest.importorskip("torchvision", reason="needs torchvision")
    model, inputs = module_of(function_of(name)), tensors_of(device, name)
    torch.onnx.export(model, inputs, file := io.BytesIO(), dynamo=False)
    session = onnxruntime.InferenceSession(file.getvalue())
    feeds = {
        given.name: x for given, x in zip(session.get_inputs(), inputs_of(name, 1), strict=True)
    }
    assert_same(session.run(None, feeds), expected_of(name, 1))


def autocast(device, name):
    with torch.autocast(device.name, torch.bfloat16):
        assert_same(function_of(name)(*tensors_of(device, name)), expected_of(name))


CHECKS = {
    "backward": backward,
    "forward": forward,
    "second order": second_order,
    "vmap": vmap,
    "compile": replayed(compiled),
    "export": replayed(saved_and_loaded, made_by_fx),
    "jit.trace": replayed(traced),
    "ONNX": onnx,
    "autocast": autocast,
}


@pytest.mark.parametrize(
    ("name", "transformation"),
    [(name, each) for name in CASES for each in conformance.TORCH if cell(name, each) != "-"],
)
def test_cell(device, name, transformation):
    if cell(name, transformation) == "yes":
        return CHECKS[transformation](device, name)
    words = r"has no gradient|ONNX has no operator|to ONNX opset \S+ \d+ is not|cannot batch"
    with pytest.raises(RuntimeError, match=words):
        CHECKS[transformation](device, name)


@pytest.mark.parametrize("name", CASES)
def test_opcheck(device, name):
    from torch.utils._python_dispatch import TorchDispatchMode

    calls = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            if operator.namespace == "tvm_thrust":
                calls.append((operator, arguments))
            return operator(*arguments, **(keywords or {}))

    with Watch():
        function_of(name)(*tensors_of(device, name))
    operator, arguments = calls[0]
    if CASES[name].gradient == "yes":
        (arguments[0][0] if isinstance(arguments[0], list) else arguments[0]).requires_grad_()
    # The column `compile` covers its slowest check.
    checks = "test_schema", "test_autograd_registration", "test_faketensor"
    assert set(torch.library.opcheck(operator, arguments, test_utils=checks).values()) == {
        "SUCCESS"
    }


@pytest.mark.needs("tvm")
@pytest.mark.parametrize("name", [name for name in CASES if name != "math.gemm"])
def test_an_exported_program_imports_into_tvm(device, name):
    from programs import build_for_cuda, compile_for, machine_for
    from tvm_thrust.frontend import from_exported_program

    inputs = tuple(map(torch.from_numpy, inputs_of(name)))
    module = from_exported_program(torch.export.export(module_of(function_of(name)), inputs))
    if device is not CUDA:
        build_for_cuda(module)
    run = machine_for(compile_for(device, module), device)
    assert_same(run(*inputs_of(name, seed=1)), list(map(np.asarray, expected_of(name, seed=1))))
