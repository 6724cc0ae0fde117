"""Spares MLC-LLM's sampler its sort of the whole vocabulary.

The engine hands the two results of ``argsort_probs``, unread, to ``sample_with_top_p`` and
``sampler_take_probs``. So the three can change together. The first then passes on the
probabilities as they are, with the best few tokens, and the second samples without a sort.
"""

import warnings
from collections.abc import Callable

from tvm import IRModule, relax, te

from .._ops import ranking, sample
from .._ops.core.call import smaller
from .emitter import Emitter, Operand, dtype_of, extents_of
from .rules import tokens_to_index_by

MOST_LOGPROBS = 20
"""The engine refuses a request for more."""

Body = Callable[..., relax.Expr]


def _best(emit: Emitter, probs: Operand) -> relax.Expr:
    k = smaller(probs.shape[1], MOST_LOGPROBS)
    (indices,) = emit.run(ranking.TopK(probs, k, index_dtype="int32").call("indices"))
    return relax.Tuple([probs.value, indices])


def _sample(
    emit: Emitter, probs: Operand, _best: Operand, uniform: Operand, rows: Operand, top_p: Operand
) -> relax.Expr:
    draw = sample.Sample(
        probs, top_p=top_p, from_probs=True, uniform=uniform, rows=rows, index_dtype="int32"
    )
    return tokens_to_index_by(emit, draw.call())


def _take(emit: Emitter, *operands: Operand) -> relax.Expr:
    def taken(
        probs: te.Tensor, best: te.Tensor, rows: te.Tensor, tokens: te.Tensor, places: te.Tensor
    ) -> list[te.Tensor]:
        size = probs.shape[1]  # A place is a row times this, plus a rank.
        token = te.compute(places.shape, lambda i: best[places[i] // size, places[i] % size])
        return [
            te.compute(rows.shape, lambda i: probs[rows[i], tokens[i]]),
            te.compute(places.shape, lambda i: probs[places[i] // size, token[i]]),
            token,
        ]

    values = (operand.value for operand in operands)
    return emit.builder.call_te(taken, *values, primfunc_name_hint="take_best_probs")


_PROBS, _ORDER, _FLOATS, _INTS = (2, "float32"), (2, "int32"), (1, "float32"), (1, "int32")
_STEPS: dict[str, tuple[Body, list[tuple[int, str]]]] = {
    "argsort_probs": (_best, [_PROBS]),
    "sample_with_top_p": (_sample, [_PROBS, _ORDER, _FLOATS, _INTS, _FLOATS]),
    "sampler_take_probs": (_take, [_PROBS, _ORDER, _INTS, _INTS, _INTS]),
}
"""The new body of each function, and the rank and type of each parameter that MLC gives it."""


def _is_as_expected(module: IRModule, name: str) -> bool:
    if name not in module or not isinstance(module[name], relax.Function):
        return False
    return [(len(extents_of(x)), dtype_of(x)) for x in module[name].params] == _STEPS[name][1]


def _rebuild(module: IRModule, name: str) -> None:
    old, builder = module[name], relax.BlockBuilder()
    emit, parameters = Emitter(builder), list(old.params)
    if len(parameters) > 1:
        batch, size = extents_of(parameters[1])
        few = relax.TensorType([batch, smaller(size, MOST_LOGPROBS)], "int32")
        parameters[1] = relax.Var("best_indices", few)
    with builder.function(name, parameters, dict(old.attrs or {})):
        with builder.dataflow():
            result = builder.emit_output(_STEPS[name][0](emit, *map(emit.operand, parameters)))
        builder.emit_func_output(result)
    for variable, function in builder.get().functions_items():
        is_step = variable.name_hint == name
        module[module.get_global_var(name) if is_step else variable] = function


def replace_sort(module: IRModule) -> None:
    """Change all three functions in place, or none."""
    surprises = [name for name in _STEPS if not _is_as_expected(module, name)]
    if not surprises:
        for name in _STEPS:
            _rebuild(module, name)
    elif "argsort_probs" in module:
        message = f"{surprises[0]} is missing, or its parameters are not MLC-LLM's"
        warnings.warn(f"tvm_thrust did not replace argsort_probs: {message}", stacklevel=2)
