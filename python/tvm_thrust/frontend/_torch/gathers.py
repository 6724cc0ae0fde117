"""Reading and writing at indices that are tensors."""

from collections.abc import Callable
from typing import NamedTuple

from tvm import tirx

from ..._ops.core.call import product, static
from ..._tvm import compaction
from ..._tvm.emitter import dtype_of
from .._arithmetic import Scalar, broadcast, larger, smaller
from .._indexing import Size, Tensor, symbolic
from .._windows import over_windows
from . import ours
from .elementwise import where
from .node import Index, Node, Value, converts, is_tensor, raveled, replaced, widened
from .shapes import select

Combine = Callable[[Scalar, Scalar], Scalar]
_MASKS = ("bool", "uint8")


class _Places(NamedTuple):
    axes: list[int]
    indices: list[Tensor]
    """One for each of the axes, and in bounds."""
    shape: list[Size]
    """What the indices broadcast to."""
    position: int
    """Where that shape stands among the other axes."""

    def around(self, whole: list[Size], middle: list[Size]) -> list[Size]:
        others = [item for axis, item in enumerate(whole) if axis not in self.axes]
        return [*others[: self.position], *middle, *others[self.position :]]


def _places(node: Node, x: Tensor, indices: list[Tensor], wrap: bool = True) -> _Places:
    """NumPy's advanced indexing. None leaves an axis alone, and a mask stands for its nonzeros."""
    extents, found, axis = node.shape_of(x), {}, 0
    for given in indices:
        if given is not None and dtype_of(given) in _MASKS:
            rows = compaction.nonzero(node.emit, given)
            for column, extent in enumerate(node.shape_of(given)):
                node.require_equal(extent, extents[axis])
                found[axis], axis = select(node, rows, 1, column), axis + 1
            continue
        if given is not None:
            found[axis] = node.indexing.checked(given, extents[axis], node.name, wrap)
        axis += 1
    axes, tensors = list(found), list(found.values())
    are_adjacent = axes[-1] - axes[0] < len(axes)
    return _Places(axes, tensors, node.common_shape(tensors), axes[0] if are_adjacent else 0)


@converts("index", "_unsafe_index")
def _index(node: Node, x: Tensor, indices: list[Tensor], wrap: bool = True) -> Tensor:
    places = _places(node, x, indices, wrap)
    start, end = places.position, places.position + len(places.shape)

    def source(index: Index, *tensors: Tensor) -> Index:
        others, found = iter(index[:start] + index[end:]), iter(tensors)
        return [
            broadcast(next(found), index[start:end]) if axis in places.axes else next(others)
            for axis in range(x.ty.ndim)
        ]

    return node.moved(x, places.around(node.shape_of(x), places.shape), source, *places.indices)


@converts("index_select")
def _index_select(node: Node, x: Tensor, dim: int, index: Tensor) -> Tensor:
    before = [None] * (dim % max(x.ty.ndim, 1))
    return node.reshape(_index(node, node.row(x), [*before, index], wrap=False), node.shape)


@converts("embedding")
def _embedding(node: Node, weight: Tensor, indices: Tensor, **for_gradients: Value) -> Tensor:
    return _index(node, weight, [indices], wrap=False)


@converts("masked_select")
def _masked_select(node: Node, x: Tensor, mask: Tensor) -> Tensor:
    x, mask = (node.flatten(node.expand(t, node.common_shape([x, mask]))) for t in (x, mask))
    return _index(node, x, [mask])


