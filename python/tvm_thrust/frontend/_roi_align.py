"""RoiAlign, with a thread for each bin. TVM's misplaces aligned boxes, and has no GPU kernel."""

import functools
import itertools
from collections.abc import Sequence

from tvm import relax, tirx

from .._tvm.emitter import Emitter
from ._arithmetic import Scalar, larger
from ._indexing import Size, Tensor, compute
from ._resize import narrowed, widened
from ._windows import let, over_windows


def _neighbours(axis: tuple[Scalar, Size]) -> list[tuple[Scalar, Scalar]]:
    """The two pixels around a place on an axis of some extent, each with its weight."""
    place, extent = axis
    place = tirx.min(tirx.max(place, 0), (extent - 1).astype(place.ty))
    low = tirx.max(tirx.min(place.astype("int64"), extent - 1), 0)
    share = place - low.astype(place.ty)
    return [(low, 1 - share), (tirx.min(low + 1, extent - 1), share)]


def roi_align(
    emit: Emitter,
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    bins: Sequence[Size],
    scale: float,
    samples: int,
    aligned: bool,
    takes_max: bool = False,
) -> Tensor:
    """Pool `x` [N, C, H, W] over `boxes` [K, 4] of x1, y1, x2, y2, to [K, C, *bins].

    `images` [K] must have passed `Indexing.checked`. A bin has `samples` on each axis, or one for
    each pixel if that is not positive. `takes_max` is ONNX's: the largest weighted pixel.
    """
    given = emit.operand(x)
    x = widened(emit, given.value)
    dtype, count = emit.operand(x).dtype, emit.operand(boxes).shape[0]
    zero = tirx.const(0, dtype)
    corners = relax.op.astype(boxes, dtype) * relax.const(scale, dtype)
    corners = emit.builder.emit(corners - relax.const(0.5 * aligned, dtype))

    def bin_size(index: list[Scalar], corners: Tensor, bins: list[Size]) -> Scalar:
        box, axis = index
        size = corners(box, 3 - axis) - corners(box, 1 - axis)
        size = size if aligned else tirx.max(size, 1)
        return size / tirx.Select(axis < 1, bins[0], bins[1]).astype(dtype)

    def grid(size: Scalar) -> Scalar:
        if samples > 0:
            return tirx.const(samples, "int64")
        is_sane = tirx.all(size > 0, size < 2**31)  # Neither NaN nor infinite.
        return tirx.Select(is_sane, tirx.ceil(size), zero).astype("int64")

    def sample(index: list[Scalar], step: Scalar, *tensors: Tensor) -> tuple[Scalar, Scalar]:
        (box, channel, *cell), (x, corners, sizes, images) = index, tensors
        grids = [grid(sizes(box, axis)) for axis in range(2)]
        columns = tirx.max(grids[1], 1)
        steps, places = grids[0] * grids[1], []
        for axis, own in enumerate((tirx.truncdiv(step, columns), tirx.truncmod(step, columns))):
            size = sizes(box, axis)
            within = (own.astype(dtype) + 0.5) * size / tirx.max(grids[axis], 1).astype(dtype)
            places.append(corners(box, 1 - axis) + cell[axis].astype(dtype) * size + within)

        def pixel(*places: Scalar) -> Scalar:
            axes = list(zip(places, list(x.shape)[2:], strict=True))
            terms = [
                down * across * x(images(box), channel, row, column)
                for (row, down), (column, across) in itertools.product(*map(_neighbours, axes))
            ]
            inside = (tirx.all(place >= -1, place <= n.astype(dtype), n > 0) for place, n in axes)
            value = functools.reduce(tirx.max if takes_max else tirx.Add, terms)
            return tirx.if_then_else(tirx.all(*inside), value, zero)

        return steps, let(places, pixel) / (1 if takes_max else steps.astype(dtype))

    sizes = compute(emit, [count, 2], bin_size, corners, [tirx.Cast("int64", n) for n in bins])
    shape, combine = [count, given.shape[1], *bins], larger if takes_max else tirx.Add
    pooled = over_windows(emit, shape, sample, x, corners, sizes, images, combine=combine)
    return narrowed(emit, pooled, given.dtype)
