"""A record under JAX's transformations. From the outside in: meshes, gradient, `vmap`, the call."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..._ops.core.operator import Gather, Join, Operator, RunningSum
from .custom_call import custom_call
from .sharding import Function, on_explicit_mesh, partitioned, varying_like


class _Blank:
    """A record without its arrays, which are all that JAX's transformations see."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator.map_arrays(lambda _: np.empty(0))
        self._key = repr(self._operator.map_arrays(lambda _: None))  # type: ignore[arg-type, return-value]

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Blank) and self._key == other._key

    def filled(self, arrays: Sequence[Array]) -> Operator:
        rest = iter(arrays)
        return self._operator.map_arrays(lambda _: next(rest))

    def function(self, step: Callable[[Operator], list[Array]]) -> Function:
        return lambda *arrays: step(self.filled(arrays))


def _call(operator: Operator) -> list[Array]:
    arrays = operator.arrays()
    return varying_like(
        partitioned(operator, _Blank(operator).function(custom_call))(*arrays), arrays
    )


def _with_batching(operator: Operator) -> list[Array]:
    blank = _Blank(operator)

    def rule(size: int, are_batched: list[bool], *given: Array) -> tuple[list[Array], list[bool]]:
        arrays = [
            x if is_batched else jnp.broadcast_to(x, (size, *x.shape))
            for x, is_batched in zip(given, are_batched, strict=True)
        ]
        results = blank.filled(arrays).over_batch(jnp.reshape, _with_batching)
        if results is None:
            results = jax.lax.map(lambda member: _with_batching(blank.filled(member)), arrays)
        return results, [True] * len(results)

    run = jax.custom_batching.custom_vmap(blank.function(_call))
    run.def_vmap(rule)
    return list(run(*operator.arrays()))


def _tangent(operator: Operator, tangents: Sequence[Array], results: Sequence[Array]) -> Array:
    """Of the first result. JAX transposes its own operations for `grad`."""
    x = tangents[0]
    match rule := operator.gradient():
        case Gather(axis, may_pad):
            sources = results[1].astype(int).reshape(rule.index_shape(x.shape, results[1].shape))
            if may_pad:  # An index of -1 takes a column of zeros.
                x = jnp.pad(x, [(0, int(other == axis)) for other in range(x.ndim)])
            return jnp.take_along_axis(x, sources, axis).reshape(results[0].shape)
        case Join(axis):
            return jnp.concatenate(tangents, axis)
        case RunningSum(axis, exclusive):
            if exclusive:
                shift = [(1, -1, 0) if other == axis else (0, 0, 0) for other in range(x.ndim)]
                x = jax.lax.pad(x, jnp.zeros_like(x, shape=()), shift)
            return jnp.cumsum(x, axis, dtype=results[0].dtype)
    raise TypeError(
        f"tvm_thrust's {operator.label} has no gradient; use jax.lax.stop_gradient on its inputs"
    )


def _with_gradient(operator: Operator) -> list[Array]:
    """The call itself sees no gradient. Each float result then passes through a rule for one."""
    blank, arrays = _Blank(operator), operator.arrays()
    results = _with_batching(operator.map_arrays(jax.lax.stop_gradient))
    if operator.is_integral:
        return results
    attach = jax.custom_jvp(lambda result, results, arrays: result)

    def rule(primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Array, Array]:
        _, results, arrays = primals
        return attach(*primals), _tangent(blank.filled(arrays), tangents[2], results)

    attach.defjvp(rule)
    floats = [i for i, y in enumerate(results) if jnp.issubdtype(y.dtype, jnp.inexact) and y.size]
    chosen = floats if operator.gradient() is None else {0} & set(floats)
    return [attach(y, results, arrays) if i in chosen else y for i, y in enumerate(results)]


@functools.partial(jax.jit, static_argnums=0)
def _compiled(blank: _Blank, *arrays: Array) -> list[Array]:
    operator = blank.filled(varying_like(arrays, arrays)).with_aligned_options(jnp.reshape)
    return on_explicit_mesh(operator, blank.function(_with_gradient))


def record(operator: Operator) -> list[Array]:
    """Its own `jit` is traced once for each shape, and keeps an eager call's rows sharded."""
    return list(_compiled(_Blank(operator), *operator.arrays()))
