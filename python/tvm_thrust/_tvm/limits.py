"""Checks on an extent: at compile time if it is known, and otherwise on the host at run time."""

from tvm import ir, relax, tirx

from .._ops.core.call import Extent, static
from .emitter import Emitter

_SIGNIFICAND_BITS = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}


def check_by(emit: Emitter, function: str, *arguments: relax.Expr) -> None:
    """Call a packed function only for the error that it may raise.

    Most Relax functions allow only pure calls, and drop those whose result is unused. A cast is
    never dropped, so the result goes into one.
    """
    anything = relax.ObjectType()
    result = relax.call_pure_packed(function, *arguments, ty_args=anything)
    wrapped = relax.call_pure_packed("vm.builtin.make_tuple", result, ty_args=anything)
    emit.builder.match_cast(emit.builder.emit(wrapped), relax.TupleType([anything]))


def _refuse(emit: Emitter, tensor: relax.Expr, excess: Extent, message: str) -> None:
    """Raise `message` where `excess` is positive."""
    if (known := static(excess)) is None:
        zero = tirx.const(0, "int64")
        text = (getattr(ir, "StringImm", None) or relax.StringImm)(f"{message}:")  # 0.27, 0.26
        # This raises unless its first argument is 0. It wants a tensor too, which it ignores.
        arguments = tirx.max(excess, zero), tensor, zero, zero, text
        check_by(emit, "vm.builtin.match_prim_value", *arguments)
    elif known > 0:
        raise ValueError(message)


def require_an_element(emit: Emitter, name: str, tensor: relax.Expr, length: Extent) -> None:
    _refuse(emit, tensor, 1 - length, f"{name}: the axis is empty, expected an element")


def _longest_row(dtype: str) -> int:
    """How many integers from 0 up `dtype` holds exactly."""
    if dtype in _SIGNIFICAND_BITS:
        return (1 << _SIGNIFICAND_BITS[dtype]) + 1
    return 2 if dtype == "bool" else int(tirx.max_value(dtype).value) + 1


def indices_as(
    emit: Emitter, name: str, indices: relax.Expr, dtype: str, length: Extent
) -> relax.Expr:
    """Cast indices into a row of `length` to a type that the kernels do not write."""
    if dtype != "uint64":
        most = _longest_row(dtype)
        message = f"{name}: {dtype} cannot index a row of over {most}, expected a wider dtype"
        _refuse(emit, indices, length - most, message)
    return emit.builder.emit(relax.op.astype(indices, dtype))
