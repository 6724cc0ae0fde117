"""Tensors with no elements, which TVM's own kernels mishandle."""

import numpy as np
import pytest

tvm = pytest.importorskip("tvm", reason="needs TVM")
from programs import program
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
