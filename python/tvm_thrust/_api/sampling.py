"""Sampling and log-probabilities."""

from numbers import Real
from typing import SupportsIndex

import numpy as np

from .._arrays import AnyArray, adopt, run
from .._ops import sample as records
from .types import Array, DType, Integers, Logprobs, OnHost, Reals


def _own_uniform(logits: object, rows: AnyArray, temperature: object, top_k: object) -> object:
    """What a call with neither `uniform` nor `seed` draws by."""
    if (isinstance(temperature, Real) and temperature <= 0) or (
        isinstance(top_k, Real) and top_k == 1
    ):
        return 0.0
    adapter, like = adopt(logits)
    shape = tuple(like.shape)[:-1] if rows is None else getattr(rows, "shape", None)
    drawn = adapter.uniform(np.shape(rows) if shape is None else shape, like)
    if drawn is None:
        raise ValueError(
            "sample: uniform and seed are both None, expected one of them, since "
            f"{adapter.name} has no generator to draw from"
        )
    return drawn


def sample(
    logits: Array | OnHost,
    uniform: Reals | None = None,
    *,
    temperature: Reals | None = 1.0,
    top_k: Integers | None = 0,
    top_p: Reals | None = 1.0,
    min_p: Reals | None = 0.0,
    seed: Integers | None = None,
    offset: Integers | None = 0,
    rows: Integers | None = None,
    from_probs: bool = False,
    bitmask: Integers | None = None,
    index_dtype: DType = "int64",
) -> Array:
    """Draw a token from each row's `probabilities`.

    For a given `uniform` or `seed`, a token is the same on every device. With neither, the draw
    comes from the generator of PyTorch, CuPy or NumPy. JAX and TVM have none, so there only a
    greedy call may leave both out.

    Parameters
    ----------
    logits, temperature, top_k, top_p, min_p, from_probs, bitmask
        As for `probabilities`.
    uniform
        A number or an array, clamped to [0, 1). The token is the first kept one, in index order,
        at which the running sum exceeds this share of the total.
    seed, offset
        Integers of 64 bits, or arrays of them, that name a Philox4x32-10 draw. Count the steps in
        `offset`. With one seed for all, each sample takes a stream of its own. With an array, a
        token does not depend on its place in the batch, and a row's further samples with the
        same seed and offset take the next streams.
    rows
        Each sample's row, to draw several from one. Filters stay with the rows.
    index_dtype
        int32, int64, float32 or float64.

    Returns
    -------
    Array
        A token for each row, or for each entry of `rows`. It is -1 where the row has no weight or
        does not exist.

    Examples
    --------
    >>> logits = np.log([[0.5, 0.3, 0.15, 0.05]] * 2)
    >>> tvm_thrust.sample(logits, 0.9, temperature=[1, 0])
    array([2, 0])
    """
    if uniform is None and seed is None:
        uniform = _own_uniform(logits, rows, temperature, top_k)  # type: ignore[assignment]
    results: list[Array] = run(
        records.Sample,
        logits=logits,
        uniform=uniform,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        min_p=min_p,
        seed=seed,
        offset=offset,
        rows=rows,
        from_probs=from_probs,
        index_dtype=index_dtype,
        bitmask=bitmask,
    )
    return results[0]


def probabilities(
    logits: Array | OnHost,
    *,
    temperature: Reals | None = 1.0,
    top_k: Integers | None = 0,
    top_p: Reals | None = 1.0,
    min_p: Reals | None = 0.0,
    from_probs: bool = False,
    bitmask: Integers | None = None,
) -> Array:
    """Return the softmax of the last axis, over the tokens that the filters keep.

    The filters apply in the order below, to the row's stable descending order. Each is a number,
    an array that broadcasts against the rows, or None for off. A number out of range raises, and
    one in an array is clamped.

    Parameters
    ----------
    logits
        Floats, up to 2^24 in a row. float64 is rounded to float32. NaN has no weight, and logits
        of +inf share all of it.
    temperature
        A token's weight is exp((logit - greatest) / temperature). Zero or less picks the first
        greatest logit.
    top_k
        Keeps the first k. Zero, a negative k, or one past the row's length keeps all.
    top_p
        Keeps the shortest prefix of those that holds this share of their weight, and at least one.
    min_p
        Keeps those whose weight is at least this share of the greatest.
    from_probs
        Whether `logits` holds the weights themselves. They need not sum to one, negative ones
        count as zero, and there is no temperature.
    bitmask
        A grammar's mask, as XGrammar fills it: int32, with ceil(V / 32) words for each row. Token
        v is allowed if bit v % 32 of word v // 32 is 1. The other logits count as -inf, before any
        filter.

    Returns
    -------
    Array
        float32 in the shape of `logits`: the kept weights over their sum, and zero elsewhere.

    Examples
    --------
    >>> tvm_thrust.probabilities([0.5, 0.3, 0.15, 0.05], top_p=0.7, from_probs=True).round(3)
    array([0.625, 0.375, 0.   , 0.   ], dtype=float32)
    """
    results: list[Array] = run(
        records.Probabilities,
        logits=logits,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        min_p=min_p,
        from_probs=from_probs,
        bitmask=bitmask,
    )
    return results[0]


def logprobs(
    logits: Array | OnHost,
    tokens: Integers | None = None,
    n: SupportsIndex = 0,
    *,
    temperature: Reals | None = 1.0,
    top_k: Integers | None = 0,
    top_p: Reals | None = 1.0,
    min_p: Reals | None = 0.0,
    bitmask: Integers | None = None,
    rows: Integers | None = None,
    index_dtype: DType = "int64",
) -> Logprobs[Array]:
    """Score a token of each row, and list the row's best, without writing a log-softmax.

    The defaults give the raw log-probabilities that servers report, and score a prompt. Each is
    computed from its logit, so it does not underflow. It is within 1e-5, plus 1e-6 of its size, of
    the exact one, and has the same bits on every device and in every batch.

    Parameters
    ----------
    logits, temperature, top_k, top_p, min_p, bitmask
        As for `probabilities`, except that a row whose temperature is zero or less is scored at
        temperature 1, with no filter but the bitmask.
    tokens
        One for each row, or for each entry of `rows`. None, -1 and any other that is not in the row
        give -inf and the rank 0.
    n
        How many of the best to list, up to the row's length.
    rows
        Each token's row, to score several in one. Filters stay with the rows.
    index_dtype
        int32, int64, float32 or float64.

    Returns
    -------
    Logprobs
        `chosen` is each token's log-probability under the filters, as float32, and -inf if they
        drop it. `rank` counts the logits that are at least its own, so the best token has 1. NaN
        has no rank. `values` and `indices` are the best n, with -inf and -1 past those kept.

    Examples
    --------
    >>> found = tvm_thrust.logprobs([[0.0, -200.0, -1.0]], [1], n=2)
    >>> found.chosen.round(2), found.rank
    (array([-200.31], dtype=float32), array([3]))
    >>> found.values.round(2), found.indices
    (array([[-0.31, -1.31]], dtype=float32), array([[0, 2]]))
    """
    results: list[Array] = run(
        records.Logprobs,
        logits=logits,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        min_p=min_p,
        tokens=tokens,
        n=n,
        bitmask=bitmask,
        rows=rows,
        index_dtype=index_dtype,
    )
    return Logprobs(*results)
