"""Keeps the type of a bfloat16 or float8 tensor that TIR passes to one of our functions.

A packed call describes a tensor by its pointer and a constant of its type. Where the target cannot
compute in that type, TVM widens every such constant to float32, this one too, but leaves the memory
as it is. We would then read and write twice the tensor's bytes. So the label is set back.
"""

import tvm_ffi
from tvm import IRModule, ir, tirx

from .._native import library
from . import fit
from .passes import Transform, surround_native

_POINTER, _LABEL = 0, 4  # Among the arguments of `tvm_stack_make_array`.


def _is_call_of(value: ir.Expr, name: str) -> bool:
    return isinstance(value, ir.Call) and isinstance(value.op, ir.Op) and value.op.name == name


def _relabelled(tensor: ir.Expr) -> ir.Expr:
    if not _is_call_of(tensor, "tirx.tvm_stack_make_array"):
        return tensor
    fields = list(tensor.args)
    stored = str(getattr(getattr(fields[_POINTER].ty, "element_type", None), "dtype", ""))
    if not stored.startswith(("bfloat16", "float8")):
        return tensor
    fields[_LABEL] = tirx.FloatImm(stored, 0)
    return ir.Call(tensor.op, fields, ret_ty=tensor.ty)


def _mended(call: ir.Call) -> ir.Call:
    is_packed = _is_call_of(call, "tirx.tvm_call_packed")
    if not is_packed or getattr(call.args[0], "value", None) not in library.names():
        return call
    return ir.Call(call.op, list(map(_relabelled, call.args)), ret_ty=call.ty)


def _names_us(function: tirx.PrimFunc) -> bool:
    """Strings are few in a kernel, so this costs a build far less than a look at each call."""
    strings: set[str] = set()
    string_type = getattr(ir, "StringImm", None) or tirx.StringImm  # 0.27, 0.26
    tvm_ffi.structural_walk(function.body, (string_type, lambda text: strings.add(text.value)))
    return bool(strings) and not strings.isdisjoint(library.names())


def _with_true_labels(module: IRModule, legalize: Transform) -> IRModule:
    module = legalize(module)
    with fit.or_step_aside():
        for name, function in module.functions_items():
            if isinstance(function, tirx.PrimFunc) and _names_us(function):
                body = tvm_ffi.structural_map(function.body, (ir.Call, _mended))
                module[name] = function.with_body(body)
    return module


def install() -> None:
    for name in ("BF16ComputeLegalize", "FP8ComputeLegalize"):
        surround_native(tirx.transform, name, _with_true_labels)
