"""The array API on Relax's tensors. Each function emits a call into the one being built."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

from tvm.relax.frontend import nn

from .._api import detection, ranking, sampling, selection
from .._tvm.adapter import as_operand
from .._tvm.emitter import Operand

P = ParamSpec("P")


def _in_relax(function: Callable[P, Any]) -> Callable[P, Any]:
    """It takes Relax's expressions or an ``nn`` module's tensors, and returns the same."""

    @functools.wraps(function)
    def emit(*arguments: P.args, **keywords: P.kwargs) -> Any:
        given = [*arguments, *keywords.values()]
        is_nn = any(isinstance(value, nn.Tensor) for value in given)
        operands = [as_operand(getattr(value, "_expr", value)) for value in given]
        if not any(isinstance(operand, Operand) for operand in operands):
            raise TypeError(f"{function.__name__}: got no Relax tensor, expected at least one")
        named = dict(zip(keywords, operands[len(arguments) :], strict=True))
        results: Any = function(*operands[: len(arguments)], **named)  # type: ignore[arg-type]

        def unwrapped(result: Operand) -> Any:
            return nn.Tensor(_expr=result.value) if is_nn else result.value

        if isinstance(results, Operand):
            return unwrapped(results)
        return type(results)(*map(unwrapped, results))

    return emit


sort = _in_relax(ranking.sort)
argsort = _in_relax(ranking.argsort)
topk = _in_relax(ranking.topk)
kthvalue = _in_relax(selection.kthvalue)
searchsorted = _in_relax(selection.searchsorted)
sample = _in_relax(sampling.sample)
probabilities = _in_relax(sampling.probabilities)
logprobs = _in_relax(sampling.logprobs)
nms = _in_relax(detection.nms)
detect = _in_relax(detection.detect)
