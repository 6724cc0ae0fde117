"""Operators on single elements, where TVM's lose NaN, precision or an attribute, or can crash."""

import functools
import math
from collections.abc import Callable

import numpy as np
from tvm import relax, tirx

from ..._ops.core.call import product, static
from ..._ops.core.dtypes import NUMBERS
from .._arithmetic import (
    Scalar,
    broadcast,
    fmod,
    is_float,
    larger,
    libm,
    like,
    remainder,
    shifted,
    smaller,
    truncated,
)
from .._indexing import Tensor
from .node import Converter, Node, Value, is_constant
from .standard import dtype_of

Select = tirx.Select


def mapped(node: Node, function: Callable[..., Scalar], dtype: str = "") -> Tensor:
    """`function` of the inputs, broadcast. It sees halves as float32, and bools as int8."""
    node.attributes.ignore("broadcast")  # Before opset 7. Its `axis` is refused.
    shape, dtype = node.broadcast(), dtype or node.dtype(0)
    wide = {"float16": "float32", "bfloat16": "float32", "bool": "int8"}

    def element(index: list[Scalar], *tensors: Tensor) -> Scalar:
        found = (broadcast(x, index) for x in tensors)
        return function(*(x.astype(wide.get(str(x.ty), x.ty)) for x in found)).astype(dtype)

    return node.compute(shape, element, *node.tensors())


def _by(function: Callable[..., Scalar], *attributes: str, dtype: str = "") -> Converter:
    """`function` takes the elements, and then these attributes."""

    def convert(node: Node) -> Tensor:
        options = [node.attributes[name] for name in attributes]
        return mapped(node, lambda *x: function(*x, *options), dtype)

    return convert


def _is(x: Scalar, number: float) -> Scalar:
    return tirx.EQ(x, like(x, number))


def _comparison(compare: Callable[[Scalar, Scalar], Scalar]) -> Converter:
    """TVM would take ``x == x`` for true, and ``not a < b`` for ``a >= b``."""
    return _by(
        lambda a, b: tirx.all(tirx.Not(tirx.isnan(a)), tirx.Not(tirx.isnan(b)), compare(a, b)),
        dtype="bool",
    )


def _clamped(x: Scalar, low: float, high: float) -> Scalar:
    return smaller(larger(x, like(x, low)), like(x, high))


def _softplus(x: Scalar) -> Scalar:
    return larger(x, like(x, 0)) + libm("log1p")(tirx.exp(-tirx.abs(x)))


def _elu(x: Scalar, alpha: float, gamma: float = 1) -> Scalar:
    return Select(x < 0, libm("expm1")(x) * like(x, alpha), x) * like(x, gamma)


def _remainder(a: Scalar, b: Scalar, has_sign_of_a: int) -> Scalar:
    if has_sign_of_a:
        return fmod(a, b)
    return tirx.copysign(remainder(a, b), b) if is_float(a) else remainder(a, b)


def _dividing(converter: Converter) -> Converter:
    def convert(node: Node) -> Value:
        message = "integer division by zero"
        if "int" in node.dtype(1) and is_constant(node[1]):
            node.require(bool(node[1].all()), message)
        elif "int" in node.dtype(1):
            node.require_all(
                mapped(node.given(node[1]), lambda b: tirx.Not(_is(b, 0)), "bool"), message
            )
        return converter(node)

    return convert


def _power(a: Scalar, b: Scalar) -> Scalar:
    if is_float(a):
        return tirx.power(a, b.astype(a.ty))
    # A GPU's result may fall just short of a whole number.
    result = tirx.power(a.astype("float64"), b.astype("float64"))
    is_whole = tirx.all(b >= 0, tirx.EQ(tirx.floor(b), b))
    return Select(is_whole, tirx.nearbyint(result), result)


def _pow(node: Node) -> Tensor:
    if is_constant(node[1]) and node[1].ndim == 0 and float(node[1]) in (2, 3):
        times = int(node[1])
        return mapped(node.given(node[0]), lambda x: functools.reduce(tirx.Mul, [x] * times))
    return mapped(node, _power)


