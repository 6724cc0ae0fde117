"""Keeps TVM's GPU kernels from running on empty tensors, as after an NMS that kept nothing.

TVM launches a grid of no blocks as one block. It also drops a kernel's bounds check where the size
is a multiple of the block, which zero is. So such a kernel would write outside its tensor.
"""

import functools
from typing import Any

import tvm

from .._ops.call import static
from .._targets import MAY_BE_EMPTY


def _guarded(statement: Any) -> Any:
    if isinstance(statement, tvm.tirx.SeqStmt):
        return tvm.tirx.SeqStmt([_guarded(part) for part in statement.seq])
    conditions, loop = [], statement
    while isinstance(loop, tvm.tirx.For) and loop.thread_binding is not None:
        if not static(loop.extent):
            conditions.append(loop.extent > 0)
        loop = loop.body
    if not conditions:
        return statement
    return tvm.tirx.IfThenElse(functools.reduce(tvm.tirx.And, conditions), statement, None)


def marked(module: Any) -> Any:
    return module.with_attr(MAY_BE_EMPTY, True)


def guard_launches(module: Any) -> Any:
    """For a module whose kernels have been scheduled."""
    for name, function in module.functions_items():
        root = getattr(getattr(function, "body", None), "block", None)
        if isinstance(function, tvm.tirx.PrimFunc) and root is not None and not root.iter_vars:
            rest = root.init, root.alloc_buffers, root.match_buffers, root.annotations
            guarded = type(root)(
                [], root.reads, root.writes, root.name_hint, _guarded(root.body), *rest
            )
            module[name] = function.with_body(type(function.body)([], True, guarded))
    return module
