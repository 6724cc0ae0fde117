"""Relax as one more array library, whose arrays are `Operand`s in the function being built."""

from typing import Any

from tvm import relax

from .._arrays import ADAPTERS
from .._arrays.adapter import Adapter
from .._arrays.numpy import NUMPY
from .._ops.core.call import Call, Shape
from .._ops.core.kinds import Kind
from .emitter import Emitter, Operand, dtype_of


def _emitter() -> Emitter:
    builder = relax.BlockBuilder.current()
    if builder is None:
        raise RuntimeError(
            "no function is being built, expected a call inside BlockBuilder.function or an "
            "nn.Module"
        )
    return Emitter(builder)


def as_operand(value: Any) -> object:
    """Wrap a Relax tensor, or each in a list. Anything else stays as it is."""
    if isinstance(value, list | tuple):
        return [as_operand(item) for item in value]
    if not isinstance(value, relax.Expr):
        return value
    emit = _emitter()
    if not isinstance((tensor := emit.builder.normalize(value)).ty, relax.TensorType):
        return value
    if not dtype_of(tensor):
        raise TypeError(f"tvm_thrust got a {tensor.ty}, expected a known type and rank")
    return emit.operand(tensor)


class Relax(Adapter[Operand]):
    name = "Relax"

    def from_host(self, x: object, dtype: str | None, like: Operand) -> Operand:
        array = NUMPY.from_host(x, dtype)
        return _emitter().operand(relax.const(array, array.dtype.name))

    def is_symbolic(self, kind: Kind, value: object) -> bool:
        """A threshold may be a tensor of one element."""
        if isinstance(value, Operand):
            return "float" in kind.schema
        return kind.is_computed and type(value).__module__.startswith("tvm.")

    def contiguous(self, x: Operand) -> Operand:
        return x

    def reshape(self, x: Operand, shape: Shape) -> Operand:
        return _emitter().operand(relax.op.reshape(x.value, list(shape)))

    def broadcast_to(self, x: Operand, shape: Shape) -> Operand:
        return _emitter().operand(relax.op.broadcast_to(x.value, list(shape)))

    def astype(self, x: Operand, dtype: str) -> Operand:
        return _emitter().operand(relax.op.astype(x.value, dtype))

    def saturated(self, x: Operand) -> Operand:
        has_wrapped = relax.op.less(x.value, relax.const(0, "int64"))
        return _emitter().operand(
            relax.op.where(has_wrapped, relax.const(2**63 - 1, "int64"), x.value)
        )

    def trim(self, padded: Operand, count: Operand) -> Operand:
        emit = _emitter()
        return emit.operand(emit.trim(padded.value, *emit.read(count.value)))

    def run(self, call: Call, like: Operand) -> list[Operand]:
        if call.starts_as is not None:
            raise NotImplementedError(f"Relax cannot call {call.function} with an addend")
        emit = _emitter()
        return [emit.operand(result) for result in emit.run(call)]


RELAX = ADAPTERS[Operand] = Relax()