def _times_zero(node: Node) -> Tensor:
    """TVM drops the other factor, which may be infinite. Other products are left to it."""
    is_zero = any(is_constant(x) and x.size == 1 and not x.any() for x in node.inputs)
    return mapped(node, tirx.Mul) if is_zero else None


def _is_inf(x: Scalar, negative: int, positive: int) -> Scalar:
    signs = [sign for sign, is_wanted in ((-1, negative), (1, positive)) if is_wanted]
    return tirx.any(tirx.const(False), *(_is(x, sign * math.inf) for sign in signs))


def _clip(node: Node) -> Tensor:
    """A bound that is NaN is no bound."""
    bounds = {key: node[i] for i, key in enumerate(("min", "max"), 1) if node[i] is not None}
    for key in ("min", "max"):
        if (given := node.attributes.get(key)) is not None:
            bounds[key] = np.array(given, "float64" if node.dtype(0) == "float64" else "float32")

    def clipped(x: Scalar, *values: Scalar) -> Scalar:
        for key, bound in zip(bounds, values, strict=True):
            x = Select(x < bound if key == "min" else x > bound, bound, x)
        return x

    return mapped(node.given(node[0], *bounds.values()), clipped)


def _cast(node: Node) -> Tensor:
    node.attributes.ignore("saturate", "round_mode")  # They are for 8-bit floats.
    dtype = dtype_of(node.attributes["to"]) if node[1] is None else node.dtype(1)
    if dtype not in NUMBERS:
        raise NotImplementedError(f"its type {dtype} is not supported")

    def converted(x: Scalar) -> Scalar:
        if dtype == "bool":
            return tirx.any(tirx.isnan(x), tirx.Not(_is(x, 0)))
        if "int" in dtype and is_float(x):
            # Out of range, a cast has no defined result, and LLVM may do anything with it.
            x = Select(tirx.abs(x) < 2.0**64, x, like(x, 0))
            return (
                x
                if dtype == "uint64"
                else _clamped(x, -(2.0**63), 2.0**63 - 2.0**39).astype("int64")
            )
        return x.astype("float32") if dtype == "bfloat16" else x

    return (
        node.tensor(0) if dtype == node.dtype(0) else mapped(node.given(node[0]), converted, dtype)
    )


def _prelu(node: Node) -> Tensor:
    if node.opset < 7 and static(product(node.shape(1))) != 1:
        raise NotImplementedError("before opset 7, the axis of its slopes is not defined")
    return mapped(node, lambda x, slope: Select(x < 0, x * slope, x))


def _dropout(node: Node) -> list[Value]:
    node.attributes.ignore("ratio", "seed", "is_test")
    node.fix(2)
    if node[2] is not None and (not is_constant(node[2]) or node[2].any()):
        raise NotImplementedError("it may be in training mode")
    if node.outputs == 1 or node.opset < 10:
        return [node[0]]
    return [node[0], node.compute(node.shape(0), lambda _: tirx.const(True))]


