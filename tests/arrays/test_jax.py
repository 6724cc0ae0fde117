"""The array API under JAX's transformations."""

import numpy as np
import pytest
import tvm_thrust
from processes import run_python
from tvm_thrust import math

jax = pytest.importorskip("jax", reason="needs jax")
jnp, P = jax.numpy, jax.sharding.PartitionSpec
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


def mesh_of(kind):
    kinds = (getattr(jax.sharding.AxisType, kind),)
    return jax.make_mesh((2, 2), ("d", "e"), axis_types=kinds * 2, devices=jax.devices("cpu"))


ROWS = np.float32([[3, 1, 2, 9], [8, 7, 5, 6], [1, 2, 3, 4], [4, 0, 1, 2]])


@with_extra
def test_shard_map_knows_what_varies():
    """Shard i picks weight i. Indices that seemed replicated would give all to the first."""
    rows = P(("d", "e"))

    def mapped(function, in_specs, out_specs):
        return jax.shard_map(function, mesh=mesh_of("Auto"), in_specs=in_specs, out_specs=out_specs)

    def by_indices(weights, row):
        return jax.lax.psum(weights[tvm_thrust.topk(row, 1).indices[0, 0]], ("d", "e"))

    def by_counts(weights, count):
        return jax.lax.psum(tvm_thrust.topk(weights, 1, valid_count=count).values[0], ("d", "e"))

    for loss, given in ((by_indices, np.eye(4)), (by_counts, np.arange(1, 5))):
        gradient = jax.jit(jax.grad(mapped(loss, (P(), rows), P())))(np.arange(4.0), given)
        assert gradient.tolist() == [1, 1, 1, 1]
    with pytest.raises(ValueError, match="replication"):
        jax.jit(mapped(tvm_thrust.argsort, rows, P()))(ROWS)


@with_extra
@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
@pytest.mark.parametrize("spec", [(), ("d",), (None, "d"), ("d", "e"), (("e", "d"),)], ids=str)
def test_any_axis_may_be_sharded(kind, spec):
    x = jax.device_put(ROWS, jax.sharding.NamedSharding(mesh_of(kind), P(*spec)))
    expected = tvm_thrust.topk(ROWS, 2, valid_count=[4, 3, 2, 1])

    def best(x):
        return tvm_thrust.topk(x, 2, valid_count=[4, 3, 2, 1])

    with jax.set_mesh(mesh_of(kind)):
        closed_over = jax.jit(lambda: best(x))()
    for found in (best(x), jax.jit(best)(x), closed_over):
        np.testing.assert_array_equal(found, expected)
    if len(spec) == 1:
        assert "all-gather" not in jax.jit(best).lower(x).compile().as_text()
        assert best(x).values.sharding.is_equivalent_to(x.sharding, 2)


@with_extra
def test_a_mesh_that_is_partly_manual():
    mesh = mesh_of("Auto")
    run = jax.shard_map(
        tvm_thrust.argsort, mesh=mesh, in_specs=P("d"), out_specs=P("d"), axis_names={"d"}
    )
    x = jax.device_put(ROWS, jax.sharding.NamedSharding(mesh, P(("d", "e"))))
    np.testing.assert_array_equal(jax.jit(run)(x), np.argsort(ROWS))


@with_extra
def test_an_eager_result_goes_into_a_graph(on_device):
    order = tvm_thrust.argsort(jnp.float32([3, 1, 2]))
    assert jax.jit(tvm_thrust.argsort)(order).tolist() == [2, 0, 1]
    logits = jnp.asarray(ROWS)

    def step(token, _):
        return tvm_thrust.sample(logits + token[:, None], top_k=1), None

    assert jax.lax.scan(step, step(jnp.zeros(4), 0)[0], length=2)[0].tolist() == [3, 0, 3, 0]


@with_extra
@pytest.mark.parametrize(
    "options",
    [
        {"seed": np.uint32([2**31 + 5, 3])},
        {"seed": [2**32 - 1, 3]},
        {"seed": [-1, 3]},
        {"seed": 1, "top_k": [2**40, 1]},
        {"seed": 1, "rows": [2**32, 1]},
    ],
    ids=str,
)
def test_integers_from_the_host_keep_their_meaning(on_device, options):
    logits = np.zeros((2, 999), "float32")
    expected = tvm_thrust.sample(logits, **options).tolist()
    assert jax.jit(lambda x: tvm_thrust.sample(x, **options))(logits).tolist() == expected
    assert tvm_thrust.sample(jnp.asarray(logits), **options).tolist() == expected


@with_extra
@pytest.mark.parametrize("dtype", ["complex64", "float8_e4m3fn"])
def test_types_that_are_only_moved(on_device, dtype):
    x = jnp.asarray(ROWS * (1 + 2j if dtype == "complex64" else 1)).astype(dtype)
    found = jax.jit(lambda x: math.transpose(tvm_thrust.concat([x, x[:1]])))(x)
    assert found.dtype == x.dtype and found.tolist() == jnp.concatenate([x, x[:1]]).T.tolist()
    with pytest.raises(TypeError, match=dtype):
        jax.jit(tvm_thrust.sort)(x)
