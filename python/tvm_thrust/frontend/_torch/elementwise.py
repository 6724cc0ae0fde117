"""Operators on single elements, with PyTorch's promotion of types and its NaNs."""

import functools
import math
import operator
from collections.abc import Callable

import torch
from tvm import tirx

from ..._ops.core.dtypes import dtype_name
from ..._tvm.emitter import dtype_of
from .._arithmetic import (
    Scalar,
    broadcast,
    fmod,
    is_float,
    is_past_zero,
    larger,
    libm,
    like,
    remainder,
    shifted,
    smaller,
    truncated,
)
from .._indexing import Tensor
from .._windows import over_windows
from .node import Index, Node, Value, converted, converts, is_tensor, widened


def _whole(rounded: Callable[[Scalar], Scalar]) -> Callable[[Scalar], Scalar]:
    return lambda x: rounded(x) if is_float(x) else x


def _truth(x: Scalar) -> Scalar:
    return converted(x, "bool").astype("int32")


def _not(x: Scalar) -> Scalar:
    """TVM would simplify ``not a < b`` to ``a >= b``, which differs on NaN."""
    return _truth(x) ^ 1


def _equal(a: Scalar, b: Scalar) -> Scalar:
    """TVM would simplify ``a == a`` to true."""
    return _truth(tirx.EQ(a, b)) & _not(tirx.isnan(a))


def _floored(a: Scalar, b: Scalar) -> Scalar:
    rest = fmod(a, b)
    step = is_past_zero(rest, b).astype(a.ty)
    if not is_float(a):
        return truncated(a, b) - step
    return tirx.Select(tirx.EQ(b, like(b, 0)), a / b, tirx.nearbyint((a - rest) / b) - step)


def _sigmoid(x: Scalar) -> Scalar:
    return 1 / (1 + libm("exp")(-x))


def _elu(x: Scalar, alpha: Scalar, scale: Scalar, input_scale: Scalar) -> Scalar:
    return scale * tirx.Select(x > 0, x, alpha * libm("expm1")(x * input_scale))


_LIBM = "acos acosh asin asinh atan atan2 atanh cos cosh erf erfc exp exp2 expm1 hypot lgamma log"
_LIBM += " log10 log1p log2 sin sinh tan tanh copysign"

# The operands have the result's type.
_ARITHMETIC: dict[str, Callable[..., Scalar]] = {
    **{name: libm(name) for name in _LIBM.split()},
    "abs": tirx.abs,
    "neg": operator.neg,
    "sign": lambda x: (x > 0).astype(x.ty) - (x < 0).astype(x.ty),
    "ceil": _whole(tirx.ceil),
    "floor": _whole(tirx.floor),
    "trunc": _whole(tirx.trunc),
    "sqrt": tirx.sqrt,
    "rsqrt": lambda x: 1 / tirx.sqrt(x),
    "reciprocal": lambda x: 1 / x,
    "sigmoid": _sigmoid,
    "relu": lambda x: tirx.Select(x < 0, like(x, 0), x),
    "leaky_relu": lambda x, slope: tirx.Select(x > 0, x, x * slope),
    "elu": _elu,
    "hardtanh": lambda x, low, high: smaller(larger(x, low), high),
    "mul": operator.mul,
    "maximum": larger,
    "minimum": smaller,
    "fmax": lambda a, b: tirx.Select(tirx.any(a > b, tirx.isnan(b)), a, b),
    "fmin": lambda a, b: tirx.Select(tirx.any(a < b, tirx.isnan(b)), a, b),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift __lshift__": functools.partial(shifted, is_left=True),
    "bitwise_right_shift __rshift__": functools.partial(shifted, is_left=False),
}

# The operands have their common type, and the result is a bool.
_TESTS: dict[str, Callable[..., Scalar]] = {
    "eq": _equal,
    "ne": lambda a, b: _not(_equal(a, b)),
    "lt": operator.lt,
    "le": lambda a, b: _truth(a < b) | _equal(a, b),
    "gt": operator.gt,
    "ge": lambda a, b: _truth(a > b) | _equal(a, b),
    "isnan": tirx.isnan,
    "isinf": lambda x: _equal(tirx.abs(x), like(x, math.inf)) if is_float(x) else like(x, 0),
    "logical_not": _not,
    "logical_and": lambda a, b: _truth(a) & _truth(b),
    "logical_or": lambda a, b: _truth(a) | _truth(b),
    "logical_xor": lambda a, b: _truth(a) ^ _truth(b),
}


def apply(node: Node, function: Callable[..., Scalar], *operands: Value, dtype: str = "") -> Tensor:
    """Apply `function` to operands of `dtype`, or else of the result's type.

    Numbers are passed as tensors, or TVM would fold ``x * 0``. In arithmetic they keep their bits.
    """
    common = dtype or node.dtype
    wide = widened(common)

    def element(*values: Scalar) -> Scalar:
        return converted(function(*(converted(value, wide) for value in values)), node.dtype)

    def type_of(x: Value) -> str:
        is_number = not is_tensor(x) or x.ty.ndim == 0
        return wide if is_number and not dtype and "float" in common else common

    return node.map(element, *(node.tensor(x, type_of(x)) for x in operands))


