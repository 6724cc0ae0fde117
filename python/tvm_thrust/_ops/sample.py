"""Sampling."""

from typing import Any, NamedTuple

from .core.call import ALIGNMENT, Call, Extent, Tensor, rows_along, static

LOGIT_TYPES = ("float16", "bfloat16", "float32")


class Filters(NamedTuple):
    """What a row keeps. Each of the first four is a number, or a tensor with one for each row."""

    temperature: Any = 1.0
    top_k: Any = 0
    top_p: Any = 1.0
    min_p: Any = 0.0
    from_probs: bool = False
    active_size: int = -1
    """Columns from here on have no weight. Negative means that there are none such."""


def _scratch_bytes(logits: Tensor) -> Extent:
    """CUDA keeps 80 bytes for each 512 logits of a long row, and a verdict on the row."""
    last = len(logits.shape) - 1
    if last < 0 or ((known := static(logits.shape[last])) is not None and known <= 4096):
        return 0
    return rows_along(logits, last) * (logits.shape[last] // 512 * 80 + 128) + 3 * ALIGNMENT


def sample(
    logits: Tensor,
    filters: Filters,
    uniform: Any,
    seed: Any,
    offset: Any,
    rows: Tensor | None,
    index_dtype: str,
) -> Call:
    shape = tuple(logits.shape)[:-1] if rows is None else rows.shape
    inputs = logits, *filters, uniform, seed, offset, rows
    return Call("sample", inputs, [(shape, index_dtype)], (), lambda: _scratch_bytes(logits))


def probabilities(logits: Tensor, filters: Filters) -> Call:
    outputs = [(logits.shape, "float32")]
    return Call("probabilities", (logits, *filters), outputs, (), lambda: _scratch_bytes(logits))