@converts("masked_scatter")
def _masked_scatter(node: Node, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    flags = node.flatten(node.expand(mask, node.shape))
    (count,) = node.shape_of(source := node.flatten(source))
    places = _places(node, flat := node.flatten(node.expand(x, node.shape)), [flags])
    node.require(places.shape[0] <= count, "the source has too few elements")
    values = node.moved(source, places.shape, lambda index: index)
    return node.reshape(_written(node, flat, [0], places.indices[0], values), node.shape)


def _along(node: Node, x: Tensor, axis: int, index: Tensor) -> Tensor:
    """Check the `index` of a gather or a scatter."""
    for other, (own, extent) in enumerate(zip(node.shape_of(index), node.shape_of(x), strict=True)):
        if other != axis:
            node.require(symbolic(own) <= extent, "the index is larger than the tensor")
    return node.indexing.checked(index, node.shape_of(x)[axis], node.name, wrap=False)


@converts("gather")
def _gather(node: Node, x: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    axis, rows = dim % max(x.ty.ndim, 1), node.row(x)
    found = _along(node, rows, axis, node.row(index))
    result = node.moved(rows, node.shape_of(found), lambda i, at: replaced(i, axis, at(*i)), found)
    return node.reshape(result, node.shape_of(index))


def _written(
    node: Node,
    x: Tensor,
    axes: list[int],
    keys: Tensor,
    values: Tensor,
    position: int = 0,
    combine: Combine | None = None,
    includes_old: bool = True,
) -> Tensor:
    """Write slices of `values` along `position` to the places that `keys` number within `axes`.

    The keys are sorted, so that each element finds its own updates. Unlike in TVM's scatters, no
    thread walks through all of them, and they apply in order on both devices.
    """
    shape = node.shape_of(x)
    if static(node.shape_of(keys)[0]) == 0:
        return x
    keys, order = ours.ranked(node, keys, 0, descending=False)
    numbers = node.compute([product(shape[axis] for axis in axes) + 1], lambda index: index[0])
    starts = ours.searched(node, keys, numbers, right=False)

    def update(index: Index, step: Scalar, *tensors: Tensor) -> tuple[Scalar, Scalar]:
        """The number of an element's updates, and the one that is `step` before their end."""
        x, values, order, starts = tensors
        key = raveled([index[axis] for axis in axes], [x.shape[axis] for axis in axes])
        others = [i for axis, i in enumerate(index) if axis not in axes]
        number = order(starts(key + 1) - step)
        return starts(key + 1) - starts(key), values(*others[:position], number, *others[position:])

    def last(index: Index, x: Tensor, *tensors: Tensor) -> Scalar:
        count, value = update(index, 1, x, *tensors)
        return tirx.if_then_else(count > 0, value, x(*index))

    def each(index: Index, step: Scalar, x: Tensor, *tensors: Tensor) -> tuple[Scalar, Scalar]:
        count, _ = update(index, 1, x, *tensors)
        steps = count + 1 if includes_old else tirx.max(count, 1)
        _, value = update(index, steps - step, x, *tensors)
        return steps, tirx.if_then_else(steps - step > count, x(*index), value)

    if combine is None:
        return node.compute(shape, last, x, values, order, starts)
    x, values = (node.tensor(t, widened(dtype_of(x))) for t in (x, values))
    return over_windows(node.emit, shape, each, x, values, order, starts, combine=combine)


@converts("index_put", "_unsafe_index_put")
def _index_put(
    node: Node, x: Tensor, indices: list[Tensor], values: Tensor, accumulate: bool
) -> Tensor:
    shape, values = node.shape_of(x), node.tensor(values, node.dtype)
    (first, mask), *others = [(a, given) for a, given in enumerate(indices) if given is not None]
    is_single = static(product(node.shape_of(values))) == 1
    if is_single and not others and not accumulate and dtype_of(mask) in _MASKS:  # No wait.
        after = [1] * (len(shape) - first - mask.ty.ndim)
        mask = node.reshape(mask, node.shape_of(mask) + after)
        return where(node, node.expand(mask, shape), node.reshape(values, []), x)
    places = _places(node, x, indices)

    def key(index: Index, extents: list[Size], *tensors: Tensor) -> Scalar:
        return raveled([broadcast(found, index) for found in tensors], extents)

    keys = node.compute(places.shape, key, [shape[a] for a in places.axes], *places.indices)
    whole = places.around(shape, places.shape)
    values = node.reshape(values, node.shape_of(values)[max(values.ty.ndim - len(whole), 0) :])
    values = node.reshape(node.expand(values, whole), places.around(shape, [product(places.shape)]))
    combine = tirx.Add if accumulate else None
    return _written(node, x, places.axes, node.flatten(keys), values, places.position, combine)


_REDUCTIONS: dict[str | None, Combine | None] = {
    None: None,
    **dict.fromkeys(["add", "sum"], tirx.Add),
    **dict.fromkeys(["multiply", "prod"], tirx.Mul),
    "amax": larger,
    "amin": smaller,
}


@converts("scatter", "scatter_reduce")
def _scatter(
    node: Node,
    x: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor = None,
    value: Value = None,
    reduce: str | None = None,
    include_self: bool = True,
) -> Tensor:
    if reduce not in _REDUCTIONS:
        raise NotImplementedError(f"reduce={reduce!r} is not supported")
    if 0 in map(static, node.shape_of(index)):
        return x
    axis, rows = dim % max(x.ty.ndim, 1), node.row(x)
    index = _along(node, rows, axis, node.row(index))
    shape = node.shape_of(index)
    if is_tensor(src):
        for own, extent in zip(shape, node.shape_of(src := node.row(src)), strict=True):
            node.require(symbolic(own) <= extent, "the index is larger than the source")
        values = node.moved(src, shape, lambda index: index)
    else:
        values = node.expand(node.tensor(value, node.dtype), shape)

    def key(i: Index, index: Tensor, extents: list[Size]) -> Scalar:
        return raveled(replaced(i, axis, index(*i)), extents)

    keys, axes = node.compute(shape, key, index, node.shape_of(rows)), list(range(len(shape)))
    keys, values, combine = node.flatten(keys), node.flatten(values), _REDUCTIONS[reduce]
    result = _written(node, rows, axes, keys, values, 0, combine, include_self)
    return node.reshape(result, node.shape_of(x))


@converts("scatter_add")
def _scatter_add(node: Node, x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return _scatter(node, x, dim, index, src, reduce="add")
