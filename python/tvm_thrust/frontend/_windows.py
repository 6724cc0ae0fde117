"""Kernels in which each element is the sum or maximum of a window that it works out for itself.

A reduction in TE has one length for all elements, and TVM's GPU schedules fail on one that gathers.
So the loop goes inside the element, where they do not look, and each element gets a thread.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tvm
from tvm import tirx

from .._tvm.emitter import Emitter
from .._tvm.run_time_sizes import NEVER_FUSED
from ._arithmetic import Scalar
from ._indexing import Size, Tensor, kernel_name, symbolic

Statement: TypeAlias = Any


def let(values: Sequence[Scalar], body: Callable[..., Scalar]) -> Scalar:
    """``body(*values)``, with each value named. TVM is slow to compile one that is repeated."""
    names = [tirx.Var("value", value.ty) for value in values]
    result = body(*names)
    for name, value in zip(names, values, strict=True):
        result = tirx.Let(name, value, result)
    return result


def over_windows(
    emit: Emitter,
    shape: Sequence[Size],
    window: Callable[..., tuple[Scalar, Scalar]],
    *arguments: Tensor,
    combine: Callable[[Scalar, Scalar], Scalar] = tirx.Add,
    from_zero: bool = False,
) -> Tensor:
    """``window(index, step, *arguments)`` gives the number of steps, and the term of one step.

    An element with no steps is 0. Terms are float32, float64 or integers. With `from_zero`, the
    first is combined with that 0, and `combine` uses each once. A long term then compiles sooner.
    """
    step = tirx.Var("step", "int64")

    def kernel(extents: list[Size], *passed: Tensor) -> Tensor:
        def marked(*index: Scalar) -> Scalar:
            count, term = window(list(index), step, *passed)
            return tirx.call_pure_extern(term.ty, "window", symbolic(count), term)

        return tvm.te.compute(extents, marked)

    def with_loop(nest: Statement) -> Statement:
        """The same loops and blocks, with a loop in place of the marked value."""
        if isinstance(nest, tirx.For):
            return tirx.For(nest.loop_var, nest.min, nest.extent, nest.kind, with_loop(nest.body))
        if isinstance(nest, tirx.BufferStore):
            (_, count, term), result, index = nest.value.args, nest.buffer, list(nest.indices)
            old = tirx.BufferLoad(result, index)
            value = let([term], lambda new: tirx.Select(step > 0, combine(old, new), new))
            body = tirx.BufferStore(result, combine(old, term) if from_zero else value, index)
            loop = tirx.For(step, symbolic(0), count, tirx.ForKind.SERIAL, body)
            return tirx.SeqStmt([tirx.BufferStore(result, tirx.const(0, term.ty), index), loop])
        old = nest.block
        block = type(old)(old.iter_vars, [], old.writes, old.name_hint, with_loop(old.body))
        return type(nest)(nest.iter_values, nest.predicate, block)

    builder, extents = emit.builder, list(map(symbolic, shape))
    call = builder.call_te(kernel, extents, *arguments, primfunc_name_hint=kernel_name(window))
    function = builder.get()[call.args[0]]
    function = function.with_body(with_loop(function.body)).with_attr("op_pattern", NEVER_FUSED)
    function = tirx.transform.ConvertSSA()(tvm.IRModule({"main": function}))[
        "main"
    ]  # A `let` may repeat.
    builder.update_func(call.args[0], function)
    return builder.emit(call)
