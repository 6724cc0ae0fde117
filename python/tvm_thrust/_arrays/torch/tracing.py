"""What `torch.jit.trace` and the ONNX exporters need."""

import functools
import zlib
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..._ops.core.operator import Operator


def is_exporting_onnx() -> bool:
    return bool(
        (torch.jit.is_tracing() or torch.compiler.is_exporting()) and torch.onnx.is_in_onnx_export()
    )


@functools.cache
def _compile(source: str) -> Callable[..., Tensor | Sequence[Tensor]]:
    graph = torch.jit.CompilationUnit(source).run.graph
    # A saved program can find a function only under this prefix.
    name = f"__torch__.tvm_thrust.call_{zlib.crc32(source.encode())}"
    function: Callable[..., Tensor | Sequence[Tensor]] = torch._C._create_function_from_graph(
        name, graph
    )
    return function


def traced_call(operator: Operator, arguments: Sequence[object]) -> Tensor | Sequence[Tensor]:
    """Call an operator of which some numbers, such as a k, are traced tensors.

    The tracer would store their present values. It records the call of a scripted function
    instead, so one is written that turns them into numbers each time it runs.
    """
    schema = getattr(torch.ops.tvm_thrust, operator.name).v1._schema
    words, tensors = [], {}
    for parameter, given in zip(schema.arguments, arguments, strict=True):
        if isinstance(given, Tensor):
            tensors[parameter.name] = given
            wanted = next((w for w in ("float", "int") if w in str(parameter.type)), "")
            words.append(f"{wanted}({parameter.name})")
        else:
            words.append(f"float('{given}')" if isinstance(given, float) else repr(given))
    call = f"torch.ops.tvm_thrust.{operator.name}({', '.join(words)})"
    return _compile(f"def run({', '.join(tensors)}):\n  return {call}\n")(*tensors.values())
