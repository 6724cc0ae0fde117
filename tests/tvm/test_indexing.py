"""The checks on indices that both importers share."""

import numpy as np
import pytest
from devices import CUDA

pytest.importorskip("tvm", reason="needs tvm")

from programs import build_for_cuda, compile_for, machine_for, program
from tvm import relax
from tvm_thrust._tvm.emitter import Emitter
from tvm_thrust._tvm.run_time_sizes import with_safe_sizes
from tvm_thrust.frontend._indexing import Indexing

X = np.arange(15, dtype="float32").reshape(5, 3)


def built(device, body, *arrays, dynamic=True):
    """A function of arrays, and the number of times that it waits for the device."""

    def checked(_, *tensors):
        indexing = Indexing(Emitter(relax.BlockBuilder.current()))
        result = body(indexing, *tensors)
        indexing.finish()
        return result

    module = with_safe_sizes(program(checked, *arrays, dynamic=dynamic), 0)
    executable = build_for_cuda(module, graph=True)
    waits = executable.as_text().count("call  vm.builtin.tensor_to_shape")
    assert "call  require" in executable.as_text()
    if device is not CUDA:
        executable = compile_for(device, module)
    return machine_for(executable, device), waits


@pytest.mark.parametrize("dynamic", [False, True])
def test_gathers_wrap_raise_and_wait_once(device, dynamic):
    def body(indexing, x, i, j):
        return indexing.take(indexing.take(x, i, 0, "rows"), j, 1, "columns", wrap=False)

    i, j = np.int64([-5, 4, -1, 0]), np.int32([2, 0])
    run, waits = built(device, body, X, i, j, dynamic=dynamic)
    assert waits == 1
    for bad in (5, -6, 2**40, -(2**63)):
        with pytest.raises(IndexError, match="rows: an index is out of bounds"):
            run(X, np.int64([0, 0, bad, 0]), j - 1)
    with pytest.raises(IndexError, match="columns"):
        run(X, i, j - 1)
    np.testing.assert_array_equal(run(X, i, j), X[i][:, j])
    if dynamic:
        assert run(X[:0], i[:0], j).shape == (0, 2)
        with pytest.raises(IndexError, match="rows"):
            run(X[:0], i, j)


def test_an_extent_for_each_coordinate(device):
    def body(indexing, x, places):
        return relax.op.gather_nd(x, indexing.checked(places, list(x.ty.shape), "places"))

    run, _ = built(device, body, X, np.int64([[4, 2]]), dynamic=False)
    assert run(X, np.int64([[-1, -3]])).tolist() == [12]
    with pytest.raises(IndexError, match="places"):
        run(X, np.int64([[2, 4]]))


def test_constant_and_trusted_indices_need_no_wait(device):
    def body(indexing, x, i):
        i = relax.op.expand_dims(indexing.trust(i, x.ty.shape[0]), 0)
        return indexing.take(indexing.take(x, i, 0, "rows"), relax.const([-3, 1]), 2, "columns")

    run, waits = built(device, body, X, np.int64([4, 0]))
    assert waits == 0
    assert run(X, np.int64([4, 0])).tolist() == [[[12, 13], [0, 1]]]
    with pytest.raises(IndexError, match="columns"):
        run(X[:, :2].copy(), np.int64([4, 0]))
    with pytest.raises(IndexError, match="columns"):
        built(device, body, X[:, :2], np.int64([4, 0]), dynamic=False)
