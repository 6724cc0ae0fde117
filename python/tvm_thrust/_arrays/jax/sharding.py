"""Keeps each device on its own rows, whichever of JAX's three ways shards them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
from jax import Array
from jax.experimental.custom_partitioning import SdyShardingRule, custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

from ..._ops.core.call import Shape
from ..._ops.core.operator import Operator

Function: TypeAlias = Callable[..., list[Array]]
"""An operator as a function of its arrays."""


def _shared_axes(operator: Operator, shape: Shape) -> dict[int, int]:
    """Map each axis of this shape that counts rows to that axis of the first array."""
    first = operator.arrays()[0].shape
    pairs = zip(operator.row_axes(shape), operator.row_axes(first), strict=False)
    return {own: other for own, other in pairs if shape[own] == first[other]}


def _result_shapes(operator: Operator) -> list[Shape]:
    return [shape for shape, _ in filter(None, operator.call().outputs)]


def _shardings(operator: Operator, mesh: Any, first: Sequence[object]) -> Any:
    """Those of the arrays and of the results, if the first array has the spec `first`."""
    spec = dict(enumerate(first))

    def sharding(shape: Shape) -> NamedSharding:
        axes = _shared_axes(operator, shape)
        return NamedSharding(
            mesh, PartitionSpec(*(spec.get(axes.get(i, -1)) for i in range(len(shape))))
        )

    arrays = tuple(sharding(x.shape) for x in operator.arrays())
    return arrays, list(map(sharding, _result_shapes(operator)))


def partitioned(operator: Operator, function: Function) -> Function:
    """Under `jit`, tell XLA which axes it may split. It would otherwise gather every array."""
    mesh = jax.sharding.get_abstract_mesh()
    # On a host with one GPU, a mesh may still be made of CPU devices.
    is_alone = jax.device_count() == 1 and jax.typeof(operator.arrays()[0]).sharding.mesh.empty
    if is_alone or (not mesh.empty and mesh.are_all_axes_manual):
        return function
    shapes = [*(x.shape for x in operator.arrays()), *_result_shapes(operator)]
    operator = operator.map_arrays(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype))
    factors = [
        tuple(f"row{axes[i]}" if i in axes else f"own{n}_{i}" for i in range(len(shape)))
        for n, shape in enumerate(shapes)
        for axes in [_shared_axes(operator, shape)]
    ]
    whole = tuple(factor for each in factors for factor in each if factor.startswith("own"))
    count = len(operator.arrays())

    def partition(mesh: Any, arguments: Sequence[jax.ShapeDtypeStruct], _: object) -> object:
        arrays, results = _shardings(operator, mesh, getattr(arguments[0].sharding, "spec", ()))
        return mesh, function, results, arrays

    run = custom_partitioning(function)
    rule = SdyShardingRule(
        tuple(factors[:count]), tuple(factors[count:]), need_replication_factors=whole
    )
    run.def_partition(partition, sharding_rule=rule)
    split: Function = run
    return split


def on_explicit_mesh(operator: Operator, function: Function) -> list[Array]:
    """Where shardings are part of the arrays' types, give the results theirs."""
    arrays = operator.arrays()
    shardings = [jax.typeof(x).sharding for x in arrays]
    mesh = next((s.mesh for s in shardings if s.mesh.explicit_axes), None)
    if mesh is None:
        return function(*arrays)
    results = _shardings(operator, mesh, shardings[0].spec)[1]
    with jax.sharding.use_abstract_mesh(mesh):
        return list(
            jax.sharding.auto_axes(function, axes=mesh.explicit_axes, out_sharding=results)(*arrays)
        )


def _varying_axes(x: Array) -> frozenset[str]:
    return frozenset(jax.typeof(x).manual_axis_type.varying)


def varying_like(arrays: Sequence[Array], inputs: Sequence[Array]) -> list[Array]:
    """Under `shard_map`, a value differs between devices along each axis where any input does."""
    axes = frozenset().union(*map(_varying_axes, inputs))
    return [
        jax.lax.pcast(x, tuple(sorted(more)), to="varying")
        if (more := axes - _varying_axes(x))
        else x
        for x in arrays
    ]
