"""Reductions, renorm, transpose, element-wise operations and BLAS. No compiler plans these."""

from collections.abc import Sequence
from itertools import zip_longest

from .core import checks
from .core.call import Call, Tensor
from .core.dtypes import dtype_name


def reduce(name: str, x: Tensor, axis: int, keepdims: bool) -> Call:
    shape, dtype = list(x.shape), dtype_name(x.dtype)
    axis = checks.axis(name, axis, len(shape))
    shape[axis : axis + 1] = [1] if keepdims else []
    wide = None if "float" in dtype else "uint64" if dtype.startswith("uint") else "int64"
    return Call(f"math.{name}", (x, axis), [(shape, wide)])


def renorm(x: Tensor, p: float, axis: int, maxnorm: float) -> Call:
    axis = checks.axis("renorm", axis, len(x.shape))
    return Call("math.renorm", (x, p, axis, maxnorm), [(x.shape, None)])


def transpose(x: Tensor, axes: Sequence[int]) -> Call:
    shape = list(x.shape)
    order = [checks.axis("transpose", axis, len(shape)) for axis in axes]
    return Call("math.transpose", (x, *order), [([shape[axis] for axis in order], None)])


def add_rowwise(x: Tensor, vector: Tensor) -> Call:
    return Call("math.add_rowwise", (x, vector), [(x.shape, None)])


def axpy(x: Tensor, y: Tensor, alpha: float) -> Call:
    return Call("math.axpy", (alpha, x, y), [(x.shape, None)])


def product(
    a: Tensor, b: Tensor, c: Tensor | None, alpha: float, beta: float, *transposes: bool
) -> Call:
    """One transpose means that `b` and `c` are vectors."""
    name = "gemm" if len(transposes) == 2 else "gemv"
    a_shape, b_shape = tuple(a.shape), tuple(b.shape)
    batch = list(zip_longest(a_shape[:-2][::-1], b_shape[: -len(transposes)][::-1], fillvalue=1))
    if (
        len(a_shape) < 2
        or len(b_shape) < len(transposes)
        or any(m != n and m != 1 and n != 1 for m, n in batch)
    ):
        raise ValueError(
            f"{name}: got shapes {a_shape} and {b_shape}, expected matrices whose batches broadcast"
        )
    shape = (
        *(n if m == 1 else m for m, n in reversed(batch)),
        a_shape[transposes[0] - 2],
        *(b_shape[-1 - flag] for flag in transposes[1:]),
    )
    if c is not None and (tuple(c.shape), c.dtype) != (shape, a.dtype):
        raise ValueError(
            f"{name}: the addend is {c.dtype} of shape {tuple(c.shape)}, "
            f"expected {a.dtype} of shape {shape}"
        )
    return Call(f"math.{name}", (a, b), [(shape, None)], (*transposes, alpha, beta), starts_as=c)
