"""Arithmetic inside a kernel, where TVM's own loses NaN or precision, or can crash."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tvm import tirx

from .._ops.core.call import static
from ._indexing import Tensor, symbolic

Scalar: TypeAlias = Any
"""An expression inside a kernel."""


def is_float(x: Scalar) -> bool:
    return "float" in str(x.ty.dtype)


def like(x: Scalar, number: float) -> Scalar:
    return tirx.const(number, x.ty)


def broadcast(x: Tensor, index: Sequence[Scalar]) -> Scalar:
    """The element of `x` that broadcasts to `index`."""
    own = zip(index[len(index) - len(x.shape) :], x.shape, strict=True)
    return x(*(symbolic(0) if static(extent) == 1 else i for i, extent in own))


def libm(name: str) -> Callable[..., Scalar]:
    """C's function, which CUDA has too. Several of TVM's own are rough, or overflow early."""
    return lambda *x: tirx.call_pure_extern(x[0].ty, name + "f" * (str(x[0].ty) == "float32"), *x)


def larger(a: Scalar, b: Scalar) -> Scalar:
    """NaN if either is. TVM's own maximum drops it, on one side or both."""
    return tirx.Select(tirx.any(a > b, tirx.isnan(a)), a, b)


def smaller(a: Scalar, b: Scalar) -> Scalar:
    return tirx.Select(tirx.any(a < b, tirx.isnan(a)), a, b)


def truncated(a: Scalar, b: Scalar) -> Scalar:
    if is_float(a):
        return tirx.trunc(a / b)
    # A processor traps on a division by 0, and on the least integer divided by -1.
    is_small = tirx.all(b < 2, b > -2) if str(b.ty.dtype).startswith("int") else b < 2
    return tirx.Select(is_small, a * b, tirx.truncdiv(a, tirx.Select(is_small, like(b, 1), b)))


def fmod(a: Scalar, b: Scalar) -> Scalar:
    """With the sign of `a`."""
    return libm("fmod")(a, b) if is_float(a) else a - truncated(a, b) * b


def is_past_zero(rest: Scalar, b: Scalar) -> Scalar:
    return tirx.any(tirx.all(rest < 0, b > 0), tirx.all(rest > 0, b < 0))


def remainder(a: Scalar, b: Scalar) -> Scalar:
    """With the sign of `b`."""
    rest = fmod(a, b)
    return tirx.Select(is_past_zero(rest, b), rest + b, rest)


def shifted(a: Scalar, b: Scalar, is_left: bool) -> Scalar:
    """A shift by the type's width or more leaves only the sign, if that."""
    bits = a.ty.dtype.bits
    fits = tirx.all(b.astype("int64") >= 0, b.astype("int64") < bits)
    b = tirx.Select(fits, b, like(b, bits - 1))
    if not is_left and str(a.ty.dtype).startswith("int"):
        return a >> b
    return tirx.Select(fits, a << b if is_left else a >> b, like(a, 0))


def _mirrored(bits: Scalar) -> Scalar:
    return tirx.Select(bits < 0, bits ^ tirx.max_value(bits.ty), bits)


def key_of(x: Scalar, largest: bool) -> Scalar:
    """A float32 or float64 as an integer that orders the same, except that NaN wins either way.

    TVM's own maximum of floats drops NaN, and starts from a finite number.
    """
    integer = f"int{x.ty.dtype.bits}"
    # The quiet NaN. One of all ones would round to a zero in a narrower type.
    nan = tirx.const(0x7FF8 << 48 if integer == "int64" else 0x7FC0 << 16, integer)
    bits = _mirrored(tirx.reinterpret(integer, x))
    return tirx.Select(tirx.isnan(x), nan if largest else ~nan, bits)


def from_infinity(key: Scalar, largest: bool) -> Scalar:
    """No worse than the key of the infinity that such a reduction starts from."""
    infinity = tirx.const(0x7FF << 52 if key.ty.dtype.bits == 64 else 0xFF << 23, key.ty)
    return tirx.max(key, ~infinity) if largest else tirx.min(key, infinity)


def float_of(key: Scalar) -> Scalar:
    return tirx.reinterpret(f"float{key.ty.dtype.bits}", _mirrored(key))
