"""Resizing, one axis at a time. TVM's own works the scale out from the sizes, even if it is given.

Each importer says where the new pixels lie among the old ones, since libraries round that
differently, and a nearest neighbour depends on the last bit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from tvm import relax, tirx

from .._ops.core.call import static
from .._tvm.emitter import Emitter
from ._arithmetic import Scalar
from ._indexing import Size, Tensor, compute, symbolic
from ._windows import over_windows


@dataclass(frozen=True)
class Filter:
    cubic: float | None = None
    """The coefficient of a cubic filter, or None for a linear one."""
    drops_outside: bool = False
    """Whether pixels beyond the edge are left out. Otherwise they repeat the edge."""

    @property
    def radius(self) -> int:
        return 1 if self.cubic is None else 2

    def weight(self, distance: Scalar) -> Scalar:
        d, a = tirx.abs(distance), self.cubic
        if a is None:
            return tirx.max(1 - d, 0)
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) * (d - 2)
        return tirx.Select(d < 1, near, tirx.Select(d < 2, far, d * 0))


def _at(index: list[Scalar], axis: int, x: Tensor, place: Scalar) -> Scalar:
    inside = tirx.max(tirx.min(place.astype("int64"), x.shape[axis] - 1), 0)
    return x(*index[:axis], inside, *index[axis + 1 :])


def _shape_with(emit: Emitter, x: Tensor, axis: int, places: Tensor) -> list[Size]:
    shape = emit.operand(x).shape
    return [*shape[:axis], *emit.operand(places).shape, *shape[axis + 1 :]]


def nearest(
    emit: Emitter, x: Tensor, axis: int, places: Tensor, rounded: Callable[[Scalar], Scalar]
) -> Tensor:
    """The pixels of `x` at a vector of `places` along an axis that is not empty."""

    def element(index: list[Scalar], x: Tensor, places: Tensor) -> Scalar:
        return _at(index, axis, x, rounded(places(index[axis])))

    return compute(emit, _shape_with(emit, x, axis, places), element, x, places)


def filtered(
    emit: Emitter, x: Tensor, axis: int, places: Tensor, kind: Filter, scale: Tensor = None
) -> Tensor:
    """Interpolate `x` at a vector of `places` along an axis that is not empty.

    Against aliasing, a scalar `scale` under 1 widens the filter. All are float32, or all float64.
    """
    scale = relax.const(1, emit.operand(x).dtype) if scale is None else scale

    def tap(place: Scalar, step: Scalar, scale: Tensor, extent: Size) -> list[Scalar]:
        """The number of pixels that the filter covers, then one of them, and its weight."""
        narrowing = tirx.min(scale(), 1)
        reach = tirx.ceil(kind.radius / narrowing).astype("int64")
        pixel = tirx.floor(place).astype("int64") + 1 - reach + step
        weight = kind.weight((pixel.astype(place.ty) - place) * narrowing)
        if kind.drops_outside:
            weight = tirx.Select(tirx.all(pixel >= 0, pixel < extent), weight, weight * 0)
        return [2 * reach, pixel, weight]

    def total(
        index: list[Scalar], step: Scalar, places: Tensor, scale: Tensor, extent: Size
    ) -> tuple[Scalar, Scalar]:
        count, _, weight = tap(places(index[0]), step, scale, extent)
        return count, weight

    def element(index: list[Scalar], step: Scalar, *tensors: Tensor) -> tuple[Scalar, Scalar]:
        x, places, scale, totals = tensors
        count, pixel, weight = tap(places(index[axis]), step, scale, x.shape[axis])
        term = weight / totals(index[axis]) * _at(index, axis, x, pixel)
        # An infinite pixel with no weight must not make a NaN.
        return count, tirx.Select(tirx.EQ(weight, tirx.const(0, weight.ty)), weight, term)

    shape, extent = _shape_with(emit, x, axis, places), emit.operand(x).shape[axis]
    totals = over_windows(emit, [shape[axis]], total, places, scale, extent)
    return over_windows(emit, shape, element, x, places, scale, totals)


def widened(emit: Emitter, x: Tensor) -> Tensor:
    """As float32, or as float64 if that would lose bits."""
    dtype = emit.operand(x).dtype
    wide = "float32" if dtype == "float32" or not dtype.endswith(("32", "64")) else "float64"
    return x if wide == dtype else emit.builder.emit(relax.op.astype(x, wide))


def narrowed(emit: Emitter, x: Tensor, dtype: str) -> Tensor:
    """The reverse of `widened`. Integers are rounded, and saturate."""
    if "int" in dtype:
        limits = np.iinfo(dtype)
        x = relax.op.clip(relax.op.round(x), float(limits.min), float(limits.max))
    return x if emit.operand(x).dtype == dtype else emit.builder.emit(relax.op.astype(x, dtype))


def interpolate(
    emit: Emitter,
    x: Tensor,
    sizes: Sequence[Size],
    scales: Sequence[float | None],
    mode: str,
    align_corners: bool = False,
    antialias: bool = False,
) -> Tensor:
    """PyTorch's ``interpolate`` of the last axes, whose `sizes` the caller has worked out.

    `mode` is ``nearest``, ``nearest-exact``, ``linear`` or ``cubic``. A scale may be None.
    """
    given, is_nearest = emit.operand(x), mode.startswith("nearest")
    x = given.value if is_nearest else widened(emit, given.value)
    dtype = "float32" if is_nearest else emit.operand(x).dtype
    kind = Filter((-0.5 if antialias else -0.75) if mode == "cubic" else None, antialias)

    def ratio(_: list[Scalar], extent: Size, size: Size) -> Scalar:
        quotient = (extent - align_corners).astype(dtype) / tirx.max(size - align_corners, 1)
        return tirx.Select(size > int(align_corners), quotient, tirx.const(0, dtype))

    def place(index: list[Scalar], step: Tensor, is_kept: Size) -> Scalar:
        i = index[0].astype(dtype)
        if mode == "nearest" or (align_corners and not antialias):
            return i * step()
        return tirx.Select(is_kept > 0, i, (i + 0.5) * step() - (0 if is_nearest else 0.5))

    axes = range(len(given.shape) - len(sizes), len(given.shape))
    for axis, size, scale in zip(axes, map(symbolic, sizes), scales, strict=True):
        extent = given.shape[axis]
        if scale and not align_corners:
            step = relax.const(1 / scale, dtype)
        elif static(size) is None or static(size) != static(extent):
            step = compute(emit, [], ratio, extent, size)
        else:
            continue
        # PyTorch's filters, but for the plain cubic, leave an axis alone if its size stays.
        is_kept = tirx.EQ(size, extent).astype("int64") * (mode == "linear" or antialias)
        places = compute(emit, [size], place, step, is_kept)
        if is_nearest:
            x = nearest(emit, x, axis, places, tirx.floor)
        else:
            shrink = emit.builder.emit(relax.const(1, dtype) / step) if antialias else None
            x = filtered(emit, x, axis, places, kind, shrink)
    return x if is_nearest else narrowed(emit, x, given.dtype)
