"""Runs a record as one XLA custom call, on XLA's stream."""

import jax
import jax.numpy as jnp
import jax_tvm_ffi
import numpy as np
from jax import Array

from ..._native import library
from ..._ops.core.call import Call, Shape
from ..._ops.core.dtypes import NUMBERS, numpy_dtype
from ..._ops.core.operator import Operator
from ..._ops.core.plan import plan_of
from ..adapter import Adapter

_TARGET = "tvm_thrust.by_plan"
for _platform in ("cpu", "gpu"):
    jax_tvm_ffi.register_ffi_target(
        _TARGET, library.xla_caller(), ["attrs.plan", "args", "rets"], _platform
    )


class _InGraph(Adapter[Array]):
    def contiguous(self, x: Array) -> Array:
        return x

    def broadcast_to(self, x: Array, shape: Shape) -> Array:
        return jnp.broadcast_to(x, shape)

    def run(self, call: Call, like: Array) -> list[Array]:
        results = [
            jax.ShapeDtypeStruct(tuple(shape), numpy_dtype(dtype) if dtype else like.dtype)
            for shape, dtype in filter(None, call.outputs)
        ]
        # Only the CUDA kernels take their scratch from a workspace.
        size = call.workspace() if call.workspace and jax.default_backend() != "cpu" else 0
        workspace = [jax.ShapeDtypeStruct((size,), np.uint8)] if size else []
        plan, given = plan_of(call, lambda x: hasattr(x, "shape"), bool(workspace))
        aliases = {} if call.starts_as is None else {len(given) - 1: 0}
        run = jax.ffi.ffi_call(_TARGET, results + workspace, input_output_aliases=aliases)
        return list(run(*given, plan=np.frombuffer(plan.encode(), np.uint8))[: len(results)])


def custom_call(operator: Operator) -> list[Array]:
    dtype = operator.arrays()[0].dtype
    if str(dtype) not in NUMBERS:
        return [_as_numbers(operator, dtype)]
    # Some kernels read or write only 64-bit types, whether or not the program has them.
    with jax.enable_x64(True):
        results = _InGraph().compute(operator)
    return [
        jax.lax.convert_element_type(y, jax.dtypes.canonicalize_dtype(y.dtype)) for y in results
    ]


def _as_numbers(operator: Operator, dtype: jax.typing.DTypeLike) -> Array:
    """The custom call carries no other types."""
    if not operator.moves_bytes:
        raise TypeError(f"{operator.label}: got the dtype {dtype}, expected real numbers")
    operator.call()  # Refuses a mix of types, which would be hidden below.
    if jnp.issubdtype(dtype, jnp.complexfloating):
        parts = (custom_call(operator.map_arrays(part))[0] for part in (jnp.real, jnp.imag))
        return jax.lax.complex(*parts)
    as_bytes = operator.map_arrays(lambda x: jax.lax.bitcast_convert_type(x, jnp.uint8))
    return jax.lax.bitcast_convert_type(custom_call(as_bytes)[0], dtype)
