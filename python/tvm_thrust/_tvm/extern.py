"""Makes an operation's declared call from a tensor expression, in any TVM."""

from typing import Any

import tvm

from .._native import PREFIX
from .._ops.core.call import Call


def extern(call: Call, workspace: Any = None) -> list[Any]:
    """Return the outputs. TE plans no workspace, so that is a tensor of the caller's or nothing."""
    first = call.inputs[0]
    target = tvm.target.Target.current(allow_none=True)
    if str(first.dtype) == "bfloat16" and (target is None or target.kind.name != "cuda"):
        raise TypeError(
            f"{call.function}: TVM labels bfloat16 as float32 in an extern call on the CPU. Cast "
            "to float32, use the Relax operator, or make this call inside `with` a cuda target"
        )
    after = [*call.options, *([] if workspace is None else [workspace])]
    # An extern binds each tensor once, however often it is used.
    tensors = list(dict.fromkeys(a for a in (*call.inputs, *after) if isinstance(a, tvm.te.Tensor)))
    tir = getattr(tvm, "tirx", None) or tvm.tir

    def body(inputs: Any, outputs: Any) -> Any:
        buffers = dict(zip(tensors, inputs, strict=True))

        def passed(argument: Any) -> Any:
            if isinstance(argument, tvm.te.Tensor):
                return buffers[argument]
            return int(argument) if isinstance(argument, bool) else argument

        arguments = [*map(passed, call.inputs), *outputs, *map(passed, after)]
        return tir.call_packed(PREFIX + call.function, *arguments)

    declared = list(filter(None, call.outputs))
    results = tvm.te.extern(
        [shape for shape, _ in declared],
        tensors,
        body,
        dtype=[str(dtype or first.dtype) for _, dtype in declared],
        name=f"thrust_{call.function}",
        tag=f"thrust_{call.function}",
    )
    return [results] if len(declared) == 1 else list(results)
