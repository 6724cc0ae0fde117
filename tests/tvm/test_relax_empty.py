"""Tensors with no elements, which TVM's own kernels mishandle."""

import numpy as np
import pytest

tvm = pytest.importorskip("tvm", reason="needs TVM")
from programs import compile_for, machine_for, program, target_for
from tvm import relax
from tvm.relax import op


def rows_found(x):
    """The rows of `x` whose first element is not zero. Their number is known only at run time."""
    found = relax.TensorType([1, tvm.tirx.Var("found", "int64")], "int64")
    first = op.take(op.reshape(x, [x.ty.shape[0], -1]), relax.const(0), 1)
    where = relax.BlockBuilder.current().match_cast(op.nonzero(first), found)
    return op.take(x, op.squeeze(where, [0]), 0)


WEIGHTS = np.arange(16, dtype="float32").reshape(4, 4) - 5
WITH_BARRIERS = {
    "softmax": (op.nn.softmax, lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True)),
    "matmul": (lambda x: op.matmul(x, relax.const(WEIGHTS)), lambda x: x @ WEIGHTS),
    "conv": (
        lambda x: op.nn.conv1d(x, relax.const(WEIGHTS[..., None])),
        lambda x: WEIGHTS @ x,
    ),
}


@pytest.mark.parametrize("name", WITH_BARRIERS)
def test_a_kernel_with_barriers_takes_any_number_of_rows(compiled, name):
    operator, reference = WITH_BARRIERS[name]
    x = np.random.default_rng(0).random((5, 4, 4), "float32")
    run = compiled(program(lambda _, x: operator(rows_found(x)), x), ["nonzero"])
    for kept in (5, 2, 0):
        x[kept:] = 0
        np.testing.assert_allclose(run(x), reference(x[:kept]), rtol=1e-4, atol=1e-4)


OF_NOTHING = [
    (lambda x: op.sum(x, 0), 0),
    (lambda x: op.prod(x, 0), 1),
    (lambda x: op.max(x, 0), -np.inf),
    (lambda x: op.min(x, 0), np.inf),
    (lambda x: op.mean(x, 0), np.nan),
    (lambda x: op.matmul(op.permute_dims(x), x), 0),
]


@pytest.mark.parametrize("legalized_first", [False, True])
def test_a_reduction_of_nothing_is_its_starting_value(device, legalized_first):
    def body(emit, x):
        rows = emit(rows_found(x))
        return tuple(reduce(rows) for reduce, _ in OF_NOTHING)

    module = program(body, x := np.full((3, 64), 7, "float32"))
    if legalized_first:
        with target_for(device):
            module = relax.transform.LegalizeOps()(module)
    run = machine_for(compile_for(device, module), device)
    # The first call leaves other values in the memory that the second one reuses.
    assert [result.flat[0] for result in run(x)] == [21, 343, 7, 7, 7, 147]
    for result, (_, start) in zip(run(x * 0), OF_NOTHING, strict=True):
        np.testing.assert_array_equal(result, start)


@pytest.mark.parametrize("reduce", [op.argmax, op.median], ids=["argmax", "median"])
def test_what_needs_an_element_raises(device, reduce):
    x = np.float32([[1, 5], [0, 9], [3, 2]])
    module = program(lambda _, x: reduce(rows_found(x), 0), x)
    run = machine_for(compile_for(device, module), device)
    assert np.ravel(run(x))[:2].tolist() == ([1, 0] if reduce is op.argmax else [1, 2])
    with pytest.raises((ValueError, RuntimeError), match=r"is empty|the 0 elements"):
        run(x * 0)


def test_the_median_of_an_axis_known_to_be_empty(device):
    module = program(lambda _, x: op.median(x, 0), np.zeros((0, 3), "float32"))
    with pytest.raises(ValueError, match="the axis is empty"):
        compile_for(device, module)
