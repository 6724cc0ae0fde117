"""Matrix products, convolutions and pools. TVM misplaces their padding, and sums halves as such."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tvm import relax, tirx

from ..._ops.core.call import product
from .._arithmetic import Scalar, larger
from .._indexing import Size, Tensor, simplified, symbolic
from .._windows import over_windows
from .elementwise import mapped
from .node import HALVES, Converter, Node, are_equal, equals
from .shapes import padded


def _sum_type(node: Node) -> str:
    return "float32" if node.dtype(0) in HALVES else node.dtype(0)


def _product(node: Node) -> Tensor:
    node.broadcast([-1, -2])
    left, right = node.shape(0), node.shape(1)
    inner = -2 if len(right) > 1 else -1
    left[-1] = right[inner] = left[-1] if type(left[-1]) is int else right[inner]
    node.match(0, left)
    node.match(1, right)
    return relax.op.matmul(node.tensor(0), node.tensor(1), _sum_type(node))


def _gemm(node: Node) -> Tensor:
    alpha, beta = node.attributes["alpha"], node.attributes["beta"]
    if len(node.shape(0)) != 2:
        return None
    a, b = (
        relax.op.permute_dims(node.tensor(i)) if node.attributes[key] else node.tensor(i)
        for i, key in enumerate(("transA", "transB"))
    )

    def scaled(x: Scalar, by: float) -> Scalar:
        return x if by == 1 else (x if "float" in str(x.ty) else x.astype("float64")) * by

    result = _product(node.given(a, b))
    if node[2] is None or beta == 0:
        return mapped(node.given(result), lambda x: scaled(x, alpha), node.dtype(0))
    both = node.given(result, node[2])
    return mapped(both, lambda x, c: scaled(x, alpha) + scaled(c, beta), node.dtype(0))


def _einsum(node: Node) -> Tensor:
    """TVM's converter makes a kernel at once, which would hide a reduction over nothing."""
    equation = node.attributes["equation"].replace(" ", "")
    operands = []
    extents: dict[object, Size] = {}
    for i, term in enumerate(equation.split("->")[0].split(",")):
        # An extent that TVM cannot compare is neither checked nor broadcast by it.
        shape, (head, _, tail) = node.shape(i), term.partition("...")
        rest = range(len(head) + len(tail) - len(shape), 0)
        labels = [*head, *map(str, rest), *tail]
        pairs = zip(labels, shape, strict=True)
        node.match(i, [n if are_equal(n, 1) else extents.setdefault(key, n) for key, n in pairs])
        operands.append(node.wide(i))
    return node.narrow(relax.op.einsum(operands, equation))


@dataclass
class _Sliding:
    """How a window moves along one axis."""

    extent: Size
    taps: int
    stride: int
    dilation: int
    before: Size
    after: Size

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def share(self, total: Size, auto_pad: str) -> None:
        """Split the padding between the two ends."""
        total = simplified(tirx.max(symbolic(total), 0))
        self.before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        self.after = total - self.before

    def places(self, rounds_up: bool = False) -> Size:
        """A window that sticks out must still start in the data, or before it."""
        room = symbolic(self.before + self.extent + self.after - self.span)
        if not rounds_up:
            return room // self.stride + 1
        last = symbolic(self.before + self.extent - 1)
        return tirx.min(room + self.stride - 1, last) // self.stride + 1


def _slidings(node: Node, kernel: list[int], is_transposed: bool = False) -> list[_Sliding]:
    extents, auto_pad = node.shape(0)[2:], node.attributes["auto_pad"]
    strides, dilations = (
        node.attributes.get(k, [1] * len(extents)) for k in ("strides", "dilations")
    )
    pads = node.attributes.get("pads", [0] * 2 * len(extents))
    node.require(auto_pad in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), "unknown auto_pad")
    node.require(auto_pad == "NOTSET" or not any(pads), "it has both pads and auto_pad")
    node.require(min(strides + dilations) > 0 and min(pads) >= 0, "its window is not valid")
    node.require(all(type(taps) is int for taps in kernel), "the size of its window is not known")
    node.require(node.attributes.get("kernel_shape", kernel) == kernel, "kernel_shape is wrong")
    columns = extents, kernel, strides, dilations, pads[: len(extents)], pads[len(extents) :]
    axes = [_Sliding(*row) for row in zip(*columns, strict=True)]
    for axis in axes if auto_pad.startswith("SAME") and not is_transposed else []:
        axis.share(
            (axis.extent - 1) // axis.stride * axis.stride + axis.span - axis.extent, auto_pad
        )
    return axes


def _convolved(node: Node, x: Tensor, weights: Tensor, axes: list[_Sliding]) -> Tensor:
    pads = [simplified(n) for n in [a.before for a in axes] + [a.after for a in axes]]
    for axis in axes:
        node.require(axis.places() > 0, "its window is larger than its input")
    if not all(type(n) is int and n >= 0 for n in pads):
        x = padded(node.given(x), [0, 0, *pads[: len(axes)], 0, 0, *pads[len(axes) :]])
        pads = [0] * len(pads)
    result = getattr(relax.op.nn, f"conv{len(axes)}d")(
        x,
        weights,
        strides=[axis.stride for axis in axes],
        padding=pads,
        dilation=[axis.dilation for axis in axes],
        groups=node.attributes["group"],
        out_dtype=_sum_type(node),
    )
    if node[2] is not None:
        node.match(2, node.given(weights).shape(0)[:1])
        result += relax.op.expand_dims(node.wide(2), list(range(1, len(axes) + 1)))
    return node.narrow(result)


