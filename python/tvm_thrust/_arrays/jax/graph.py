"""Records an operator as one XLA custom call, which runs on XLA's stream."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax_tvm_ffi
import numpy as np

from ..._native import library
from ..._ops import operators as ops
from ..._ops.core.batching import run_batch
from ..._ops.core.dtypes import numpy_dtype
from ..._ops.core.plan import plan_of
from ..._ops.operators import Operator
from ..adapter import Array

_TARGET = "tvm_thrust.by_plan"
for _platform in ("cpu", "gpu"):
    jax_tvm_ffi.register_ffi_target(
        _TARGET, library.xla_caller(), ["attrs.plan", "args", "rets"], _platform
    )


def _custom_call(operator: Operator, arguments: Sequence[Any]) -> list[Array]:
    call = operator.declare(*arguments)
    first = operator.arrays_in(arguments)[0]
    results = [
        jax.ShapeDtypeStruct(
            tuple(shape),
            jax.dtypes.canonicalize_dtype(numpy_dtype(dtype) if dtype else first.dtype),
        )
        for shape, dtype in filter(None, call.outputs)
    ]
    # Only the CUDA kernels take their scratch from a workspace.
    size = call.workspace() if call.workspace and jax.default_backend() != "cpu" else 0
    workspace = [jax.ShapeDtypeStruct((size,), np.uint8)] if size else []
    plan, given = plan_of(call, lambda x: hasattr(x, "shape"), bool(workspace))
    aliases = {} if call.starts_as is None else {len(given) - 1: 0}
    run = jax.ffi.ffi_call(_TARGET, results + workspace, input_output_aliases=aliases)
    return list(run(*given, plan=np.frombuffer(plan.encode(), np.uint8))[: len(results)])


def _custom_call_in_width(operator: Operator, arguments: Sequence[Any]) -> list[Array]:
    """Without JAX's 64-bit types, results have 32 bits. Two kernels can only write 64."""
    if operator not in (ops.NONZERO, ops.UNIQUE):
        return _custom_call(operator, arguments)
    with jax.enable_x64(True):
        results = _custom_call(operator, arguments)
    return [
        jax.lax.convert_element_type(y, jax.dtypes.canonicalize_dtype(y.dtype)) for y in results
    ]


def _refiller(operator: Operator, arguments: Sequence[Any]) -> Callable[[Any], list[Any]]:
    """JAX's transformations see only the arrays. The result puts others in their places."""
    blank = operator.map_arrays(lambda _: np.empty(0), arguments)

    def refill(arrays: Sequence[Array]) -> list[Any]:
        rest = iter(arrays)
        return operator.map_arrays(lambda _: next(rest), blank)

    return refill


def _with_batching(operator: Operator, arguments: Sequence[Any]) -> list[Array]:
    refill = _refiller(operator, arguments)

    def rule(size: int, are_batched: list[bool], *given: Array) -> Any:
        arrays = [
            x if is_batched else jnp.broadcast_to(x, (size, *x.shape))
            for x, is_batched in zip(given, are_batched, strict=True)
        ]
        results = run_batch(jnp, operator, refill(arrays), lambda a: _with_batching(operator, a))
        if results is None:
            results = jax.lax.map(lambda member: _with_batching(operator, refill(member)), arrays)
        return results, [True] * len(results)

    run = jax.custom_batching.custom_vmap(
        lambda *arrays: _custom_call_in_width(operator, refill(arrays))
    )
    run.def_vmap(rule)
    return list(run(*operator.arrays_in(arguments)))


def _no_tangent(y: Array) -> Array:
    return (
        jnp.zeros_like(y) if jnp.issubdtype(y.dtype, jnp.inexact) else np.zeros(y.shape, jax.float0)
    )


def _tangents(operator: Operator, arguments: list[Any], results: list[Array]) -> list[Array]:
    """`arguments` holds the inputs' tangents. JAX's own operations can be transposed for `grad`."""
    if operator in (ops.SORT, ops.TOPK):
        axis = arguments[1 if operator is ops.SORT else 2] % results[1].ndim
        sources = results[1].astype(int)
        # A padded column holds the element that was there already.
        columns = jax.lax.broadcasted_iota(sources.dtype, sources.shape, axis)
        sources = jnp.where(sources < 0, columns, sources)
        return [jnp.take_along_axis(arguments[0], sources, axis), _no_tangent(results[1])]
    if operator is ops.CONCAT:
        return [jnp.concatenate(*arguments)]
    if operator is ops.CUMSUM:
        x, axis, exclusive, _ = arguments
        axis %= x.ndim
        if exclusive:
            shift = [(1, -1, 0) if other == axis else (0, 0, 0) for other in range(x.ndim)]
            x = jax.lax.pad(x, jnp.zeros((), x.dtype), shift)
        return [jnp.cumsum(x, axis, dtype=results[0].dtype)]
    raise TypeError(
        f"tvm_thrust's {operator.name} has no gradient; use jax.lax.stop_gradient on its inputs"
    )


def _narrowed(x: Array) -> Array:
    """Without 64-bit types, JAX would wrap the integers of an array that was made with them."""
    dtype = jax.dtypes.canonicalize_dtype(x.dtype)
    if dtype == x.dtype:
        return x
    wide = np.asarray(x)
    narrow = wide.astype(dtype)
    if dtype.kind in "iu" and not np.array_equal(wide, narrow):
        raise ValueError(f"tvm_thrust got integers beyond {dtype}, which need jax_enable_x64")
    return jnp.asarray(narrow)


def record(operator: Operator, arguments: Sequence[Any]) -> list[Array]:
    arguments = operator.map_arrays(_narrowed, arguments)
    if operator.is_integral:
        return _with_batching(operator, operator.map_arrays(jax.lax.stop_gradient, arguments))
    refill = _refiller(operator, arguments)
    run = jax.custom_jvp(lambda *arrays: _with_batching(operator, refill(arrays)))

    def rule(primals: Sequence[Array], tangents: Sequence[Array]) -> Any:
        results = run(*primals)
        if tangents[0].dtype == jax.float0:
            return results, [_no_tangent(y) for y in results]
        return results, _tangents(operator, refill(tangents), results)

    run.defjvp(rule)
    return list(run(*operator.arrays_in(arguments)))
