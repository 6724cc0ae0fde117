"""The packed function of log-probabilities."""

import numpy as np
import pytest
from devices import CPU, packed, traced, tuned
from hypothesis import given
from hypothesis import strategies as st
from sampling import KINDS, LOGIT_TYPES, MIXED, SLACK, bitmask_of, make_logits, real_logits, weights

NAN, INF = np.nan, np.inf
FILTERS = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}


def logprobs(device, logits, tokens, n, bitmask=None, rows=None, skew=0, **filters):
    shape = logits.shape[:-1] if rows is None else rows.shape
    outputs = [device.poisoned(s, t) for s in (shape, (*shape, n)) for t in ("float32", "int32")]
    given = tokens, *(FILTERS | filters).values(), bitmask, rows
    given = [device.put(x) if isinstance(x, np.ndarray) else x for x in given]
    packed("logprobs")(device.put(logits, skew), *given, *outputs)
    return [output.numpy() for output in outputs]


def exact_logprobs(row, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0, slack=0.0):
    """Of every token, in float64."""
    if temperature <= 0:
        return exact_logprobs(row)
    weight = weights(row, temperature, top_k, top_p, min_p, slack=slack)
    row = np.where(row > -INF, row, -INF)
    is_kept = weight > 0 if top_p < 1 or min_p > 0 else row > -INF
    is_kept[np.argsort(-row, kind="stable")[top_k or len(row) :]] = False
    with np.errstate(all="ignore"):
        below = np.where(row == row.max(), 0, (row - row.max()) / np.float32(temperature))
        found = (below - np.log(weight.sum())).astype("float32")
    return np.where(is_kept & ~np.isnan(found), found, -INF)