def common_type(node: Node) -> str:
    """What PyTorch promotes the first two arguments to."""
    given = [x.meta["val"] if isinstance(x, torch.fx.Node) else x for x in node.fx.args[:2]]
    plain = {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}
    examples = [plain.get(type(x), x) for x in given]
    return dtype_name(torch.result_type(examples[0], examples[-1]))


def _arithmetic(function: Callable[..., Scalar], node: Node, **operands: Value) -> Tensor:
    return apply(node, function, *operands.values())


def _test(function: Callable[..., Scalar], node: Node, **operands: Value) -> Tensor:
    return apply(node, function, *operands.values(), dtype=common_type(node))


for _table, _convert in ((_ARITHMETIC, _arithmetic), (_TESTS, _test)):
    for _names, _function in _table.items():
        converts(*_names.split())(functools.partial(_convert, _function))


def _add(combine: Callable[..., Scalar], node: Node, x: Value, other: Value, alpha: Value) -> Value:
    if isinstance(alpha, int | float) and alpha == 1:
        return apply(node, combine, x, other)
    return apply(node, lambda a, b, alpha: combine(a, alpha * b), x, other, alpha)


def _divide(divide: Callable[..., Scalar], node: Node, x: Value, other: Value) -> Tensor:
    if "float" not in node.dtype and not (isinstance(other, int) and other):
        flags, message = node.tensor(other, "bool"), f"{node.name}: a division by zero"
        node.indexing.require_all(flags, message, ValueError)
    return apply(node, divide, x, other)


converts("add")(functools.partial(_add, operator.add))
converts("sub")(functools.partial(_add, operator.sub))
converts("fmod")(functools.partial(_divide, fmod))
converts("remainder")(functools.partial(_divide, remainder))
converts("floor_divide")(functools.partial(_divide, _floored))


@converts("div")
def _div(node: Node, x: Value, other: Value, rounding_mode: str | None = None) -> Tensor:
    divide = {None: operator.truediv, "trunc": truncated, "floor": _floored}[rounding_mode]
    return _divide(divide, node, x, other)


@converts("pow")
def _pow(node: Node, x: Value, exponent: Value) -> Tensor:
    shortcuts = {2: lambda a: a * a, 3: lambda a: a * a * a, 0.5: tirx.sqrt}
    shortcuts[-0.5] = _ARITHMETIC["rsqrt"]
    if isinstance(exponent, int | float) and exponent in shortcuts:
        return apply(node, shortcuts[exponent], x)
    if "float" in node.dtype:
        return apply(node, libm("pow"), x, exponent)

    def factor(index: Index, step: Scalar, *tensors: Tensor) -> tuple[Scalar, Scalar]:
        """One for each bit of the exponent, from the highest down. A fraction rounds to 0."""
        base, power = (broadcast(tensor, index) for tensor in tensors)
        is_set, is_whole = (power >> (62 - step) & 1) > 0, tirx.any(power >= 0, tirx.abs(base) < 2)
        return 63, tirx.Select(is_set, base, like(base, 1)) * is_whole

    tensors = [node.tensor(node.tensor(given, node.dtype), "int64") for given in (x, exponent)]
    shape = node.common_shape(tensors)
    return over_windows(node.emit, shape, factor, *tensors, combine=lambda a, b: a * a * b)


@converts("round")
def _round(node: Node, x: Tensor, decimals: int = 0) -> Tensor:
    def rounded(a: Scalar, ten: Scalar) -> Scalar:
        return tirx.nearbyint(a * ten) / ten if decimals > 0 else tirx.nearbyint(a / ten) * ten

    if not decimals:
        return apply(node, _whole(tirx.nearbyint), x)
    return apply(node, rounded, x, 10.0 ** abs(decimals))


@converts("gelu")
def _gelu(node: Node, x: Tensor, approximate: str) -> Tensor:
    def gelu(a: Scalar) -> Scalar:
        if approximate == "tanh":
            return a * _sigmoid(like(a, math.sqrt(8 / math.pi)) * a * (1 + a * a * 0.044715))
        return a * 0.5 * (1 + libm("erf")(a * like(a, math.sqrt(0.5))))

    return apply(node, gelu, x)


@converts("clamp")
def _clamp(node: Node, x: Tensor, min: Value, max: Value) -> Tensor:
    x = x if min is None else apply(node, larger, x, min)
    return x if max is None else apply(node, smaller, x, max)


@converts("bitwise_not")
def _bitwise_not(node: Node, x: Tensor) -> Tensor:
    return apply(node, _not if dtype_of(x) == "bool" else operator.invert, x)


@converts("where")
def where(node: Node, condition: Tensor, x: Value, other: Value) -> Tensor:
    tensors = (node.tensor(value, node.dtype) for value in (x, other))
    return node.map(tirx.Select, node.tensor(condition, "bool"), *tensors)
