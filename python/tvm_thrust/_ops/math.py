"""Reductions, renorm, transpose and element-wise operations. No compiler plans these."""

from collections.abc import Sequence

from .. import _options
from .._dtypes import dtype_name
from .call import Call, Tensor


def reduce(name: str, x: Tensor, axis: int, keepdims: bool) -> Call:
    shape, dtype = list(x.shape), dtype_name(x.dtype)
    axis = _options.axis(name, axis, len(shape))
    shape[axis : axis + 1] = [1] if keepdims else []
    wide = None if "float" in dtype else "uint64" if dtype.startswith("uint") else "int64"
    return Call(f"math.{name}", (x, axis), [(shape, wide)])


def renorm(x: Tensor, p: float, axis: int, maxnorm: float) -> Call:
    axis = _options.axis("renorm", axis, len(x.shape))
    return Call("math.renorm", (x, p, axis, maxnorm), [(x.shape, None)])


def transpose(x: Tensor, axes: Sequence[int] | None) -> Call:
    shape = list(x.shape)
    given = range(len(shape))[::-1] if axes is None else axes
    order = [_options.axis("transpose", axis, len(shape)) for axis in given]
    return Call("math.transpose", (x, *order), [([shape[axis] for axis in order], None)])


def add_rowwise(x: Tensor, vector: Tensor) -> Call:
    return Call("math.add_rowwise", (x, vector), [(x.shape, None)])


def axpy(alpha: float, x: Tensor, y: Tensor) -> Call:
    return Call("math.axpy", (alpha, x, y), [(x.shape, None)])
