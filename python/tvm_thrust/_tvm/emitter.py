"""Makes an operation's declared call from Relax."""

from dataclasses import dataclass
from typing import Any

import tvm
from tvm import relax

from .._native import PREFIX
from .._ops.core.call import Call, static
from .._ops.core.plan import plan_of


def dtype_name(dtype: Any) -> str:
    """Name a dtype or a ``PrimType``; empty if it is unknown."""
    name = "" if dtype is None else str(getattr(dtype, "dtype", dtype))
    return "" if name == "void" else name


def dtype_of(tensor: Any) -> str:
    """Empty unless both the type and the rank are known."""
    is_known = isinstance(tensor.ty, relax.TensorType) and tensor.ty.ndim >= 0
    return dtype_name(tensor.ty.dtype) if is_known else ""


def extents_of(value: Any) -> list[Any]:
    """Empty unless `value` is a tensor whose shape is known."""
    shape = getattr(value.ty, "shape", None)
    return list(shape.values) if isinstance(shape, relax.ShapeExpr) else []


@dataclass(frozen=True, eq=False)
class Operand:
    """A Relax tensor as a declaration reads it."""

    value: Any
    shape: list[Any]
    dtype: str


def _argument(value: Any) -> Any:
    if value is None:
        return relax.op.null_value()
    if isinstance(value, bool | int):
        return tvm.tirx.IntImm("int64", int(value))
    if isinstance(value, float):
        return tvm.tirx.FloatImm("float64", value)
    return value.value if isinstance(value, Operand) else value


def _is_computed(value: Any) -> bool:
    return not isinstance(value, int | float | None)


class Emitter:
    def __init__(self, builder: Any, concat: bool | None = None) -> None:
        self.builder = builder
        self.concat = concat
        self.has_trimmed = False

    def operand(self, tensor: Any) -> Operand:
        """Name any of the tensor's extents that are not known yet."""
        tensor = self.builder.normalize(tensor)
        ty, dtype = tensor.ty, dtype_of(tensor)
        if isinstance(ty.shape, relax.ShapeExpr):
            return Operand(tensor, list(ty.shape.values), dtype)
        return self.operand(self.renamed(tensor))

    def renamed(self, tensor: Any) -> Any:
        """The same tensor, with a new name for each extent."""
        shape = [tvm.tirx.Var(f"extent{axis}", "int64") for axis in range(tensor.ty.ndim)]
        known = relax.TensorType(shape, dtype_of(tensor), tensor.ty.vdevice)
        return self.builder.match_cast(tensor, known)

    def read(self, tensor: Any, count: int = 1) -> list[Any]:
        """Name the `count` integers of an int64 vector. The host has to wait for them."""
        names = [tvm.tirx.Var("size", "int64") for _ in range(count)]
        shape = relax.call_pure_packed(
            "vm.builtin.tensor_to_shape", tensor, ty_args=relax.ShapeType(ndim=count)
        )
        self.builder.match_cast(self.builder.emit(shape), relax.ShapeType(names))
        return names

    def name(self, integer: Any) -> Any:
        """A name that TVM will not replace with the formula, nor drop if it is unused."""
        name = tvm.tirx.Var("size", "int64")
        shape = relax.call_pure_packed("ffi.Shape", integer, ty_args=relax.ShapeType(ndim=1))
        self.builder.match_cast(self.builder.emit(shape), relax.ShapeType([name]))
        return name

    def trim(self, padded: Any, length: Any) -> Any:
        """The first `length` rows of a padded result, without a copy."""
        self.has_trimmed = True
        shape = relax.ShapeExpr([length, *self.operand(padded).shape[1:]])
        return self.builder.emit(relax.op.memory.view(padded, shape))

    def run(self, call: Call) -> list[Any]:
        """Return the outputs of a call whose tensors include an `Operand`.

        The workspace is one more output, so that memory planning sees it and the call stays pure.
        """
        first = next(argument for argument in call.inputs if isinstance(argument, Operand))
        outputs = [(shape, dtype or first.dtype) for shape, dtype in filter(None, call.outputs)]
        wanted = len(outputs)
        if call.workspace and static(size := call.workspace()) != 0:
            outputs.append(([size], "uint8"))
        vdevice = first.value.ty.vdevice
        types = [relax.TensorType(list(shape), dtype, vdevice) for shape, dtype in outputs]
        name, given = call.function, call.inputs
        # Relax puts the outputs last, so a call that has anything after them is made by plan.
        if call.options or call.extras or None in call.outputs:
            plan, given = plan_of(call, _is_computed, len(outputs) > wanted)
            name, given = "by_plan", [plan, *given]
        arguments = [_argument(argument) for argument in given]
        result = self.builder.emit(relax.call_dps_packed(PREFIX + name, arguments, types))
        if len(types) == 1:
            return [result]
        return [self.builder.emit(relax.TupleGetItem(result, i)) for i in range(wanted)]
