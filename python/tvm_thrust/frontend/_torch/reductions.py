"""Sums, products, means and extremes."""

import functools
from collections.abc import Callable

from tvm import relax, tirx

from ..._ops.core.call import product, static
from ..._tvm.emitter import dtype_of
from .._arithmetic import float_of, key_of
from .._indexing import Size, Tensor, simplified, symbolic
from .node import Node, Value, converts, widened

Axes = int | list[int] | None

# TVM adds one element at a time, and a float32 sum of n may be off by n parts in 2**24.
_LONGEST_FLOAT32_SUM = 4096


def _axes(x: Tensor, dim: Axes) -> list[int]:
    given = [dim] if isinstance(dim, int) else dim or range(x.ty.ndim)
    return sorted({axis % x.ty.ndim for axis in given}) if x.ty.ndim else []


def _count(node: Node, x: Tensor, dim: Axes) -> Size:
    return product(node.shape_of(x)[axis] for axis in _axes(x, dim))


def _reduced(node: Node, reduce: Callable[..., Tensor], x: Tensor, dim: Axes) -> Tensor:
    """With the axes kept, since TVM cannot schedule every kernel that gives a scalar for a GPU."""
    if static(_count(node, x, dim)) == 1:
        return x
    return node.emit.builder.emit(reduce(x, _axes(x, dim), keepdims=True))


def _total(node: Node, x: Tensor, dim: Axes) -> Tensor:
    count, dtype = static(_count(node, x, dim)), widened(dtype_of(x))
    is_long = dtype == "float32" and (count is None or count > _LONGEST_FLOAT32_SUM)
    return _reduced(node, relax.op.sum, node.tensor(x, "float64" if is_long else dtype), dim)


def _divided(node: Node, total: Tensor, count: Size) -> Tensor:
    return node.map(tirx.Div, total, node.tensor(count, dtype_of(total)))


@converts("sum")
def _sum(node: Node, x: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    return node.reshape(_total(node, node.tensor(x, node.dtype), dim), node.shape)


@converts("mean")
def _mean(node: Node, x: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    total = _total(node, node.tensor(x, widened(node.dtype)), dim)
    return node.reshape(_divided(node, total, _count(node, x, dim)), node.shape)


@converts("var_mean")
def _var_mean(
    node: Node,
    x: Tensor,
    dim: Axes = None,
    correction: Value = None,
    keepdim: bool = False,
    unbiased: bool = True,
) -> list[Tensor]:
    """In two passes. The mean of the squares would lose a small variance around a large mean."""
    x, count = node.tensor(x, widened(node.dtype)), _count(node, x, dim)
    mean = node.tensor(_divided(node, _total(node, x, dim), count), dtype_of(x))
    squares = _total(node, node.map(lambda a, b: (a - b) * (a - b), x, mean), dim)
    freedom = symbolic(count).astype("float64") - (
        int(unbiased) if correction is None else correction
    )
    variance = _divided(node, squares, simplified(tirx.max(freedom, 0)))
    return [node.reshape(result, node.shape) for result in (variance, mean)]


converts("var")(lambda node, **arguments: _var_mean(node, **arguments)[0])


@converts("prod")
def _prod(node: Node, x: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    x = node.tensor(node.tensor(x, node.dtype), widened(node.dtype))
    return node.reshape(_reduced(node, relax.op.prod, x, dim), node.shape)


@converts("cumprod")
def _cumprod(node: Node, x: Tensor, dim: int) -> Tensor:
    wide = "float64" if "float" in node.dtype else "int64"
    rows = node.tensor(node.row(node.tensor(x, node.dtype)), wide)
    products = node.emit.builder.emit(relax.op.cumprod(rows, dim % rows.ty.ndim))
    return node.reshape(products, node.shape)


@converts("any")
def _any(node: Node, x: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    flags = node.tensor(x, "bool")
    if dim != []:
        flags = node.tensor(_total(node, node.tensor(flags, "int64"), dim), "bool")
    return node.reshape(flags, node.shape)


def extreme(
    largest: bool, node: Node, x: Tensor, dim: Axes = None, keepdim: bool = False
) -> Tensor:
    node.require(symbolic(_count(node, x, dim)) > 0, "there are no elements")
    x = node.tensor(x, dtype := widened(node.dtype))
    reduce = relax.op.max if largest else relax.op.min
    if "float" not in dtype:
        return node.reshape(_reduced(node, reduce, x, dim), node.shape)
    best = _reduced(node, reduce, node.map(lambda a: key_of(a, largest), x), dim)
    return node.reshape(node.map(float_of, best), node.shape)


converts("amax")(functools.partial(extreme, True))
converts("amin")(functools.partial(extreme, False))


def _softmax(
    normalize: Callable[..., Tensor], node: Node, x: Tensor, dim: int, half_to_float: bool
) -> Tensor:
    rows = node.row(node.tensor(x, widened(node.dtype)))
    return node.reshape(node.emit.builder.emit(normalize(rows, dim % rows.ty.ndim)), node.shape)


converts("_softmax")(functools.partial(_softmax, relax.op.nn.softmax))
converts("_log_softmax")(functools.partial(_softmax, relax.op.nn.log_softmax))
