"""Every cell of the conformance table for JAX. Gradients are held against finite differences."""

import conformance
import numpy as np
import pytest
from conformance import ARRAY_CASES, assert_same, cell, expected_of, function_of, inputs_of

jax = pytest.importorskip("jax", reason="needs jax")
jnp, P = jax.numpy, jax.sharding.PartitionSpec
pytestmark = pytest.mark.needs("jax_tvm_ffi")

MEMBERS = 4


@pytest.fixture(autouse=True)
def _on_device(device, blas):
    with jax.default_device(jax.devices(device.name)[0]):
        yield


def batch_of(name):
    members = [inputs_of(name, seed) for seed in range(MEMBERS)]
    return [np.stack(parts) for parts in zip(*members, strict=True)]


def assert_batch(results, name):
    for seed in range(MEMBERS):
        assert_same([np.asarray(y)[seed] for y in results], expected_of(name, seed))


def mesh_of(device, kind):
    """The CPU stands for four devices. A machine with one GPU has a mesh of one."""
    devices = jax.devices(device.name)[: MEMBERS if device.name == "cpu" else 1]
    kinds = (getattr(jax.sharding.AxisType, kind),)
    return jax.make_mesh((len(devices),), ("d",), axis_types=kinds, devices=devices)


def sharded(arrays, mesh):
    return jax.device_put(arrays, jax.sharding.NamedSharding(mesh, P("d")))


def squares(name):
    """The first result squared, with padding taken as 0."""

    def function(*arrays):
        y = function_of(name)(*arrays)[0]
        return jnp.where(jnp.isfinite(y), y, 0) ** 2

    return function


def jit(device, name):
    """Eager results have the types of traced ones, which are JAX's own."""
    expected, arrays = expected_of(name), list(map(jnp.asarray, inputs_of(name)))
    for results in (jax.jit(function_of(name))(*arrays), function_of(name)(*arrays)):
        assert_same(results, expected)
        assert [y.dtype for y in results] == [jnp.asarray(y).dtype for y in expected]


def x64(device, name):
    with jax.enable_x64(True):
        jit(device, name)


def vmap(device, name):
    batch = [jnp.moveaxis(x, 0, -1) for x in batch_of(name)]
    assert_batch(jax.jit(jax.vmap(function_of(name), in_axes=-1))(*batch), name)
    if len(batch) > 1:
        shared = jax.jit(jax.vmap(function_of(name), (-1, *[None] * (len(batch) - 1))))
        assert_same([y[0] for y in shared(batch[0], *inputs_of(name)[1:])], expected_of(name))


def grad(device, name):
    from jax.test_util import check_grads

    with jax.enable_x64(True):
        x, *others = map(jnp.asarray, inputs_of(name))
        check_grads(jax.jit(lambda x: squares(name)(x, *others)), [x.astype("float64")], order=2)


def scan(device, name):
    _, results = jax.lax.scan(lambda _, xs: (None, function_of(name)(*xs)), None, batch_of(name))
    assert_batch(results, name)


def gradient_of(name, over_batch, arrays):
    if cell(name, "grad") == "yes":
        return jax.jit(jax.grad(lambda *a: over_batch(squares(name))(*a).sum()))(*arrays)
    return 0


def shard_map(device, name):
    def over_batch(function):
        mesh = mesh_of(device, "Auto")
        return jax.shard_map(jax.vmap(function), mesh=mesh, in_specs=P("d"), out_specs=P("d"))

    assert_batch(jax.jit(over_batch(function_of(name)))(*batch_of(name)), name)
    found, expected = (gradient_of(name, way, batch_of(name)) for way in (over_batch, jax.vmap))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def explicit_mesh(device, name):
    """Each array with four rows is split by them."""
    expected = gradient_of(name, lambda f: f, inputs_of(name))
    mesh = mesh_of(device, "Explicit")
    can_split = name not in ("sort-flat", "nms-by-class", "argsort", "sample-rows")
    can_split &= name not in (
        "math.prod",
        "math.add_rowwise",
        "math.gemv",
    )  # JAX cannot index them.
    arrays = [sharded(x, mesh) if len(x) == 4 and can_split else x for x in inputs_of(name)]
    with jax.set_mesh(mesh):
        assert_same(jax.jit(function_of(name))(*arrays), expected_of(name))
        np.testing.assert_allclose(gradient_of(name, lambda f: f, arrays), expected, rtol=1e-6)


CHECKS = {each: globals()[each.replace(" ", "_")] for each in conformance.JAX}


@pytest.mark.parametrize(
    ("name", "transformation"),
    [(name, each) for name in ARRAY_CASES for each in conformance.JAX if cell(name, each) != "-"],
)
def test_cell(device, name, transformation):
    if cell(name, transformation) == "yes":
        return CHECKS[transformation](device, name)
    with pytest.raises(TypeError, match="has no gradient"):
        CHECKS[transformation](device, name)


# These need all rows at once, or draw by a sample's place in the batch.
WHOLE = [
    "nonzero",
    "unique",
    "sample-one-seed",
    "sort-segments",
    "topk-segments",
    "kthvalue-segments",
    "sample-rows",
    "logprobs-rows",
    "probabilities-flat-mask",
]
WHOLE += ["math.renorm", "math.transpose", "math.add_rowwise"]


@pytest.mark.parametrize("name", ARRAY_CASES)
def test_jit_keeps_a_batch_sharded(device, name):
    batch = sharded(batch_of(name), mesh_of(device, "Auto"))
    run = jax.jit(jax.vmap(function_of(name))).lower(*batch).compile()
    assert_batch(run(*batch), name)
    assert name in WHOLE or "all-gather" not in run.as_text()
