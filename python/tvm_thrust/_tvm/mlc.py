"""Replaces the steps of MLC-LLM's sampler."""

import os
import warnings

import tvm
import tvm_ffi
from tvm import IRModule, relax
from tvm.ir.transform import Pass, PassContext

from .._ops import sample
from .._ops.core import checks
from .._ops.core.call import static
from . import mlc_logprobs
from .emitter import Emitter, dtype_of, extents_of

_RENORMALIZE, _SOFTMAX = "renormalize_by_top_p", "softmax_with_temperature"

# The ranks of each function's float32 parameters. Its result is like the first.
_RANKS = {_RENORMALIZE: [2, 1, 2], _SOFTMAX: [3, 1]}


def _surprise(name: str, function: tvm.ir.BaseFunc) -> str:
    """How `function` differs from MLC's, if it does."""
    if not isinstance(function, relax.Function):
        return "it is not a Relax function"
    shapes = [extents_of(parameter) for parameter in function.params]
    dtypes = {dtype_of(parameter) for parameter in function.params}
    if list(map(len, shapes)) != _RANKS[name] or dtypes != {"float32"}:
        return f"its parameters are not float32 tensors of ranks {_RANKS[name]}"
    if str(shapes[1][0]) != str(shapes[0][0]) or (name == _SOFTMAX and static(shapes[0][1]) != 1):
        return "it does not have one option for each row"
    if not tvm_ffi.structural_equal(function.ret_ty, function.params[0].ty):
        return "its result is not like its first parameter"
    return ""


def _masked_from(module: IRModule) -> set[int]:
    """The constants that MLC's softmax compares a column with, which are all its active size."""
    found = set()

    def visit(node: tvm.tirx.Select) -> None:
        if isinstance(node.condition, tvm.tirx.LT):
            found.add(static(node.condition.b))

    if "chunk_lse" in module:
        tvm_ffi.structural_walk(module["chunk_lse"].body, (tvm.tirx.Select, visit))
    return {size for size in found if size is not None}


def _replacement(name: str, function: relax.Function, active_size: int) -> relax.Function:
    builder = relax.BlockBuilder()
    emit, parameters = Emitter(builder), list(function.params)
    with builder.function(name, parameters):
        with builder.dataflow():
            rows, option = emit.operand(parameters[0]), emit.operand(parameters[1])
            if name == _SOFTMAX:
                call = sample.Probabilities(rows, temperature=option).call(active_size)
            else:
                call = sample.Probabilities(rows, top_p=option, from_probs=True).call()
            (result,) = emit.run(call)
            result = builder.emit_output(result)
        builder.emit_func_output(result)
    body = builder.get()[name].body
    return relax.Function(parameters, body, function.ret_ty, function.is_pure, function.attrs)


def _replace(module: IRModule, active_vocab_size: int | None) -> IRModule:
    module = module.clone()
    for name in [_RENORMALIZE] if active_vocab_size is None else [_RENORMALIZE, _SOFTMAX]:
        surprise = _surprise(name, module[name]) if name in module else "there is none"
        if name == _SOFTMAX and (others := _masked_from(module) - {active_vocab_size}):
            surprise = f"its active vocabulary size is {min(others)}, not {active_vocab_size}"
        if surprise:
            warnings.warn(f"tvm_thrust did not replace {name}: {surprise}", stacklevel=2)
        else:
            module[module.get_global_var(name)] = _replacement(
                name, module[name], active_vocab_size or -1
            )
    mlc_logprobs.replace_sort(module)
    return module


def ReplaceMLCSampler(active_vocab_size: int | None = None) -> Pass:
    """Make a pass that turns the steps of MLC-LLM's sampler into calls of the plugin.

    It replaces ``renormalize_by_top_p``, and the sort behind log-probabilities. A function that is
    missing, or is not as MLC-LLM writes it, is left alone with a warning.

    Parameters
    ----------
    active_vocab_size
        The model's number of real tokens. Given that, ``softmax_with_temperature`` is replaced too.

    Returns
    -------
    tvm.ir.transform.Pass
        A pass over an ``IRModule``, to run after MLC-LLM has attached its sampler.

    Examples
    --------
    >>> from tvm import relax
    >>> from tvm_thrust.relax import ReplaceMLCSampler
    >>> shapes = {"probs": [2, 50], "top_p": [2], "pivots": [2, 3]}
    >>> inputs = [relax.Var(name, relax.TensorType(s, "float32")) for name, s in shapes.items()]
    >>> builder = relax.BlockBuilder()
    >>> with builder.function("renormalize_by_top_p", inputs):
    ...     _ = builder.emit_func_output(inputs[0])
    >>> "thrust.probabilities" in ReplaceMLCSampler()(builder.get()).script()
    True
    """
    if active_vocab_size is not None:
        active_vocab_size = checks.integer(
            "ReplaceMLCSampler", "active_vocab_size", active_vocab_size
        )
        if active_vocab_size < 1:
            raise ValueError(
                f"ReplaceMLCSampler: active_vocab_size is {active_vocab_size}, expected 1 or more"
            )

    def transform(module: IRModule, _context: PassContext) -> IRModule:
        return _replace(module, active_vocab_size)

    return tvm.transform.module_pass(transform, opt_level=0, name="ReplaceMLCSampler")


def replace_if_asked(module: IRModule) -> IRModule:
    """Obey ``TVM_THRUST_MLC``, on a module that has one of MLC's functions."""
    setting = os.environ.get("TVM_THRUST_MLC", "")
    if setting in ("", "0") or not any(name in module for name in _RANKS):
        return module
    if not setting.isdecimal():
        raise ValueError(f"TVM_THRUST_MLC is {setting!r}, expected 1 or the active vocabulary size")
    return _replace(module, int(setting) if int(setting) > 1 else None)
