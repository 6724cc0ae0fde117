"""Matrix products, through cuBLAS or OpenBLAS."""

from .._arrays import Array, adopt_all
from .._ops import operators
from .._ops.core import checks


def _product(
    name: str, a: Array, b: Array, c: Array | None, alpha: float, beta: float, *transposes: bool
) -> Array:
    """One transpose means that `b` and `c` are vectors."""
    adapter, (a, b, *addend) = adopt_all(name, a, b, *([] if c is None else [c]))
    flags = [checks.flag(name, "transpose", flag) for flag in transposes]
    alpha, beta = checks.number(name, "alpha", alpha), checks.number(name, "beta", beta)
    if c is None and beta != 0:
        raise ValueError(f"{name}: beta is {beta}, expected 0 when there is nothing to add")
    operator = operators.GEMM if len(flags) == 2 else operators.GEMV
    return adapter.apply(operator, a, b, addend[0] if addend else None, alpha, beta, *flags)[0]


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
