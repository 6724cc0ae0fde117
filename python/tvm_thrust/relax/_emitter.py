"""What every lowering rule needs: known shapes, workspaces, and calls to the plugin."""

from collections.abc import Sequence
from typing import Any

import tvm
from tvm import relax

from .._native import PREFIX, function

_workspace_size = function("workspace_size")

FLOATS = ("float16", "bfloat16", "float32", "float64")
NUMBERS = ("bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)), *FLOATS)


def dtype_name(dtype: Any) -> str:
    """Name a dtype or a ``PrimType``; empty if it is unknown."""
    name = "" if dtype is None else str(getattr(dtype, "dtype", dtype))
    return "" if name == "void" else name


def dtype_of(tensor: Any) -> str:
    """Empty unless both the type and the rank are known."""
    is_known = isinstance(tensor.ty, relax.TensorType) and tensor.ty.ndim >= 0
    return dtype_name(tensor.ty.dtype) if is_known else ""


def bytes_of(dtype: str) -> int:
    return max(1, int(tvm.DataType(dtype).bits) // 8)


def static(extent: Any) -> int | None:
    return int(extent) if isinstance(extent, int | tvm.tirx.IntImm) else None


def product(extents: Sequence[Any]) -> Any:
    result = tvm.tirx.IntImm("int64", 1)
    for extent in extents:
        result = result * extent
    return result


def _argument(value: Any) -> Any:
    if isinstance(value, bool | int):
        value = tvm.tirx.IntImm("int64", int(value))
    elif isinstance(value, float):
        value = tvm.tirx.FloatImm("float64", value)
    return value


class Emitter:
    def __init__(self, builder: Any, concat: bool | None) -> None:
        self.builder = builder
        self.concat = concat
        self.on_gpu = False

    def with_shape(self, tensor: Any) -> tuple[Any, list[Any]]:
        """Return the tensor and its extents, naming any that are not known yet."""
        ty = tensor.ty
        if isinstance(ty.shape, relax.ShapeExpr):
            return tensor, list(ty.shape.values)
        shape = [tvm.tirx.Var(f"extent{axis}", "int64") for axis in range(ty.ndim)]
        known = relax.TensorType(shape, dtype_of(tensor), ty.vdevice)
        return self.builder.match_cast(tensor, known), shape

    def workspace(self, shape: Sequence[Any], dtype: str, staged: bool = False) -> Any:
        """The bytes that keep a call on a tensor of `shape` from allocating."""
        fixed, with_one = (_workspace_size(n, bytes_of(dtype), staged) for n in (0, 1))
        return product(shape) * (with_one - fixed) + fixed

    def workspace_along(self, shape: Sequence[Any], dtype: str, axis: int) -> Any:
        """The same for a sort or scan, or None where it needs no scratch on any GPU."""
        staged = static(product(shape[axis + 1 :])) != 1
        length = static(shape[axis])
        if self.on_gpu and not staged and length is not None and length <= 2048:
            return None
        return self.workspace(shape, dtype, staged)

    def call(
        self,
        name: str,
        arguments: Sequence[Any],
        outputs: Sequence[tuple[Sequence[Any], str]],
        workspace: Any = None,
    ) -> list[Any]:
        """Call a packed function, whose first argument is a tensor, and return its outputs.

        The workspace is one more output, so that memory planning sees it and the call stays pure.
        """
        wanted = len(outputs)
        if workspace is not None:
            outputs = [*outputs, ([workspace], "uint8")]
        vdevice = arguments[0].ty.vdevice
        types = [relax.TensorType(shape, dtype, vdevice) for shape, dtype in outputs]
        call = relax.call_dps_packed(PREFIX + name, [_argument(a) for a in arguments], types)
        result = self.builder.emit(call)
        if len(types) == 1:
            return [result]
        return [self.builder.emit(relax.TupleGetItem(result, i)) for i in range(wanted)]
