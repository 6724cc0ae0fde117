"""Matrix products, through cuBLAS or OpenBLAS."""

from typing import SupportsFloat

from .._api.types import Array, OnHost
from .._arrays import adopt, run, with_leading_axes, without_leading_axes
from .._ops.math import Gemm, Gemv


def gemm(
    a: Array | OnHost,
    b: Array | OnHost,
    c: Array | OnHost | None = None,
    alpha: SupportsFloat = 1.0,
    beta: SupportsFloat = 0.0,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Array:
    """Return ``alpha * a @ b + beta * c``. Halves are multiplied with float32 accumulation.

    Parameters
    ----------
    a, b
        Matrices of floats. Leading axes are batches, and broadcast. A view costs no copy.
    c
        What to add, of the result's shape and type.
    alpha, beta
        The factors. `beta` is 0 unless there is a `c`.
    transpose_a, transpose_b
        Whether to swap that matrix's axes first.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> x = np.float32([[3, 4], [0, 1]])
    >>> tvm_thrust.math.gemm(x, x, x, alpha=2, beta=-1, transpose_b=True).tolist()
    [[47.0, 4.0], [8.0, 1.0]]
    """
    results: list[Array] = run(
        Gemm,
        a=a,
        b=b,
        c=c,
        alpha=alpha,
        beta=beta,
        transpose_a=transpose_a,
        transpose_b=transpose_b,
    )
    return results[0]


def gemv(
    a: Array | OnHost,
    x: Array | OnHost,
    y: Array | OnHost | None = None,
    alpha: SupportsFloat = 1.0,
    beta: SupportsFloat = 0.0,
    transpose_a: bool = False,
) -> Array:
    """Return ``alpha * a @ x + beta * y``.

    Parameters
    ----------
    a, alpha, beta, transpose_a
        As for `gemm`.
    x, y
        Vectors, or batches of them.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> tvm_thrust.math.gemv([[3.0, 4.0], [0.0, 1.0]], [1.0, 2.0])
    array([11.,  2.])
    """
    results: list[Array] = run(Gemv, a=a, b=x, c=y, alpha=alpha, beta=beta, transpose_a=transpose_a)
    return results[0]


def matmul(a: Array | OnHost, b: Array | OnHost) -> Array:
    """Return ``a @ b``, by NumPy's rules for vectors and batches.

    Parameters
    ----------
    a, b
        Floats of one type.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> tvm_thrust.math.matmul([1.0, 2.0], [[3.0, 4.0], [0.0, 1.0]])
    array([3., 6.])
    """
    left, right = adopt(a)[1], adopt(b)[1]
    result: Array
    if len(left.shape) == 1 and len(right.shape) == 1:
        (result,) = without_leading_axes([gemv(with_leading_axes(left, 1), right)], 1)
    elif len(left.shape) == 1:
        result = gemv(right, left, transpose_a=True)
    else:
        result = gemv(left, right) if len(right.shape) < 2 else gemm(left, right)
    return result
