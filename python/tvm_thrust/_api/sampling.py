"""The array API of sampling."""

from typing import Any

import numpy as np

from .._arrays import Adapter, Array, adapter_of, adopt_beside, adopt_integers
from .._ops import operators
from .._ops import sample as declared
from .._ops.core import checks


def _adopt_logits(adapter: Adapter, logits: Any) -> Array:
    if isinstance(logits, (list, tuple)):
        logits = np.asarray(logits, np.float32)
    return adapter.adopt(logits)


def _real(function: str, name: str, value: Any, adapter: Adapter, like: Array) -> Any:
    if type(value) is float:
        return value
    if type(value) is type(like) or checks.is_array(value):
        return adopt_beside(function, adapter, value, like)
    return checks.number(function, name, value)


def _bits(name: str, value: Any, adapter: Adapter, like: Array) -> Any:
    """A seed or an offset."""
    if type(value) is int and 0 <= value < 2**63:
        return value
    if isinstance(value, list | tuple):
        # NumPy would make floats of a list with both huge and small integers.
        items = np.array(value, object)
        value = np.reshape([checks.bits("sample", name, i) for i in items.flat], items.shape)
    if checks.is_array(value):
        return adopt_integers("sample", adapter, value, like)
    return checks.bits("sample", name, value)


def _filters(
    function: str, given: tuple[Any, ...], adapter: Adapter, like: Array
) -> tuple[Any, ...]:
    temperature, top_k, top_p, min_p = given
    if type(top_k) is type(like) or checks.is_array(top_k):
        top_k = adopt_integers(function, adapter, top_k, like, saturate=True)
    else:
        top_k = max(0, min(checks.integer(function, "top_k", top_k), 2**31))
    return (
        _real(function, "temperature", temperature, adapter, like),
        top_k,
        _real(function, "top_p", top_p, adapter, like),
        _real(function, "min_p", min_p, adapter, like),
    )


def sample(
    logits: Array,
    uniform: Any = None,
    *,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    seed: Any = None,
    offset: Any = 0,
    rows: Array | None = None,
    from_probs: bool = False,
    index_dtype: Any = "int64",
) -> Array:
    """Draw a token from each row's `probabilities`: the same on every device and in every batch.

    Give either `uniform` in [0, 1), or a `seed` with an `offset` that counts the draws. Each is a
    number, or an array with one for each sample. `rows` names each sample's row, to draw several
    from one.
    """
    adapter, index_dtype = adapter_of(logits), checks.index_dtype("sample", index_dtype)
    if from_probs is not False:
        from_probs = checks.flag("sample", "from_probs", from_probs)
    # A server calls this for every token, and adopting each option takes as long as the kernels.
    if rows is None and adapter.are_ready(
        logits, temperature, top_k, top_p, min_p, uniform, seed, offset
    ):
        filters = declared.Filters(temperature, top_k, top_p, min_p, from_probs)
        call = declared.sample(logits, filters, uniform, seed, offset, None, index_dtype)
        return adapter.run(call, logits)[0]
    logits = _adopt_logits(adapter, logits)
    return adapter.apply(
        operators.SAMPLE,
        logits,
        *_filters("sample", (temperature, top_k, top_p, min_p), adapter, logits),
        from_probs,
        None if uniform is None else _real("sample", "uniform", uniform, adapter, logits),
        None if seed is None else _bits("seed", seed, adapter, logits),
        _bits("offset", offset, adapter, logits),
        None if rows is None else adopt_integers("sample", adapter, rows, logits, saturate=True),
        index_dtype,
    )[0]


def probabilities(
    logits: Array,
    *,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    from_probs: bool = False,
) -> Array:
    """Return the float32 softmax of the last axis, over the tokens that the filters keep.

    They apply in the order of the arguments. Each is a number, or an array with one for each row.
    With `from_probs`, the input holds weights instead of logits.
    """
    adapter, given = adapter_of(logits), (temperature, top_k, top_p, min_p)
    if from_probs is not False:
        from_probs = checks.flag("probabilities", "from_probs", from_probs)
    if adapter.are_ready(logits, *given):
        return adapter.compute(operators.PROBABILITIES, (logits, *given, from_probs))[0]
    logits = _adopt_logits(adapter, logits)
    filters = _filters("probabilities", given, adapter, logits)
    return adapter.apply(operators.PROBABILITIES, logits, *filters, from_probs)[0]
