"""Matrix products, through cuBLAS or OpenBLAS."""

import numpy as np

from .. import _options
from .._arrays import Array, adopt_all
from .._native import function

_GEMM, _GEMV, _CONCAT = map(function, ("math.gemm", "math.gemv", "concat_axis"))


def _product(
    name: str, a: Array, b: Array, c: Array | None, alpha: float, beta: float, *transposes: bool
) -> Array:
    """One transpose means that `b` and `c` are vectors."""
    adapter, (a, b, *addend) = adopt_all(name, a, b, *([] if c is None else [c]))
    flags = [_options.flag(name, "transpose", flag) for flag in transposes]
    alpha, beta = _options.number(name, "alpha", alpha), _options.number(name, "beta", beta)
    if c is None and beta != 0:
        raise ValueError(f"{name}: beta is {beta}, expected 0 when there is nothing to add")
    a_shape, b_shape = tuple(a.shape), tuple(b.shape)
    try:
        batch = np.broadcast_shapes(a_shape[:-2], b_shape[: -len(flags)])
        shape = (*batch, a_shape[flags[0] - 2], *(b_shape[-1 - flag] for flag in flags[1:]))
    except (IndexError, ValueError):
        raise ValueError(
            f"{name}: got shapes {a_shape} and {b_shape}, expected matrices whose batches broadcast"
        ) from None
    out = adapter.empty(shape, a)
    if addend:
        if (tuple(addend[0].shape), addend[0].dtype) != (shape, a.dtype):
            raise ValueError(
                f"{name}: the addend is {addend[0].dtype} of shape {tuple(addend[0].shape)}, "
                f"expected {a.dtype} of shape {shape}"
            )
        adapter.call(_CONCAT, addend[0], 0, out)
    adapter.call(_GEMM if len(flags) == 2 else _GEMV, a, b, out, *flags, alpha, beta)
    return out


def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Array:
    """Return ``alpha * a @ b + beta * c``. Leading axes are batches, and broadcast.

    Leading dimensions and batch strides come from the arrays' strides, so views cost no copy.
    """
    return _product("gemm", a, b, c, alpha, beta, transpose_a, transpose_b)


def gemv(
    a: Array,
    x: Array,
    y: Array | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    transpose_a: bool = False,
) -> Array:
    """Return ``alpha * a @ x + beta * y`` for a vector `x`, or for a batch of them."""
    return _product("gemv", a, x, y, alpha, beta, transpose_a)


def matmul(a: Array, b: Array) -> Array:
    """Return ``a @ b``, by NumPy's rules for vectors and batches."""
    adapter, (a, b) = adopt_all("matmul", a, b)
    if len(a.shape) == 1 and len(b.shape) == 1:
        row = adapter.reshape(adapter.contiguous(a), (1, *a.shape))
        return adapter.reshape(_product("matmul", row, b, None, 1, 0, False), ())
    if len(a.shape) == 1:
        return _product("matmul", b, a, None, 1, 0, True)
    return _product("matmul", a, b, None, 1, 0, *[False] * min(max(len(b.shape), 1), 2))
