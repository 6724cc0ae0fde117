"""Keeps a program from taking the padded length of NMS's result for its real one.

The operator's type is padded, and its result is not. Most operators work their shape out again once
we have lowered it. But an importer may have copied the padded length into a reshape or a kernel.
"""

import tvm
import tvm_ffi
from tvm import relax, tirx

from .._native import PREFIX
from .._ops.core.call import static
from .emitter import Emitter, extents_of
from .limits import check_by
from .rules import operator_name

_FIX_THEIR_SHAPE = {
    "relax.reshape",
    "relax.broadcast_to",
    "relax.call_tir",
    "relax.call_dps_packed",
}


def _relies_on_its_types(call: relax.Call) -> bool:
    if operator_name(call) != "relax.strided_slice":
        return operator_name(call) in _FIX_THEIR_SHAPE
    # TVM 0.26 counts a start from the end only in a tensor whose shape is static.
    is_from_the_end = any((static(start) or 0) < 0 for start in getattr(call.args[2], "fields", ()))
    return call.attrs.assume_inbound or (is_from_the_end and tvm.__version__.startswith("0.26."))


def _check(emit: Emitter, before: relax.Expr, after: relax.Expr) -> None:
    if isinstance(before, relax.Tuple) and isinstance(after, relax.Tuple):
        for pair in zip(before, after, strict=True):
            _check(emit, *pair)
    elif isinstance(before, relax.Var) and not before.same_as(after):
        for axis, (old, new) in enumerate(zip(extents_of(before), extents_of(after), strict=False)):
            if not tvm_ffi.structural_equal(old, new):
                check_by(emit, PREFIX + "require_extent", after, tirx.const(axis, "int64"), old)


def check_extents(emit: Emitter, call: relax.Call, visited: relax.Call) -> None:
    """`visited` is `call` on lowered arguments. Raise before it would read past one's end."""
    if _relies_on_its_types(call):
        for pair in zip(call.args, visited.args, strict=True):
            _check(emit, *pair)
