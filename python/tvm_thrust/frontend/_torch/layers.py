"""Matrix products, convolutions, pooling and resizing."""

import functools
from collections.abc import Callable

from tvm import relax, tirx

from ..._ops.core.call import product
from .._arithmetic import Scalar, larger
from .._indexing import Size, Tensor, symbolic
from .._resize import interpolate
from .._roi_align import roi_align
from .._windows import over_windows
from .node import Index, Node, converts, raveled, replaced, widened
from .shapes import select

Span = Callable[[int, Scalar, Size, Size], tuple[Scalar, Scalar, int]]
"""From a pooled axis, a place on it, and its old and new extents: a window's start, size, step."""


@converts("mm", "bmm")
def _matmul(node: Node, x: Tensor, mat2: Tensor) -> Tensor:
    *batch, _, inner = node.shape_of(x)
    mat2 = node.with_shape(mat2, [*batch, inner, node.shape_of(mat2)[-1]])
    return node.emit.builder.emit(relax.op.matmul(x, mat2, widened(node.dtype)))


@converts("addmm")
def _addmm(node: Node, x: Tensor, mat1: Tensor, mat2: Tensor, beta: float, alpha: float) -> Tensor:
    def scaled(tensor: Tensor, factor: float) -> Tensor:
        tensor = node.tensor(tensor, wide := widened(node.dtype))
        return tensor if factor == 1 else node.map(tirx.Mul, tensor, node.tensor(factor, wide))

    result = scaled(_matmul(node, mat1, mat2), alpha)
    return node.map(tirx.Add, result, scaled(x, beta)) if beta else result


