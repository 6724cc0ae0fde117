import re

import ml_dtypes
import numpy as np
import pytest
import reference
from devices import CUDA
from reference import assert_same_bits, make

tvm = pytest.importorskip("tvm", reason="needs TVM")
import tvm_thrust.te
from programs import target_for


def run(device, make_outputs, *arrays):
    place = tvm.device(device.name)
    inputs = [tvm.te.placeholder(array.shape, array.dtype.name) for array in arrays]
    outputs = list(make_outputs(*inputs))
    results = [
        tvm.runtime.empty([int(n) for n in out.shape], str(out.dtype), place) for out in outputs
    ]
    function = tvm.te.create_prim_func(inputs + outputs)
    tvm.compile(function, target_for(CUDA))
    built = tvm.compile(function, target_for(device))
    built(*[tvm.runtime.tensor(array, place) for array in arrays], *results)
    return [result.numpy() for result in results]


X = make("special", (6, 40), "float32")


def test_sort(device):
    values, indices = run(device, lambda x: tvm_thrust.te.sort(x, 0, descending=True), X)
    assert_same_bits(indices, reference.argsort(X.T, True).T)
    assert_same_bits(values, np.take_along_axis(X, indices, 0))


def test_argsort_with_a_workspace(device):
    def argsort(x, workspace):
        return [tvm_thrust.te.argsort(x, index_dtype="int32", workspace=workspace)]

    (indices,) = run(device, argsort, X, np.zeros(4096, "uint8"))
    assert_same_bits(indices, reference.argsort(X).astype("int32"))


def test_sort_nms(device):
    counts = np.int32([0, 5, 40, 99, 1, 20])
    _, indices = run(device, tvm_thrust.te.sort_nms, X, counts)
    assert_same_bits(indices, reference.argsort(X, counts=counts))


def test_topk(device):
    _, indices = run(device, lambda x: tvm_thrust.te.topk(x, 3), X)
    assert_same_bits(indices, reference.argsort(X, True)[:, :3])
    with pytest.raises(ValueError, match="k is 41"):
        tvm_thrust.te.topk(tvm.te.placeholder(X.shape), 41)


def test_concat(device):
    (out,) = run(device, lambda x, y: [tvm_thrust.te.concat([x, y, x], 1)], X, X[:, :3])
    assert_same_bits(out, np.concatenate([X, X[:, :3], X], 1))


def test_topi_sort_thrust_convention():
    x, result = tvm.te.placeholder(X.shape, "float32"), tvm.runtime.empty(X.shape, "float32")
    function = tvm.te.create_prim_func([x, tvm.topi.gpu.sort_thrust(x)])
    tvm.compile(function, "llvm")(tvm.runtime.tensor(X), result)
    assert_same_bits(result.numpy(), np.take_along_axis(X, reference.argsort(X), -1))


def by_name(inputs, outputs):
    return tvm.tirx.call_packed("tvm.contrib.thrust.sort_axis_values", inputs[0], 1, 1, outputs[0])


@pytest.mark.parametrize(
    "sort",
    [
        lambda x: tvm_thrust.te.sort(x).values,
        lambda x: tvm.topi.gpu.sort_thrust(x),
        lambda x: tvm.te.extern([x.shape], [x], by_name, dtype=["bfloat16"]),
    ],
    ids=["ours", "topi", "call_packed"],
)
def test_bfloat16_keeps_its_type(device, sort):
    x = make("normal", (6, 40), "bfloat16")
    (values,) = run(device, lambda x: [sort(x)], x)
    assert_same_bits(values, np.take_along_axis(x, reference.argsort(x), -1))


def test_float8_keeps_its_type(device):
    x = np.arange(12).reshape(3, 4).astype(ml_dtypes.float8_e4m3fn)
    (out,) = run(device, lambda x: [tvm_thrust.te.concat([x, x], 1)], x)
    assert_same_bits(out, np.concatenate([x, x], 1))


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_bfloat16_is_labelled_so_on_any_gpu(arch):
    labels = []

    @tvm.instrument.pass_instrument
    class Labels:
        def run_before_pass(self, module, info):
            if "LowerTVMBuiltin" in info.name:
                labels.extend(re.findall(r"make_array\(.*?, 2, T\.(\w+)\(", module.script()))

    x = tvm.te.placeholder((1, 8), "bfloat16")
    with tvm.transform.PassContext(instruments=[Labels()]):
        target = tvm.target.Target({"kind": "cuda", "arch": arch}, host="llvm")
        tvm.compile(tvm.te.create_prim_func([x, tvm_thrust.te.argsort(x)]), target)
    assert labels == ["bfloat16", "int64"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_between_other_operators(dtype):
    data, x = make("normal", (6, 40), dtype), tvm.te.placeholder((6, 40), dtype)
    negated = tvm.topi.negative(tvm_thrust.te.sort(tvm.topi.negative(x)).values)
    result = tvm.runtime.empty(data.shape, dtype)
    tvm.compile(tvm.te.create_prim_func([x, negated]), "llvm")(tvm.runtime.tensor(data), result)
    assert_same_bits(result.numpy(), np.take_along_axis(data, reference.argsort(data, True), -1))


def topi_cumsum(x, **options):
    with target_for(CUDA):
        return tvm.topi.gpu.cumsum(x, **options)


@pytest.mark.parametrize("exclusive", [False, True])
def test_topi_scans_reach_us(device, exclusive):
    x = make("normal", (10, 300), "int32")
    placeholder = tvm.te.placeholder(x.shape, "int32")
    assert "thrust.sum_scan" in str(topi_cumsum(placeholder, axis=1, exclusive=exclusive).op.body)
    (sums,) = run(device, lambda x: [topi_cumsum(x, axis=1, dtype="int64", exclusive=exclusive)], x)
    assert_same_bits(sums, np.cumsum(x, 1, "int64") - exclusive * x.astype("int64"))


@pytest.mark.parametrize("axis", [0, 1, None])
def test_a_topi_scan_may_narrow(axis):
    data, x = np.float32([[1.5, 2, 3], [4, 5, 6]]), tvm.te.placeholder((2, 3), "float32")
    expected = np.cumsum(data.astype("int32"), axis, "int32")
    result = tvm.runtime.empty(expected.shape, "int32")
    function = tvm.te.create_prim_func([x, topi_cumsum(x, axis=axis, dtype="int32")])
    tvm.compile(function, "llvm")(tvm.runtime.tensor(data), result)
    assert_same_bits(result.numpy(), expected)


@pytest.mark.parametrize("asks", [False, True])
def test_can_use_thrust_follows_the_target(asks):
    from tvm.contrib.thrust import can_use_thrust

    assert bool(can_use_thrust(target_for(CUDA, asks), "tvm.contrib.thrust.sum_scan")) == asks


@pytest.mark.parametrize("batch", [(), (3,)])
def test_tvms_own_blas_operators(blas, device, batch):
    from tvm.contrib import cblas, cublas

    # TVM 0.27's cublas operators fail to infer their own type.
    library, options = (cublas, {"dtype": "float32"}) if device is CUDA else (cblas, {})
    product = library.batch_matmul if batch else library.matmul
    a, b = make("normal", (*batch, 5, 7), "float32"), make("normal", (*batch, 4, 7), "float32", 1)
    (out,) = run(device, lambda a, b: [product(a, b, False, True, **options)], a, b)
    np.testing.assert_allclose(out, a @ b.swapaxes(-1, -2), atol=1e-5)
