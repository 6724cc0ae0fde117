"""Operators that make tensors, or move their elements by a fixed rule."""

import itertools

from tvm import relax, tirx

from ..._ops.core.call import product, static
from ..._tvm.emitter import dtype_of
from .._arithmetic import Scalar
from .._indexing import Size, Tensor, simplified, symbolic
from .node import Index, Node, Value, converted, converts, replaced


@converts("alias", "clone", "detach", "lift_fresh_copy", "_to_copy")
def _same(_: Node, x: Tensor) -> Tensor:
    return x


@converts("copy")
def _copy(node: Node, x: Tensor, src: Value) -> Tensor:
    return node.expand(node.tensor(src, node.dtype), node.shape_of(x))


@converts("full", "full_like", "empty", "empty_strided", "empty_permuted")
def _full(node: Node, fill_value: Value = 0, **layout: Value) -> Tensor:
    return node.expand(node.tensor(fill_value, node.dtype), node.shape)


@converts("scalar_tensor")
def _scalar_tensor(node: Node, s: Value) -> Tensor:
    return node.tensor(s, node.dtype)


@converts("arange")
def _arange(node: Node, end: Size, start: Size = 0, step: Size = 1) -> Tensor:
    exact = "float64" if "float" in node.dtype else "int64"

    def element(index: Index, start: Size, step: Size) -> Scalar:
        value = start.astype(exact) + index[0].astype(exact) * step.astype(exact)
        return converted(value, node.dtype)

    result = node.compute(node.shape, element, symbolic(start), symbolic(step))
    counts_up = node.dtype == "int64" and (static(start), static(step)) == (0, 1)
    return node.indexing.trust(result, node.shape[0]) if counts_up else result


@converts("view", "_unsafe_view", "squeeze", "unsqueeze")
def _view(node: Node, x: Tensor, **sizes_or_axes: Value) -> Tensor:
    node.require_equal(product(node.shape_of(x)), product(node.shape))
    if "squeeze" in str(node.fx.target).split("."):  # A dynamic axis was taken to be longer than 1.
        for extent in (node.shape_of(node.row(x))[axis] for axis in sizes_or_axes["dim"]):
            if static(extent) is None:
                node.require(tirx.NE(extent, symbolic(1)), "it cannot squeeze a dynamic axis")
    return node.reshape(x, node.shape)


@converts("expand")
def _expand(node: Node, x: Tensor, size: list[Size], implicit: bool) -> Tensor:
    return node.expand(x, node.shape)


@converts("permute")
def _permute(_: Node, x: Tensor, dims: list[int]) -> Tensor:
    return relax.op.permute_dims(x, dims) if dims else x


@converts("repeat")
def _repeat(node: Node, x: Tensor, repeats: list[Size]) -> Tensor:
    def source(index: Index, shape: list[Size]) -> Index:
        return [i % n for i, n in zip(index[len(index) - len(shape) :], shape, strict=True)]

    return node.moved(x, node.shape, source, node.emit.operand(x).shape)


@converts("flip")
def _flip(node: Node, x: Tensor, dims: list[int]) -> Tensor:
    for axis in dims if x.ty.ndim else ():
        x = node.emit.builder.emit(relax.op.flip(x, axis))
    return x