def _with_scales(node: Node, function: Callable[..., Scalar], dtype: str) -> Tensor:
    """`function` of each element, its scale and its zero point."""
    shape, block = node.shape(0), node.attributes.get("block_size", 0)
    given = node.given(node[0], node[1], np.zeros((), "int32") if node[2] is None else node[2])
    node.attributes.ignore("axis", "saturate")
    for i in (1, 2):
        if static(product(given.shape(i))) == 1:
            given.inputs[i] = relax.op.reshape(given.tensor(i), [])
            continue
        axis = node.axis(1)
        if block:
            given.match(i, [*shape[:axis], (shape[axis] + block - 1) // block, *shape[axis + 1 :]])
            given.inputs[i] = node.compute(
                shape, lambda j, x, a=axis: x(*j[:a], j[a] // block, *j[a + 1 :]), given.tensor(i)
            )
        else:
            given.match(i, [shape[axis]])
            others = [other for other in range(len(shape)) if other != axis]
            given.inputs[i] = relax.op.expand_dims(given.tensor(i), others)
    return mapped(given, function, dtype)


def _quantize(node: Node) -> Tensor:
    code = node.attributes.get("output_dtype")
    dtype = dtype_of(code) if code else "uint8" if node[2] is None else node.dtype(2)
    if dtype not in ("int8", "uint8", "int16", "uint16"):
        raise NotImplementedError(f"its type {dtype} is not supported")

    def quantized(x: Scalar, scale: Scalar, zero: Scalar) -> Scalar:
        level = tirx.nearbyint(x.astype(scale.ty) / scale) + zero.astype(scale.ty)
        least, most = (like(level, n) for n in (np.iinfo(dtype).min, np.iinfo(dtype).max))
        return Select(level > least, tirx.min(level, most), least)

    return _with_scales(node, quantized, dtype)


def _dequantize(node: Node) -> Tensor:
    code = node.attributes.get("output_dtype")

    def restored(x: Scalar, scale: Scalar, zero: Scalar) -> Scalar:
        return (x.astype("int32") - zero.astype("int32")).astype(scale.ty) * scale

    return _with_scales(node, restored, dtype_of(code) if code else node.dtype(1))


_OF_LIBM = "Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Log1p Expm1"
_OF_TIR = "Exp Log Sqrt Sin Cos Floor Ceil Abs Sigmoid"
_COMPARISONS = {
    "Equal": tirx.EQ,
    "Less": tirx.LT,
    "LessOrEqual": tirx.LE,
    "Greater": tirx.GT,
    "GreaterOrEqual": tirx.GE,
}

CONVERTERS: dict[str, Converter] = {
    **{name: _by(libm(name.lower())) for name in _OF_LIBM.split()},
    **{name: _by(getattr(tirx, name.lower())) for name in _OF_TIR.split()},
    **{name: _comparison(compare) for name, compare in _COMPARISONS.items()},
    "IsNaN": _by(tirx.isnan, dtype="bool"),
    "Mul": _times_zero,
    "IsInf": _by(_is_inf, "detect_negative", "detect_positive", dtype="bool"),
    "Round": _by(tirx.nearbyint),
    "Reciprocal": _by(lambda x: like(x, 1) / x),
    "Sign": _by(lambda x: Select(tirx.isnan(x), x, (x > 0).astype(x.ty) - (x < 0).astype(x.ty))),
    "Div": _dividing(_by(lambda a, b: a / b if is_float(a) else truncated(a, b))),
    "Mod": _dividing(_by(_remainder, "fmod")),
    "Pow": _pow,
    "BitShift": _by(
        lambda x, by, way: shifted(x, by, {"LEFT": True, "RIGHT": False}[way]), "direction"
    ),
    "Max": _by(lambda *x: functools.reduce(larger, x)),
    "Min": _by(lambda *x: functools.reduce(smaller, x)),
    "Sum": _by(lambda *x: functools.reduce(tirx.Add, x)),
    "Mean": _by(lambda *x: functools.reduce(tirx.Add, x) / len(x)),
    "Clip": _clip,
    "Relu": _by(lambda x: Select(x < 0, like(x, 0), x)),
    "LeakyRelu": _by(lambda x, alpha: Select(x < 0, x * alpha, x), "alpha"),
    "PRelu": _prelu,
    "Elu": _by(_elu, "alpha"),
    "Selu": _by(_elu, "alpha", "gamma"),
    "Softplus": _by(_softplus),
    "Mish": _by(lambda x: x * libm("tanh")(_softplus(x))),
    "HardSigmoid": _by(lambda x, alpha, beta: _clamped(x * alpha + beta, 0, 1), "alpha", "beta"),
    "Cast": _cast,
    "CastLike": _cast,
    "Dropout": _dropout,
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
}
