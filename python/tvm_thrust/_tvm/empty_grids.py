"""Keeps TVM's GPU kernels from running on empty tensors, as after an NMS that kept nothing.

TVM launches a grid of no blocks as one block. It also drops a kernel's bounds check where the size
is a multiple of the block, which zero is. So such a kernel would write outside its tensor. Where an
extent is the constant zero, TVM's scheduling divides by it.
"""

import functools
from collections.abc import Callable, Iterator

from tvm import IRModule, s_tir, tirx
from tvm.s_tir import dlight

from .._ops.core.call import static
from .targets import MAY_BE_EMPTY

Change = Callable[[tirx.Stmt], tirx.Stmt | None]
"""None drops a statement."""


def marked(module: IRModule) -> IRModule:
    return module.with_attr(MAY_BE_EMPTY, True)


def _loops(nest: tirx.Stmt) -> Iterator[tirx.For]:
    while isinstance(nest, tirx.For):
        yield nest
        nest = nest.body


def _unless_empty(nest: tirx.Stmt) -> tirx.Stmt | None:
    return None if any(static(loop.extent) == 0 for loop in _loops(nest)) else nest


def _guarded(nest: tirx.Stmt) -> tirx.Stmt | None:
    grid = [loop.extent for loop in _loops(nest) if loop.thread_binding is not None]
    if getattr(nest, "attr_key", "") == "thread_extent":  # TOPI's scatters launch by themselves.
        grid = [nest.value]
    if 0 in map(static, grid):  # Scheduling has proved that it is always empty.
        return None
    conditions = [extent > 0 for extent in grid if static(extent) is None]
    if not conditions:
        return nest
    # TVM allows a kernel's barriers under a condition only if told that all threads agree on it.
    has_blocks = tirx.op.tvm_thread_invariant(functools.reduce(tirx.And, conditions))
    return tirx.IfThenElse(has_blocks, nest, None)


def _changed(body: tirx.Stmt, change: Change) -> tirx.Stmt | None:
    """Change each outermost nest of loops, or launch."""
    if isinstance(body, tirx.SeqStmt):
        kept = [nest for part in body.seq if (nest := _changed(part, change)) is not None]
        return tirx.SeqStmt(kept) if len(kept) > 1 else next(iter(kept), None)
    if getattr(body, "attr_key", "") == "pragma_scope":
        return _changed(body.body, change)
    if (old := getattr(body, "block", None)) is None or old.iter_vars:
        return change(body)
    if (inner := _changed(old.body, change)) is None:
        return None
    rest = old.init, old.alloc_buffers, old.match_buffers, old.annotations
    return type(body)([], True, type(old)([], old.reads, old.writes, old.name_hint, inner, *rest))


def _map_nests(module: IRModule, change: Change) -> IRModule:
    for name, function in module.functions_items():
        if isinstance(function, tirx.PrimFunc) and hasattr(function.body, "block"):
            if (body := _changed(function.body, change)) is None:
                function, body = function.with_attr("tirx.is_scheduled", True), tirx.Evaluate(0)
            module[name] = function.with_body(body)
    return module


def schedule_safely(module: IRModule, schedule: Callable[[IRModule], IRModule]) -> IRModule:
    module = _map_nests(module, _unless_empty)
    for name, function in module.functions_items():
        if isinstance(function, tirx.PrimFunc):
            try:
                scheduled = schedule(IRModule({name: function}))
                module[name] = scheduled[name]
                s_tir.transform.LowerCrossThreadReduction()(scheduled)
            except Exception:  # TVM's rules fail on some shapes, at once or in that later pass.
                plainly = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())
                module[name] = plainly(IRModule({name: function}))[name]
    return _map_nests(module, _guarded)