def _window(extent: Size, start: Size, end: Size, step: Size) -> tuple[Size, Size]:
    """The first place and the length of a slice."""

    def place(given: Size) -> Size:
        if (static(given) or 0) >= 2**62:
            return extent
        given = symbolic(max(given, -(2**62)) if isinstance(given, int) else given)
        wrapped = tirx.Select(given < 0, tirx.max(given + extent, 0), tirx.min(given, extent))
        return simplified(wrapped)

    first, last = 0 if start is None else place(start), extent if end is None else place(end)
    return first, simplified((tirx.max(symbolic(last - first), 0) + step - 1) // step)


def _strided(node: Node, x: Tensor, axis: int, first: Size, length: Size, step: Size = 1) -> Tensor:
    def source(index: Index, first: Size, step: Size) -> Index:
        return replaced(index, axis, first + index[axis] * step)

    shape = replaced(node.shape_of(x), axis, length)
    return x if node.has_shape(x, shape) else node.moved(x, shape, source, first, step)


@converts("slice")
def _slice(node: Node, x: Tensor, dim: int, start: Size, end: Size, step: Size) -> Tensor:
    axis = dim % x.ty.ndim
    first, length = _window(node.shape_of(x)[axis], start, end, step)
    length = node.agreed(length, node.fx.meta["val"].shape[axis])
    return _strided(node, x, axis, first, length, step)


@converts("slice_scatter")
def _slice_scatter(
    node: Node, x: Tensor, src: Tensor, dim: int, start: Size, end: Size, step: Size
) -> Tensor:
    axis, shape = dim % x.ty.ndim, node.shape_of(x)
    first, length = _window(shape[axis], start, end, step)
    src = node.expand(node.tensor(src, node.dtype), replaced(shape, axis, length))

    def element(index: Index, x: Tensor, src: Tensor, first: Size, step: Size) -> Scalar:
        offset = index[axis] - first
        is_new = tirx.all(offset >= 0, offset < src.shape[axis] * step, offset % step < 1)
        return tirx.if_then_else(is_new, src(*replaced(index, axis, offset // step)), x(*index))

    return x if static(length) == 0 else node.compute(shape, element, x, src, first, step)


@converts("select")
def select(node: Node, x: Tensor, dim: int, index: Size) -> Tensor:
    axis, shape, index = dim % x.ty.ndim, node.shape_of(x), symbolic(index)
    is_inside = tirx.all(index >= -shape[axis], index < shape[axis])
    node.require(is_inside, "an index is out of bounds", IndexError)
    place = simplified(tirx.Select(index < 0, index + shape[axis], index))
    return node.moved(x, replaced(shape, axis), lambda i, at: [*i[:axis], at, *i[axis:]], place)


@converts("split_with_sizes")
def _split(node: Node, x: Tensor, split_sizes: list[Size], dim: int) -> list[Tensor]:
    axis, (*starts, total) = dim % x.ty.ndim, itertools.accumulate(split_sizes, initial=0)
    node.require_equal(total, node.shape_of(x)[axis])
    node.require(tirx.all(*(symbolic(n) >= 0 for n in split_sizes)), "a size is negative")
    return [_strided(node, x, axis, *part) for part in zip(starts, split_sizes, strict=True)]


@converts("cat")
def _cat(node: Node, tensors: list[Tensor], dim: int) -> Tensor:
    """An empty vector may stand among tensors of any rank."""
    parts = [node.tensor(x, node.dtype) for x in tensors if 0 not in map(static, node.shape_of(x))]
    axis, shape = dim % len(node.shape), node.shape
    parts = [node.with_shape(x, replaced(shape, axis, node.shape_of(x)[axis])) for x in parts]
    return relax.op.concat(parts, axis) if len(parts) > 1 else parts[0]


@converts("constant_pad_nd")
def _pad(node: Node, x: Tensor, pad: list[Size], value: Value) -> Tensor:
    def element(index: Index, x: Tensor, value: Tensor, before: list[Size]) -> Scalar:
        source = [i - n for i, n in zip(index, before, strict=True)]
        inside = (tirx.all(i >= 0, i < n) for i, n in zip(source, x.shape, strict=True))
        return tirx.if_then_else(tirx.all(True, *inside), x(*source), value())

    before = [0] * (x.ty.ndim - len(pad) // 2) + list(pad[::2])[::-1]
    return node.compute(node.shape, element, x, node.tensor(value, dtype_of(x)), before)


@converts("diagonal")
def _diagonal(node: Node, x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    shifts = {dim1 % x.ty.ndim: max(-offset, 0), dim2 % x.ty.ndim: max(offset, 0)}
    for axis, shift in shifts.items():
        node.require(symbolic(node.shape[-1] + shift) <= node.shape_of(x)[axis], "it is too small")

    def source(index: Index) -> Index:
        others = iter(index)
        return [index[-1] + shifts[a] if a in shifts else next(others) for a in range(x.ty.ndim)]

    return node.moved(x, node.shape, source)


@converts("as_strided")
def _as_strided(
    node: Node, x: Tensor, size: list[Size], stride: list[Size], storage_offset: Size
) -> Tensor:
    example = node.fx.all_input_nodes[0].meta["val"]
    if not example.is_contiguous() or example.storage_offset() != 0:
        raise NotImplementedError("its input is not contiguous from the start of its storage")
    first = symbolic(0 if storage_offset is None else storage_offset)
    last = first + sum((n - 1) * step for n, step in zip(size, stride, strict=True))
    node.require(last < product(node.shape_of(x)), "it reads beyond its input", IndexError)

    def source(index: Index, first: Size, stride: list[Size]) -> Index:
        return [first + sum(i * step for i, step in zip(index, stride, strict=True))]

    return node.moved(node.flatten(x), size, source, first, list(stride))
