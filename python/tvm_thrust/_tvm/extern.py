"""Tensor expressions as one more array library, in any TVM. Each call is an extern operator."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import tvm
from tvm import te, topi

from .._arrays import ADAPTERS
from .._arrays.adapter import Adapter
from .._native import PREFIX
from .._ops.core.call import Call, Shape
from .._ops.core.kinds import Kind

WORKSPACE: ContextVar[te.Tensor | None] = ContextVar("workspace", default=None)
"""TE plans no workspace, so a call has a tensor of the caller's, or none."""


def extern(call: Call) -> list[te.Tensor]:
    first: te.Tensor = call.inputs[0]
    workspace = WORKSPACE.get()
    # An extern binds each tensor once, however often it is used.
    tensors = list(
        dict.fromkeys(a for a in call.arguments((), workspace) if isinstance(a, te.Tensor))
    )
    tir = getattr(tvm, "tirx", None) or tvm.tir

    def body(inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        buffers, written = dict(zip(tensors, inputs, strict=True)), iter(outputs)

        def passed(argument: object) -> object:
            if argument is None:  # A null pointer arrives as None.
                return tir.call_intrin(
                    "handle", f"{tir.__name__[4:]}.reinterpret", tir.const(0, "uint64")
                )
            if isinstance(argument, te.Tensor):
                return buffers[argument]
            return int(argument) if isinstance(argument, bool) else argument

        arguments = call.arguments([output and next(written) for output in call.outputs], workspace)
        return tir.call_packed(PREFIX + call.function, *map(passed, arguments))

    declared = [(shape, str(dtype or first.dtype)) for shape, dtype in filter(None, call.outputs)]
    results = te.extern(
        [shape for shape, _ in declared],
        tensors,
        body,
        dtype=[dtype for _, dtype in declared],
        # TVM's default gives each buffer a free offset, which a computed input never binds.
        in_buffers=[tir.decl_buffer(tensor.shape, tensor.dtype) for tensor in tensors],
        out_buffers=[tir.decl_buffer(shape, dtype) for shape, dtype in declared],
        name=f"thrust_{call.function}",
        tag=f"thrust_{call.function}",
    )
    return [results] if len(declared) == 1 else list(results)


class TE(Adapter[te.Tensor]):
    name = "TE"

    def from_host(self, x: object, dtype: str | None, like: te.Tensor) -> te.Tensor:
        raise TypeError(f"tvm_thrust.te got {x!r}, expected a te.Tensor")

    def is_symbolic(self, kind: Kind, value: object) -> bool:
        return kind.is_computed and type(value).__module__.startswith("tvm.")

    def contiguous(self, x: te.Tensor) -> te.Tensor:
        return x

    def reshape(self, x: te.Tensor, shape: Shape) -> te.Tensor:
        return topi.reshape(x, shape)

    def broadcast_to(self, x: te.Tensor, shape: Shape) -> te.Tensor:
        return topi.broadcast_to(x, shape)

    def astype(self, x: te.Tensor, dtype: str) -> te.Tensor:
        return topi.cast(x, dtype)

    def saturated(self, x: te.Tensor) -> te.Tensor:
        return te.compute(
            x.shape, lambda *i: te.if_then_else(x[i] < 0, te.max_value("int64"), x[i])
        )

    def run(self, call: Call, like: te.Tensor) -> list[te.Tensor]:
        return extern(call)


ADAPTERS[te.Tensor] = TE()
