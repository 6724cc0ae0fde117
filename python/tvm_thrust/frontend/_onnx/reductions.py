"""Reductions, and the normalizations that are made of them."""

import math
from collections.abc import Callable

import numpy as np
from tvm import relax, tirx

from ..._ops.core.call import product, static
from .._arithmetic import Scalar, float_of, from_infinity, key_of
from .._indexing import Tensor, symbolic
from .elementwise import mapped
from .node import Converter, Node, Value, equals
from .ours import best
from .shapes import flattened, reshaped

Reduction = Callable[[Node, Tensor, list[int]], Tensor]
"""Of a tensor along some axes, which stay with an extent of 1."""

_MOST_IN_FLOAT32 = 1 << 14
"""TVM adds one term at a time on a CPU, so a longer sum would lose digits."""


def _total(node: Node, x: Tensor, axes: list[int]) -> Tensor:
    given = node.given(x)
    count = static(product(given.shape(0)[axis] for axis in axes))
    is_long = given.dtype(0) == "float32" and (count is None or count > _MOST_IN_FLOAT32)
    terms = given.cast(0, "float64") if is_long else x
    return given.narrow(relax.op.sum(terms, axes, keepdims=True)) if axes else x


def _mean(node: Node, x: Tensor, axes: list[int]) -> Tensor:
    """That of nothing is 0, as in ONNX Runtime."""

    def element(index: list[Scalar], totals: Tensor, count: Scalar) -> Scalar:
        return tirx.div(totals(*index), tirx.max(count, 1).astype(totals.dtype))

    totals = node.given(_total(node, x, axes))
    count = symbolic(product(node.given(x).shape(0)[axis] for axis in axes))
    return node.compute(totals.shape(0), element, totals.tensor(0), count)


def _extreme_integer(node: Node, x: Tensor, axes: list[int], is_max: bool) -> Tensor:
    """That of nothing is the type's limit."""
    given = node.given(x)
    shape, limits = given.shape(0), np.iinfo(given.dtype(0))
    if len(axes) < len(shape) or static(product(shape)) is not None:
        return (relax.op.max if is_max else relax.op.min)(x, axes, keepdims=True)
    # TVM would give all of a run-time size, such as an NMS's boxes, to a single thread of the GPU.
    limit = relax.const(np.array([limits.min if is_max else limits.max], limits.dtype))
    flat = relax.op.concat([reshaped(given, [product(shape)]), limit])
    return relax.op.reshape(best(node, flat, 1, 0, is_max)[0], [1] * len(shape))


def _extreme(node: Node, x: Tensor, axes: list[int], is_max: bool = True) -> Tensor:
    given = node.given(x)
    dtype = given.dtype(0)
    if not axes:
        return x
    if "float" not in dtype:
        x = given.cast(0, "int32") if dtype == "bool" else x
        found = _extreme_integer(node, x, axes, is_max)
        return mapped(node.given(found), lambda y: y > 0, dtype) if dtype == "bool" else found
    if 0 in (static(given.shape(0)[axis]) for axis in axes):
        shape = [1 if axis in axes else extent for axis, extent in enumerate(given.shape(0))]
        return node.compute(shape, lambda _: tirx.const(-math.inf if is_max else math.inf, dtype))
    keys = mapped(given, lambda y: key_of(y, is_max), dtype.replace("float", "int"))
    # That of nothing is the integers' limit, which stands for no float.
    found = node.given(_extreme_integer(node, keys, axes, is_max))
    return mapped(found, lambda key: float_of(from_infinity(key, is_max)), dtype)


def _in_floats(function: Callable[[Scalar], Scalar], node: Node, x: Tensor) -> Tensor:
    return mapped(
        node.given(x), lambda y: function(y if "float" in str(y.ty) else y.astype("float64"))
    )


def _log_sum_exp(node: Node, x: Tensor, axes: list[int]) -> Tensor:
    x = x if "float" in node.given(x).dtype(0) else node.given(x).cast(0, "float64")
    most = node.given(_extreme(node, x, axes))
    shift = mapped(most, lambda y: tirx.Select(tirx.isfinite(y), y, tirx.const(0, y.ty)))
    return relax.op.log(_total(node, relax.op.exp(x - shift), axes)) + shift


def _p_norm(node: Node, x: Tensor, axes: list[int]) -> Tensor:
    p = node.attributes["p"]
    total = _total(node, mapped(node.given(x), lambda y: tirx.power(tirx.abs(y), float(p))), axes)
    return mapped(node.given(total), lambda y: tirx.power(y, tirx.const(1 / p, y.ty)))