def _conv(node: Node) -> Tensor:
    (batch, _, *extents), (_, channels, *kernel) = node.shape(0), node.shape(1)
    node.match(0, [batch, channels * node.attributes["group"], *extents])
    return _convolved(node, node.tensor(0), node.tensor(1), _slidings(node, kernel))


def _conv_transpose(node: Node) -> Tensor:
    """As a convolution, by the mirrored weights, of the input with gaps between its pixels."""
    (batch, _, *extents), (channels, each, *kernel) = node.shape(0), node.shape(1)
    node.match(0, [batch, channels, *extents])
    axes, groups = _slidings(node, kernel, is_transposed=True), node.attributes["group"]
    strides, auto_pad = [axis.stride for axis in axes], node.attributes["auto_pad"]
    wanted = node.attributes.get("output_shape", [])[-len(axes) :]
    extras = node.attributes.get("output_padding", [0] * len(axes))
    node.require(channels % groups == 0, "its groups do not fit")
    for i, (axis, extra) in enumerate(zip(axes, extras, strict=True)):
        whole = (axis.extent - 1) * axis.stride + axis.span + extra
        if wanted:
            axis.share(whole - wanted[i], auto_pad)
            axis.after = whole - wanted[i] - axis.before
        elif auto_pad.startswith("SAME"):
            axis.share(whole - axis.extent * axis.stride, auto_pad)
        axis.before, axis.after = axis.span - 1 - axis.before, axis.span - 1 - axis.after + extra
        axis.extent, axis.stride = (axis.extent - 1) * axis.stride + 1, 1

    def spread(index: list[Scalar], x: Tensor) -> Scalar:
        pairs = list(zip(index[2:], strides, strict=True))
        pixel = x(*index[:2], *(i // stride for i, stride in pairs))
        is_pixel = tirx.all(*(equals(i.astype("int64") % stride, 0) for i, stride in pairs))
        return tirx.Select(is_pixel, pixel, tirx.const(0, pixel.ty))

    def mirrored(index: list[Scalar], weights: Tensor) -> Scalar:
        taps = (n - 1 - i for i, n in zip(index[2:], kernel, strict=True))
        return weights(index[0] // each * (channels // groups) + index[1], index[0] % each, *taps)

    x = node.compute([batch, channels, *(axis.extent for axis in axes)], spread, node.tensor(0))
    weights = node.compute([each * groups, channels // groups, *kernel], mirrored, node.tensor(1))
    return _convolved(node, x, weights, axes)


def _pooled(
    node: Node,
    term: Callable[[Scalar, Scalar, Scalar], Scalar],
    combine: Callable[[Scalar, Scalar], Scalar] = tirx.Add,
    leading: list[Size] | None = None,
) -> Tensor:
    """`term` takes a pixel, whether that is in the data, and whether it is in the padded data."""
    axes = _slidings(node, node.attributes["kernel_shape"])
    shape = [simplified(axis.places(bool(node.attributes.get("ceil_mode")))) for axis in axes]
    for places in shape:
        node.require(places > 0, "its window is larger than its input")

    def window(
        index: list[Scalar], step: Scalar, x: Tensor, pads: list[Size]
    ) -> tuple[Size, Scalar]:
        source, inside, within = index[:2], [], []
        for i, axis in enumerate(axes):
            tap = step // product(later.taps for later in axes[i + 1 :]) % axis.taps
            place = index[2 + i] * axis.stride + tap * axis.dilation - pads[2 * i]
            source.append(place)
            inside += [place >= 0, place < x.shape[2 + i]]
            within.append(place < x.shape[2 + i] + pads[2 * i + 1])
        count = product(axis.taps for axis in axes)
        return count, term(x(*source), tirx.all(*inside), tirx.all(*within))

    pads = [symbolic(n) for axis in axes for n in (axis.before, axis.after)]
    shape = [*(leading or node.shape(0)[:2]), *shape]
    return over_windows(node.emit, shape, window, node.wide(0), pads, combine=combine)


def _max_pool(node: Node) -> Tensor:
    def term(pixel: Scalar, inside: Scalar, _: Scalar) -> Scalar:
        is_float = "float" in str(pixel.ty)
        least = tirx.const(-math.inf, pixel.ty) if is_float else tirx.min_value(str(pixel.ty))
        return tirx.if_then_else(inside, pixel, least)

    node.attributes.ignore("storage_order")  # That of the indices, which are not supported.
    return node.narrow(_pooled(node, term, larger))


def _average_pool(node: Node) -> Tensor:
    counts_pads, dilation = (
        node.attributes.get("count_include_pad"),
        node.attributes.get("dilations"),
    )
    if counts_pads and node.attributes.get("ceil_mode") and max(dilation or [1]) > 1:
        raise NotImplementedError("runtimes differ on the size of a dilated window that sticks out")
    totals = _pooled(node, lambda x, inside, _: tirx.if_then_else(inside, x, tirx.const(0, x.ty)))
    counts = _pooled(
        node, lambda _, *flags: flags[bool(counts_pads)].astype("int32"), leading=[1, 1]
    )
    return mapped(node.given(totals, counts), lambda x, n: x / tirx.max(n, 1), node.dtype(0))


def _lp_pool(node: Node) -> Tensor:
    p = float(node.attributes["p"])

    def term(x: Scalar, inside: Scalar, _: Scalar) -> Scalar:
        return tirx.if_then_else(inside, tirx.power(tirx.abs(x), p), tirx.const(0, x.ty))

    totals = node.given(_pooled(node, term))
    return mapped(totals, lambda x: tirx.power(x, tirx.const(1 / p, x.ty)), node.dtype(0))


CONVERTERS: dict[str, Converter] = {
    "MatMul": lambda node: node.narrow(_product(node)),
    "Gemm": _gemm,
    "Einsum": _einsum,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "LpPool": _lp_pool,
}
