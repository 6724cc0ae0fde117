"""The array API under JAX's transformations."""

import numpy as np
import pytest
import tvm_thrust
from processes import run_python
from tvm_thrust import math

jax = pytest.importorskip("jax", reason="needs jax")
jnp = jax.numpy
with_extra = pytest.mark.needs("jax_tvm_ffi")


@pytest.fixture
def on_device(device, blas):
    with jax.default_device(jax.devices(device.name)[0]):
        yield


@with_extra
def test_a_gradient_that_we_lack_is_refused(on_device):
    x = jnp.array([1.0, 5.0, 2.0])
    with pytest.raises(TypeError, match="probabilities has no gradient"):
        jax.grad(lambda x: tvm_thrust.probabilities(x)[0])(x)
    assert jax.grad(lambda x: x[tvm_thrust.argsort(x)[0]])(x).tolist() == [1, 0, 0]


@with_extra
def test_a_sampler_in_a_loop(on_device):
    """Work before and after each call is on XLA's own stream, which is not the default one."""
    logits = np.random.default_rng(0).integers(0, 64, (8, 4, 50_000)).astype("float32") / 4

    def step(offset, logits):
        token = tvm_thrust.sample(logits * 2, seed=[1, 2, 3, 4], offset=offset, top_p=[0.9] * 4)
        return offset + 1, token + 1

    _, tokens = jax.jit(lambda x: jax.lax.scan(step, jnp.zeros(4, int), x))(logits)
    expected = [step(np.full(4, i), x)[1] for i, x in enumerate(logits)]
    np.testing.assert_array_equal(tokens, expected)


@with_extra
def test_constants_inside_jit(on_device):
    table = jnp.array([3, 1, 2], "bfloat16")

    def function(count):
        whole, part = (tvm_thrust.sort(table, valid_count=n).values for n in (None, count))
        return whole, part, math.fill(part, 7)

    assert [y.tolist() for y in jax.jit(function)(2)] == [[1, 2, 3], [1, 3, 2], [7, 7, 7]]


@with_extra
def test_wide_seeds_are_not_cut_short(on_device):
    with pytest.raises(ValueError, match="jax_enable_x64"):
        jax.jit(lambda x: tvm_thrust.sample(x, seed=[2**40]))(jnp.ones((1, 3)))


def test_without_the_extra_a_tracer_names_it():
    run_python("""
        import sys, jax, pytest, tvm_thrust
        sys.modules["jax_tvm_ffi"] = None
        x = jax.numpy.array([2, 1])
        assert tvm_thrust.argsort(x).tolist() == [1, 0]
        with pytest.raises(TypeError, match=r"tvm-thrust\\[jax\\]"):
            jax.jit(tvm_thrust.argsort)(x)
    """)


@pytest.mark.parametrize("dtype", ["int4", "uint2", "float4_e2m1fn", "key"])
def test_unreadable_arrays(dtype):
    x = jax.random.split(jax.random.key(0)) if dtype == "key" else jnp.ones(4, dtype)
    for call in (tvm_thrust.sort, lambda x: tvm_thrust.concat([x, x]), math.transpose):
        with pytest.raises(TypeError, match="cannot read"):
            call(x)