_REDUCTIONS: dict[str, Reduction] = {
    "Sum": _total,
    "Mean": _mean,
    "Max": _extreme,
    "Min": lambda node, x, axes: _extreme(node, x, axes, is_max=False),
    "Prod": lambda _, x, axes: relax.op.prod(x, axes, keepdims=True) if axes else x,
    "SumSquare": lambda node, x, axes: _total(node, x * x, axes),
    "L1": lambda node, x, axes: _total(node, mapped(node.given(x), tirx.abs), axes),
    "L2": lambda node, x, axes: _in_floats(tirx.sqrt, node, _total(node, x * x, axes)),
    "LogSum": lambda node, x, axes: _in_floats(tirx.log, node, _total(node, x, axes)),
    "LogSumExp": _log_sum_exp,
}


def _reduce(reduction: Reduction) -> Converter:
    def convert(node: Node) -> Tensor:
        ndim, keeps = len(node.shape(0)), node.attributes["keepdims"]
        otherwise = [] if node.attributes.get("noop_with_empty_axes") else range(ndim)
        axes = sorted(set(node.axes(1, ndim) or otherwise))
        result = node.narrow(reduction(node, node.wide(0), axes))
        return result if keeps or not axes else relax.op.squeeze(result, axes)

    return convert


def _spatial(node: Node) -> list[int]:
    return list(range(2, len(node.shape(0))))


def _global(reduction: Reduction) -> Converter:
    return lambda node: node.narrow(reduction(node, node.wide(0), _spatial(node)))


def _best_index(node: Node, is_max: bool = True) -> Tensor:
    """TVM's gives -1 for a row of minus infinities. As in NumPy, a NaN wins."""
    axis, x, is_last = node.axis(), node.tensor(0), node.attributes.get("select_last_index")
    if not is_max and "float" in node.dtype(0):
        x, is_max = relax.op.negative(x), True
    index = best(node, relax.op.flip(x, axis) if is_last else x, 1, axis, is_max)[1]
    extent = symbolic(node.shape(0)[axis])
    if is_last:
        index = node.compute(
            node.given(index).shape(0), lambda i, y, n: n - 1 - y(*i), index, extent
        )
    return node.indexing.trust(index, extent)


def _arg(is_max: bool) -> Converter:
    def convert(node: Node) -> Tensor:
        index = _best_index(node, is_max)
        return index if node.attributes["keepdims"] else relax.op.squeeze(index, [node.axis()])

    return convert


def _hardmax(node: Node, axis: int) -> Tensor:
    def element(index: list[Scalar], best: Tensor) -> Scalar:
        found = best(*index[:axis], 0, *index[axis + 1 :])
        return tirx.EQ(found, index[axis].astype("int64")).astype("float32")

    return node.compute(node.shape(0), element, best(node, node.tensor(0), 1, axis, True)[1])


def _softmax(node: Node, axis: int) -> Tensor:
    return relax.op.nn.softmax(node.wide(0), axis)


def _log_softmax(node: Node, axis: int) -> Tensor:
    shifted = node.wide(0) - _extreme(node, node.wide(0), [axis])
    return shifted - relax.op.log(_total(node, relax.op.exp(shifted), [axis]))


def _along_rows(function: Callable[[Node, int], Tensor]) -> Converter:
    """Before opset 13, a row is all the axes from the given one on."""

    def convert(node: Node) -> Tensor:
        if node.opset >= 13 or node.axis() == len(node.shape(0)) - 1:
            return node.narrow(function(node, node.axis()))
        rows = function(node.given(flattened(node)), 1)
        return node.narrow(reshaped(node.given(rows), node.shape(0)))

    return convert


def _centred(node: Node, x: Tensor, axes: list[int]) -> tuple[Tensor, Tensor, Tensor]:
    """`x` less its mean, its variance, and its mean.

    TVM takes the variance as a difference of squares, which fails far from zero.
    """
    mean = _mean(node, x, axes)
    centred = node.emit.builder.emit(x - mean)
    return centred, _mean(node, centred * centred, axes), mean


def _normalized(node: Node, centred: Tensor, variance: Tensor, *affine: Tensor) -> Tensor:
    """`affine` is a scale, and a bias that may be None."""
    epsilon = node.attributes["epsilon"]
    node.attributes.ignore("stash_type")  # Nothing is kept in less than float32.

    def element(x: Scalar, *others: Scalar) -> Scalar:
        variance, scale, *bias = (other.astype(x.ty) for other in others)
        return sum(bias, x / tirx.sqrt(variance + epsilon) * scale)

    given = node.given(centred, variance, *(tensor for tensor in affine if tensor is not None))
    return mapped(given, element, node.dtype(0))


