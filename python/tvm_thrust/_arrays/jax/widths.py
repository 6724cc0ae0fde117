"""Unless ``jax_enable_x64`` is set, JAX has no 64-bit types, and nor have our results."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..._ops.core import checks
from ..._ops.core.dtypes import numpy_dtype
from ..._ops.core.operator import Operator


def narrowed(x: Array) -> Array:
    """JAX itself would wrap the integers of a 64-bit array."""
    dtype = jax.dtypes.canonicalize_dtype(x.dtype)
    if dtype == x.dtype:
        return x
    wide = np.asarray(x)
    # A list has no type of its own, so its seeds may take the unsigned one.
    for choice in (dtype, np.uint32) if x is wide else (dtype,):
        narrow = wide.astype(choice)
        if dtype.kind not in "iu" or np.array_equal(wide, narrow):
            return narrow if x is wide else jnp.asarray(narrow, device=x.sharding)
    raise ValueError(f"tvm_thrust got integers beyond {dtype}, which need jax_enable_x64")


def with_narrow_types(operator: Operator) -> Operator:
    """Ask the kernel for the types that JAX has, which saves converting its results."""
    changes: dict[str, object] = {}
    for name, kind in operator.kinds.items():
        value = getattr(operator, name)
        if kind.check in (checks.dtype, checks.index_dtype) and value is not None:
            changes[name] = jax.dtypes.canonicalize_dtype(numpy_dtype(value)).name
        elif kind.check is checks.count and type(value) is np.ndarray and value.dtype.kind in "iu":
            changes[name] = np.asarray(value.astype(np.float64).clip(-1, 2**31 - 1), np.int32)
    return operator.but(**changes)
