"""Keeps a program from taking the padded length of NMS's result for its real one.

The operator's type is padded, and its result is not. Most operators work their shape out again once
we have lowered it. But an importer may have copied the padded length into a reshape or a kernel.
"""

from typing import Any

import tvm
from tvm import relax

from .._native import PREFIX
from .._ops.core.call import static
from .emitter import Emitter, extents_of
from .rules import operator_name

_FIX_THEIR_SHAPE = {
    "relax.reshape",
    "relax.broadcast_to",
    "relax.call_tir",
    "relax.call_dps_packed",
}


def _extents(value: Any) -> list[int | None]:
    return list(map(static, extents_of(value)))


def _checked(emit: Emitter, before: Any, after: Any) -> Any:
    if isinstance(before, relax.Tuple) and isinstance(after, relax.Tuple):
        return relax.Tuple([_checked(emit, *pair) for pair in zip(before, after, strict=True)])
    typed = _extents(before) if isinstance(before, relax.Var) else []
    for axis, (old, new) in enumerate(zip(typed, _extents(after) if typed else [], strict=False)):
        if old is not None and new is None:
            numbers = (tvm.tirx.IntImm("int64", number) for number in (axis, old))
            same = relax.call_pure_packed(
                PREFIX + "require_extent", after, *numbers, ty_args=after.ty
            )
            after = emit.builder.emit(same)
    return after


def with_checks(emit: Emitter, call: Any, visited: Any) -> Any:
    """`visited` is `call` on lowered arguments. Make it raise if it would read past one's end."""
    name = operator_name(call)
    if name not in _FIX_THEIR_SHAPE and not (
        name == "relax.strided_slice" and call.attrs.assume_inbound
    ):
        return visited
    arguments = [_checked(emit, *pair) for pair in zip(call.args, visited.args, strict=True)]
    if all(
        a.same_as(b) or (isinstance(a, relax.Tuple) and list(a) == list(b))
        for a, b in zip(arguments, visited.args, strict=True)
    ):
        return visited
    return relax.Call(visited.op, arguments, visited.attrs, visited.ty_args)
