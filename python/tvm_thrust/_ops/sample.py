"""Sampling. Its kernels need no workspace."""

from typing import Any, NamedTuple

from .call import Call, Tensor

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
    return Call("sample", (logits, *filters, uniform, seed, offset, rows), [(shape, index_dtype)])


def probabilities(logits: Tensor, filters: Filters) -> Call:
    return Call("probabilities", (logits, *filters), [(logits.shape, "float32")])