def _each(sizes: list[int], count: int) -> list[int]:
    return list(sizes) * (count // len(sizes))


@converts("convolution")
def _convolution(
    node: Node,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tensor:
    rank, (rows, columns, *kernel) = x.ty.ndim - 2, node.shape_of(weight)
    stride, padding, dilation = (_each(sizes, rank) for sizes in (stride, padding, dilation))
    reach = [d * (k - 1) for d, k in zip(dilation, kernel, strict=True)]

    def spread(index: Index, x: Tensor) -> Scalar:
        """A transposed convolution is a plain one of the input with zeros in between."""
        source, found = index[:2], []
        for i, n, step, pad, far in zip(index[2:], list(x.shape)[2:], stride, padding, reach):  # noqa: B905
            source.append((place := i + pad - far) // step)
            found += [place >= 0, place < n * step, place % step < 1]
        return tirx.if_then_else(tirx.all(*found), x(*source), tirx.const(0, node.dtype))

    def turned(index: Index) -> Index:
        flipped = (k - 1 - i for k, i in zip(kernel, index[2:], strict=True))
        return [index[0] // columns * (rows // groups) + index[1], index[0] % columns, *flipped]

    if transposed:
        extents = (n + far for n, far in zip(node.shape[2:], reach, strict=True))
        x = node.compute([*node.shape_of(x)[:2], *extents], spread, x)
        weight = node.moved(weight, [columns * groups, rows // groups, *kernel], turned)
        stride, padding = [1] * rank, [0] * rank
    convolve, wide = getattr(relax.op.nn, f"conv{rank}d"), widened(node.dtype)
    result = convolve(x, weight, stride, padding, dilation, groups, out_dtype=wide)
    result = node.emit.builder.emit(result)
    if bias is None:
        return result
    bias = node.reshape(node.tensor(bias, wide), node.shape_of(bias) + [1] * rank)
    return node.map(tirx.Add, result, bias)


def _pooled(
    node: Node,
    x: Tensor,
    rank: int,
    span: Span,
    term: Callable[..., Scalar],
    combine: Callable[[Scalar, Scalar], Scalar],
    padding: Scalar,
    *tensors: Tensor,
) -> Tensor:
    """Combine ``term(element, its number in the plane, index, *tensors)`` over each window."""

    def window(
        index: Index, step: Scalar, sizes: list[Size], x: Tensor, *tensors: Tensor
    ) -> tuple[Scalar, Scalar]:
        plane, count = list(x.shape)[-rank:], symbolic(1)
        places: list[Scalar] = []
        for axis in reversed(range(rank)):
            start, size, gap = span(axis, index[axis - rank], plane[axis], sizes[axis])
            places.insert(0, start + tirx.truncmod(tirx.truncdiv(step, count), size) * gap)
            count *= size
        inside = (tirx.all(i >= 0, i < n) for i, n in zip(places, plane, strict=True))
        value = term(x(*index[:-rank], *places), raveled(places, plane), index, *tensors)
        return count, tirx.if_then_else(tirx.all(*inside), value, padding)

    sizes = list(map(symbolic, node.shape[-rank:]))
    return over_windows(node.emit, node.shape, window, sizes, x, *tensors, combine=combine)


def _sliding(rank: int, kernel: list[int], stride: list[int], *others: list[int]) -> Span:
    sizes, steps, pads, gaps = (_each(given, rank) for given in (kernel, stride or kernel, *others))
    return lambda axis, i, *_: (i * steps[axis] - pads[axis], symbolic(sizes[axis]), gaps[axis])


def _adaptive(_: int, i: Scalar, old: Size, new: Size) -> tuple[Scalar, Scalar, int]:
    return i * old // new, ((i + 1) * old + new - 1) // new - i * old // new, 1


def _rank(node: Node) -> int:
    return 3 if "3d" in str(node.fx.target) else 2


def _largest(node: Node, x: Tensor, span: Span) -> list[Tensor]:
    """The index is that of the first maximum, or of the last NaN."""
    x, none = node.tensor(x, dtype := widened(node.dtype)), tirx.max_value("int64")
    least = tirx.const(float("-inf"), dtype) if "float" in dtype else tirx.min_value(dtype)

    def place(value: Scalar, number: Scalar, index: Index, best: Tensor) -> Scalar:
        found = tirx.Select(tirx.EQ(value, best(*index)), number, none)
        return tirx.Select(tirx.isnan(value), -number, found)

    best = _pooled(node, x, _rank(node), span, lambda value, *_: value, larger, least)
    places = _pooled(node, x, _rank(node), span, place, tirx.min, none, best)
    return [best, node.map(tirx.abs, places)]


@converts("max_pool2d_with_indices", "max_pool3d_with_indices")
def _max_pool(node: Node, x: Tensor, ceil_mode: bool, **window: list[int]) -> list[Tensor]:
    return _largest(node, x, _sliding(_rank(node), *window.values()))


@converts("adaptive_max_pool2d", "adaptive_max_pool3d")
def _adaptive_max_pool(node: Node, x: Tensor, output_size: list[Size]) -> list[Tensor]:
    return _largest(node, x, _adaptive)


def _averaged(node: Node, x: Tensor, span: Span, pads: list[int], divisor: int | None) -> Tensor:
    """Without a `divisor`, count the places of a window that are within `pads` of the plane."""
    x, rank = node.tensor(x, dtype := widened(node.dtype)), _rank(node)

    def element(index: Index, sums: Tensor, plane: list[Size]) -> Scalar:
        counts = []
        for axis, (extent, pad) in enumerate(zip(plane, _each(pads, rank), strict=True)):
            start, size, _ = span(axis, index[axis - rank], extent, sums.shape[axis - rank])
            counts.append(tirx.min(start + size, extent + pad) - tirx.max(start, -pad))
        return tirx.Div(sums(*index), symbolic(divisor or product(counts)).astype(dtype))

    sums = _pooled(node, x, rank, span, lambda value, *_: value, tirx.Add, tirx.const(0, dtype))
    return node.compute(node.shape, element, sums, node.emit.operand(x).shape[-rank:])


@converts("avg_pool2d", "avg_pool3d")
def _avg_pool(
    node: Node,
    x: Tensor,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
    **window: list[int],
) -> Tensor:
    span = _sliding(_rank(node), *window.values(), [1])
    return _averaged(
        node, x, span, window["padding"] if count_include_pad else [0], divisor_override
    )


@converts("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _adaptive_avg_pool(node: Node, x: Tensor, output_size: list[Size]) -> Tensor:
    return _averaged(node, x, _adaptive, [0], None)


def _upsample(
    mode: str,
    node: Node,
    x: Tensor,
    output_size: list[Size] | None,
    align_corners: bool = False,
    scale_factors: list[float] | None = None,
    **scales: float | None,
) -> Tensor:
    if "float" not in node.dtype and "nearest" not in mode:
        raise NotImplementedError("PyTorch filters integers in a fixed point of its own")
    sizes, antialias = node.shape[2:], "_aa" in str(node.fx.target)
    node.require(symbolic(product(node.shape_of(x)[2:])) > 0, "the image is empty")
    factors: list[float | None] = [*(scale_factors or scales.values())] or [None] * len(sizes)
    return interpolate(node.emit, x, sizes, factors, mode, align_corners, antialias)


RESIZES = {
    **{f"upsample_nearest{rank}d": "nearest" for rank in (1, 2, 3)},
    **{f"_upsample_nearest_exact{rank}d": "nearest-exact" for rank in (1, 2, 3)},
    **{f"upsample_{name}d": "linear" for name in ("linear1", "bilinear2", "trilinear3")},
    "_upsample_bilinear2d_aa": "linear",
    **dict.fromkeys(["upsample_bicubic2d", "_upsample_bicubic2d_aa"], "cubic"),
}
for _name, _mode in RESIZES.items():
    converts(_name)(functools.partial(_upsample, _mode))


@converts("torchvision::roi_align")
def _roi_align(
    node: Node,
    x: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: Size,
    pooled_width: Size,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    images = node.tensor(select(node, rois, 1, 0), "int64")
    images = node.indexing.checked(images, node.shape_of(x)[0], node.name, wrap=False)
    boxes = node.moved(rois, replaced(node.shape_of(rois), 1, 4), lambda i: [i[0], i[1] + 1])
    bins = [pooled_height, pooled_width]
    return roi_align(node.emit, x, boxes, images, bins, spatial_scale, sampling_ratio, aligned)