def check_logprobs(device, logits, n, skew=0, **filters):
    """Scores the best, the third, the worst and a random token of each row, and one outside it."""
    with np.errstate(invalid="ignore"):
        wide = logits.astype("float64")
    order = np.argsort(-np.where(wide > -INF, wide, -INF), kind="stable")
    count, length = logits.shape
    tokens = order[:, [0, min(2, length - 1), -1, length // 7, 0]]
    tokens[:, -1] = np.resize([-1, length, -100, 1 << 40], count)
    rows = np.arange(count)[:, None].repeat(5, 1)
    found = logprobs(device, logits, tokens, n, rows=rows, skew=skew, **filters)
    if device is not CPU:
        on_cpu = logprobs(CPU, logits, tokens, n, rows=rows, **filters)
        for own, theirs in zip(found, on_cpu, strict=True):
            np.testing.assert_array_equal(own.view("int32"), theirs.view("int32"))

    for i, (chosen, rank, values, indices) in enumerate(zip(*found, strict=True)):
        row, real = wide[i], tokens[i, :-1]
        assert rank.tolist() == [*(row >= row[real, None]).sum(1), 0] and chosen[-1] == -INF
        assert (indices == np.where(values > -INF, order[i, :n], -1)).all()
        # Within the slack the cut may fall anywhere, and a result then lies between these two.
        own = {k: v[i] if isinstance(v, np.ndarray) else v for k, v in filters.items()}
        fewest, most = (exact_logprobs(row, **own, slack=slack) for slack in (-SLACK, SLACK))
        for result, at in ((chosen[:-1], real), (values[0], order[i, :n])):
            is_kept = result > -INF
            assert is_kept[fewest[at] > -INF].all() and (most[at][is_kept] > -INF).all()
            spread = fewest.max() - most.max() if is_kept.any() else 0
            np.testing.assert_allclose(result[is_kept], most[at][is_kept], 1e-6, 1e-5 + spread)


@pytest.mark.tiers
@pytest.mark.parametrize("n", [0, 20, 512, 513])
def test_reaches_the_tier(device, n):
    logits = make_logits("zipf", (11, 30_001))
    events = traced(lambda: check_logprobs(device, logits, n, skew=1, **MIXED))
    assert ("best-sorted" in events) == (device is not CPU and n > 512)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("most_compared", [0, 512])
def test_every_kind(device, most_compared, kind):
    with tuned(logprobs_most_compared=most_compared):
        for length, n in ((100, 100), (4097, 5), (50_257, 60)):
            check_logprobs(device, make_logits(kind, (11, length)), n, **MIXED)


@pytest.mark.parametrize("dtype", LOGIT_TYPES)
@pytest.mark.parametrize("length", [1, 2, 33, 511, 513, 5000])
def test_types_lengths_and_alignments(device, dtype, length):
    for skew, n in enumerate([1, length // 2, length]):
        check_logprobs(device, make_logits("zipf", (11, length), dtype, skew), n, skew, **MIXED)


@pytest.mark.parametrize("dtype", LOGIT_TYPES)
def test_real_logits(device, dtype):
    check_logprobs(device, real_logits().astype(dtype), 20)


def test_a_row_with_too_many_groups_to_select_from(device):
    check_logprobs(device, make_logits("normal", (1, 2_100_000), "float16"), 3)


@given(
    st.integers(0, 16).flatmap(lambda bits: st.integers(1 << bits, 2 << bits)),
    st.sampled_from(KINDS),
    st.sampled_from([0, 1e-6, 0.7, 1, 1, 1e6]),
    st.just(0) | st.integers(1, 3000),
    st.just(1) | st.floats(0, 0.999),
    st.integers(0, 700),
)
def test_random_cases(device, length, kind, temperature, top_k, top_p, n):
    logits = make_logits(kind, (2, length), seed=n)
    options = {"temperature": float(temperature), "top_k": top_k, "top_p": top_p}
    check_logprobs(device, logits, min(n, length), n % 4, **options)


@pytest.mark.parametrize(
    ("row", "filters", "expected"),
    [
        ([0, -200], {}, [0, -200]),
        ([0, -200, -300], {"top_k": 2}, [0, -200, -INF]),
        ([0, -200, -200], {"top_k": 2}, [0, -200, -INF]),
        ([0, -200], {"temperature": 0.5}, [0, -400]),
        ([0, -200], {"temperature": 0, "top_k": 1, "top_p": 0.5, "min_p": 0.5}, [0, -200]),
        ([0, -200], {"top_p": 0.999}, [0, -INF]),
        ([INF, INF, 1], {}, [-np.log(2), -np.log(2), -INF]),
        ([3, -INF, NAN], {}, [0, -INF, -INF]),
        ([NAN, -INF], {}, [-INF, -INF]),
    ],
)
def test_small_rows(device, row, filters, expected):
    tokens = np.arange(len(row))
    chosen, _, values, indices = logprobs(
        device, np.float32([row]), tokens, len(row), rows=0 * tokens, **filters
    )
    np.testing.assert_allclose([chosen, values[0]], [expected] * 2, rtol=1e-6)
    assert indices[0].tolist() == np.where(np.isinf(expected), -1, tokens).tolist()


@pytest.mark.tiers
@pytest.mark.parametrize("n", [20, 600])
@pytest.mark.parametrize("share", [0, 0.001, 0.9])
def test_a_bitmask_is_minus_infinity(device, share, n):
    logits, tokens = make_logits("special", (11, 9001)), np.arange(11, dtype="int32") * 900
    is_allowed = np.random.default_rng(2).random(logits.shape) < share
    found = logprobs(device, logits, tokens, n, bitmask_of(is_allowed), **MIXED)
    expected = logprobs(CPU, np.where(is_allowed, logits, -INF), tokens, n, **MIXED)
    assert [x.tobytes() for x in found] == [x.tobytes() for x in expected]


@pytest.mark.parametrize("n", [2, 600])
def test_no_token_and_no_row(device, n):
    logits = make_logits("normal", (2, 700))
    chosen, rank, _, indices = logprobs(device, logits, None, n, rows=np.int8([1, -1, 2]))
    assert (chosen == -INF).all() and not rank.any() and (indices[1:] == -1).all()
    assert (indices[0] == np.argsort(-logits[1])[:n]).all()


def test_bad_arguments(device):
    logits, tokens = np.zeros((2, 40), "float32"), np.int64([0, 1])
    for error, message, n, wrong in (
        (ValueError, "n is 41, expected 0 to 40", 41, {}),
        (ValueError, r"bitmask has shape \(2, 1\)", 1, {"bitmask": np.zeros((2, 1), "int32")}),
        (ValueError, r"bitmask has shape \(1, 2\)", 1, {"bitmask": np.zeros((1, 2), "int32")}),
        (TypeError, "bitmask.*expected int32", 1, {"bitmask": np.zeros((2, 2), "int64")}),
        (ValueError, "tokens has shape", 1, {"rows": np.int32([0, 0, 1])}),
    ):
        with pytest.raises(error, match=message):
            logprobs(device, logits, tokens, n, **wrong)


def test_a_replayed_graph_scores_new_tokens(cuda):
    host = make_logits("zipf", (3, 50_000))
    logits, tokens = cuda.put(host), cuda.put(np.int64([0, 0, 0]))
    outputs = [cuda.poisoned(s, t) for s in ((3,), (3, 5)) for t in ("float32", "int32")]
    workspace = cuda.poisoned((1 << 16,), "uint8")
    arguments = logits, tokens, 1.0, 0, 0.9, 0.0, None, None, *outputs, workspace
    graph = cuda.capture(lambda: packed("logprobs")(*arguments))
    assert graph.only_kernels
    for own in np.argsort(-host)[:, :20].T:
        tokens.write(own)
        graph.replay()
        expected = logprobs(CPU, host, own, 5, top_p=0.9)
        assert [x.numpy().tobytes() for x in outputs] == [x.tobytes() for x in expected]
