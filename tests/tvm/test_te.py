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


def test_bfloat16_is_refused_where_tvm_would_mislabel_it():
    x = tvm.te.placeholder((4, 8), "bfloat16")
    with pytest.raises(TypeError, match="labels bfloat16 as float32"):
        tvm_thrust.te.sort(x)
    with target_for(CUDA):
        assert str(tvm_thrust.te.sort(x).values.dtype) == "bfloat16"


@pytest.mark.parametrize("batch", [(), (3,)])
def test_tvms_own_blas_operators(blas, device, batch):
    from tvm.contrib import cblas, cublas

    # TVM 0.27's cublas operators fail to infer their own type.
    library, options = (cublas, {"dtype": "float32"}) if device is CUDA else (cblas, {})
    product = library.batch_matmul if batch else library.matmul
    a, b = make("normal", (*batch, 5, 7), "float32"), make("normal", (*batch, 4, 7), "float32", 1)
    (out,) = run(device, lambda a, b: [product(a, b, False, True, **options)], a, b)
    np.testing.assert_allclose(out, a @ b.swapaxes(-1, -2), atol=1e-5)
