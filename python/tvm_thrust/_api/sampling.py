"""Sampling."""

from numbers import Real

import numpy as np

from .._arrays import AnyArray, adopt, run
from .._ops.sample import Probabilities, Sample
from .types import Array, DType, Integers, OnHost, Reals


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
    index_dtype: DType = "int64",
) -> Array:
    """Draw a token from each row's `probabilities`.

    For a given `uniform` or `seed`, a token is the same on every device. With neither, the draw
    comes from the generator of PyTorch, CuPy or NumPy. JAX and TVM have none, so there only a
    greedy call may leave both out.

    Parameters
    ----------
    logits, temperature, top_k, top_p, min_p, from_probs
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
        Sample,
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
        Probabilities,
        logits=logits,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        min_p=min_p,
        from_probs=from_probs,
    )
    return results[0]