def _by_channel(node: Node, *inputs: int) -> list[Tensor]:
    """Vectors with an element for each channel, made to broadcast."""
    for i in inputs:
        node.match(i, node.shape(1)[:1])
    if len(shape := node.shape(0)) > 1:
        node.match(0, [shape[0], *node.shape(1), *shape[2:]])
    return [
        relax.op.expand_dims(node.wide(i), [axis - 1 for axis in _spatial(node)]) for i in inputs
    ]


def _batch_norm(node: Node) -> Tensor:
    node.attributes.ignore("momentum", "is_test")
    if node.attributes.get("training_mode") or node.outputs > 1:
        raise NotImplementedError("it is in training mode")
    scale, bias, mean, variance = _by_channel(node, 1, 2, 3, 4)
    x = node.given(node.wide(0))
    return _normalized(node, x[0] - x.narrow(mean), variance, scale, bias)


def _instance_norm(node: Node) -> Tensor:
    affine = _by_channel(node, 1, 2)
    return _normalized(node, *_centred(node, node.wide(0), _spatial(node))[:2], *affine)


def _group_norm(node: Node) -> Tensor:
    (batch, channels, *rest), groups = node.shape(0), node.attributes["num_groups"]
    channels = channels if node.opset < 21 else node.shape(1)[0]
    node.match(0, [batch, channels, *rest])
    node.require(equals(channels % groups, 0), "its groups do not fit")
    grouped = [batch, groups, channels // groups, product(rest)]
    x = node.given(reshaped(node, grouped)).wide(0)
    each = [groups, 1 if node.opset < 21 else channels // groups, 1]
    affine = [relax.op.reshape(node.tensor(i), each) for i in (1, 2)]
    return reshaped(
        node.given(_normalized(node, *_centred(node, x, [2, 3])[:2], *affine)), node.shape(0)
    )


def _layer_norm(node: Node) -> list[Value]:
    x, axes = node.wide(0), list(range(node.axis(-1), len(node.shape(0))))
    centred, variance, mean = _centred(node, x, axes)
    results = [_normalized(node, centred, variance, node.tensor(1), node.tensor(2))]
    if node.outputs > 1 and node.attributes.get("stash_type", 1) == 1:
        epsilon = node.attributes["epsilon"]
        inverse = mapped(node.given(variance), lambda v: tirx.rsqrt(v + epsilon), "float32")
        results += [node.given(mean).cast(0, "float32"), inverse]
    return results


def _rms_norm(node: Node) -> Tensor:
    x, axes = node.wide(0), list(range(node.axis(), len(node.shape(0))))
    return node.narrow(_normalized(node, x, _mean(node, x * x, axes), node.tensor(1)), 1)


def _lp_norm(node: Node) -> Tensor:
    both = node.given(node[0], _p_norm(node, node.wide(0), [node.axis()]))
    return mapped(both, lambda x, norm: tirx.Select(norm <= 0, norm, x / norm))


def _skip_layer_norm(node: Node) -> Tensor:
    node.attributes.setdefault("epsilon", 1e-12)
    terms = (node[i] for i in (0, 1, 4) if node[i] is not None)
    x = mapped(node.given(*terms), lambda first, *others: sum(others, first))
    return _layer_norm(node.given(x, node[2], node[3]))[0]


def _embed_layer_norm(node: Node) -> Tensor:
    node.attributes.ignore("mask_index_type")  # That of its second output.
    places = node.compute(node.shape(0)[1:], lambda index: index[0].astype("int64"))
    pairs = [(2, node[0]), (3, places if node[8] is None else node[8]), (4, node[1])]
    words, positions, *segments = (
        node.indexing.take(node.tensor(i), node.given(ids).tensor(0), 0, node.name, wrap=False)
        for i, ids in pairs
        if ids is not None
    )
    return _skip_layer_norm(node.given(words, positions, node[5], node[6], *segments))


CONVERTERS: dict[str, Converter] = {
    **{f"Reduce{name}": _reduce(reduction) for name, reduction in _REDUCTIONS.items()},
    "GlobalAveragePool": _global(_mean),
    "GlobalMaxPool": _global(_extreme),
    "GlobalLpPool": _global(_p_norm),
    "ArgMax": _arg(True),
    "ArgMin": _arg(False),
    "Hardmax": _along_rows(_hardmax),
    "Softmax": _along_rows(_softmax),
    "LogSoftmax": _along_rows(_log_softmax),
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": _instance_norm,
    "GroupNormalization": _group_norm,
    "LayerNormalization": _layer_norm,
    "LpNormalization": _lp_norm,
    "RMSNormalization": _rms_norm,
    "com.microsoft.EmbedLayerNormalization": _embed_layer_norm,
    "com.microsoft.SkipLayerNormalization": _skip_layer_norm,
}
