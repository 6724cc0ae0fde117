"""How `vmap` makes one call for a whole batch.

A rule gets the array library as `xp`, and the arguments with the batch as each array's first axis.
It returns the arguments of one call, or None if each member needs a call of its own.
"""

import math
from collections.abc import Callable
from typing import Any

from .. import operators as ops
from ..operators import Operator
from . import checks

Arguments = list[Any]


def _next_axis(name: str, axis: int, x: Any) -> int:
    return checks.axis(name, axis, x.ndim - 1) + 1


def _for_each_row(given: Any) -> Any:
    """Values for the rows come flat or in the rows' own shape. Flat ones have to stay flat."""
    return given.reshape(-1) if getattr(given, "ndim", None) == 2 else given


def _along_axis(xp: Any, operator: Operator, arguments: Arguments) -> Arguments:
    named = dict(zip((name for _, name in operator.parameters), arguments, strict=True))
    named["axis"] = _next_axis(operator.name, named["axis"], operator.arrays_in(arguments)[0])
    if "valid_count" in named:
        named["valid_count"] = _for_each_row(named["valid_count"])
    return list(named.values())


def _sampling(xp: Any, operator: Operator, arguments: Arguments) -> Arguments | None:
    logits, *options = arguments
    rows = tuple(logits.shape[:-1])
    if logits.ndim < 2:
        return None
    if operator is ops.SAMPLE:
        seed, _, chosen_rows = options[6:9]
        has_own_seeds = hasattr(seed, "shape") and math.prod(seed.shape) == math.prod(rows)
        # Samples that share a seed draw by their place in the call.
        if chosen_rows is not None or not (seed is None or has_own_seeds):
            return None

    def spread(option: Any) -> Any:
        if not hasattr(option, "shape") or math.prod(option.shape[1:]) != 1:
            return _for_each_row(option)
        return xp.broadcast_to(option.reshape(rows[0], *[1] * (len(rows) - 1)), rows)

    return [logits, *map(spread, options)]


def _transpose(xp: Any, operator: Operator, arguments: Arguments) -> Arguments:
    x, axes = arguments
    return [x, [0, *(_next_axis("transpose", axis, x) for axis in axes)]]


def _product(xp: Any, operator: Operator, arguments: Arguments) -> Arguments | None:
    """Batch axes broadcast from the back, so both factors need equally many."""
    a, b, *rest = arguments
    own = a.ndim - 3, b.ndim - (3 if operator is ops.GEMM else 2)
    if min(own) < 0:
        return None
    factors = [
        x.reshape(x.shape[0], *[1] * (max(own) - count), *x.shape[1:])
        for x, count in zip((a, b), own, strict=True)
    ]
    return [*factors, *rest]


_RULES: dict[Operator, Callable[[Any, Operator, Arguments], Arguments | None]] = {
    **dict.fromkeys((ops.SORT, ops.ARGSORT, ops.TOPK, ops.CONCAT, ops.CUMSUM), _along_axis),
    **dict.fromkeys((ops.SUM, ops.PROD, ops.MEAN), _along_axis),
    **dict.fromkeys((ops.SAMPLE, ops.PROBABILITIES), _sampling),
    **dict.fromkeys((ops.GEMM, ops.GEMV), _product),
    ops.TRANSPOSE: _transpose,
    ops.AXPY: lambda xp, operator, arguments: arguments,
}


def run_batch(
    xp: Any, operator: Operator, arguments: Arguments, run: Callable[[Arguments], list[Any]]
) -> list[Any] | None:
    """Return the results with the batch first, or None if the caller has to loop."""
    if operator in (ops.NMS, ops.DETECT):
        # These have an axis of images already, which the batch joins.
        size, images = arguments[0].shape[:2]
        joined = operator.map_arrays(
            lambda x: x.reshape(size * x.shape[1], *x.shape[2:]), arguments
        )
        return [y.reshape(size, images, *y.shape[1:]) for y in run(joined)]
    whole = _RULES[operator](xp, operator, arguments) if operator in _RULES else None
    return None if whole is None else run(whole)
