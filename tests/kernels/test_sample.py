"""The packed functions of sampling."""

import numpy as np
import pytest
from devices import CPU, packed, traced, tuned
from hypothesis import given
from hypothesis import strategies as st
from sampling import (
    KINDS,
    LOGIT_TYPES,
    MIXED,
    bitmask_of,
    check_sampling,
    make_logits,
    probabilities,
    real_logits,
    sample,
    weights,
)

NAN, INF = np.nan, np.inf

DEFERS = {"sample_defer_min_tiles": 0}
TIERS = {
    "one-warp": ("listed", 100, {}),
    "listed": ("listed", 4096, {}),
    "one-block": ("summarised", 4097, {"sample_blocks": 1}),
    "cluster": ("summarised", 80_001, {"sample_blocks": 3}),
    "idle-blocks": ("summarised", 9000, {"sample_blocks": 16}),
    "small-peak": ("summarised", 30_001, {"sample_peak_groups": 44}),
    "no-peak": ("summarised", 30_001, {"sample_blocks": 2, "sample_peak_groups": 0}),
    "many-rounds": ("summarised", 12_000, {"sample_blocks": 2, "sample_list_capacity": 2}),
    "deferred": ("summarised deferred", 80_001, DEFERS),
    "deferred-alone": ("summarised deferred", 20_001, DEFERS | {"sample_blocks": 1}),
    "deferred-no-peak": ("summarised deferred", 4097, DEFERS | {"sample_peak_groups": 0}),
}


@pytest.mark.tiers
@pytest.mark.parametrize("tier", TIERS)
def test_reaches_the_tier(device, tier):
    name, length, thresholds = TIERS[tier]
    logits = make_logits("zipf", (11, length))
    with tuned(**thresholds):
        events = traced(lambda: check_sampling(device, logits, skew=1, draws=0, **MIXED))
    assert {*events} - {"allocation"} == (set() if device is CPU else {*name.split()})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tier", TIERS)
def test_every_kind_in_every_tier(device, tier, kind):
    _, length, thresholds = TIERS[tier]
    with tuned(**thresholds):
        logits = make_logits(kind, (11, length))
        check_sampling(device, logits, **MIXED)
        check_sampling(device, logits, **MIXED | {"temperature": 1.0}, from_probs=True)


@pytest.mark.tiers
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
@pytest.mark.parametrize("tier", TIERS)
def test_a_bitmask_is_minus_infinity(device, tier, share):
    _, length, thresholds = TIERS[tier]
    is_allowed = np.random.default_rng(2).random((11, length)) < share
    rows, uniform = np.arange(33) % 11, np.linspace(0, 1, 33)
    for kind, dtype, skew in (("zipf", "bfloat16", 0), ("special", "float32", 1)):
        logits = make_logits(kind, (11, length), dtype)
        masked = np.where(is_allowed, logits, -INF).astype(dtype)
        for options in (MIXED, MIXED | {"temperature": 1.0, "from_probs": True}):
            own = options | {"bitmask": bitmask_of(is_allowed), "skew": skew}
            with tuned(**thresholds):
                probs = probabilities(device, logits, **own)
                tokens = sample(device, logits, uniform, rows=rows, **own)
                assert (sample(device, logits, uniform[:11], **own) == tokens[:11]).all()
            assert probs.tobytes() == probabilities(CPU, masked, **options).tobytes()
            assert (tokens == sample(CPU, masked, uniform, rows=rows, **options)).all()


@pytest.mark.tiers
@pytest.mark.parametrize("period", [8, 16, 128])
def test_a_sample_that_misleads(device, period):
    """Runs of equal logits are as uneven as a sample of runs can find a row."""
    logits = make_logits("normal", (11, 131_072 // period)).repeat(period, 1)
    with tuned(**DEFERS):
        check_sampling(device, logits + make_logits("flat", logits.shape), **MIXED)


@pytest.mark.tiers
@pytest.mark.parametrize("kind", ["zipf", "masked", "descending", "few"])
@pytest.mark.parametrize("thresholds", [{}, DEFERS])
def test_top_p_after_a_top_k_too_large_to_list(device, kind, thresholds):
    options = {
        "top_k": np.int32([2049, 4100, 7000, 8192, 9000, 20_000]),
        "top_p": np.float32([0.5, 0.999, 0.9, 0.01, 0.9, 1 - 2**-24]),
        "min_p": np.float32([0, 0, 0.2, 0, 1e-4, 0.01]),
    }
    with tuned(**thresholds):
        check_sampling(device, make_logits(kind, (6, 70_257)), **options)


@pytest.mark.tiers
@pytest.mark.parametrize("last", [511, 512, 0])
def test_a_batch_in_which_at_most_the_last_row_is_broad(device, last):
    top_k = np.int32([40] * 520 + [last])
    with tuned(**DEFERS):
        check_sampling(device, make_logits("normal", (521, 4200)), draws=1, top_k=top_k, top_p=0.99)


@pytest.mark.tiers
@pytest.mark.parametrize("from_probs", [False, True])
def test_broad_rows_under_min_p_alone(device, from_probs):
    logits = make_logits("normal", (4, 50_001))
    options = {"min_p": np.float32([1e-9, 1e-3, 0.05, 0.2]), "top_p": np.ones(4, "float32")}
    with tuned(**DEFERS):
        check_sampling(device, logits, from_probs=from_probs, **options)


@pytest.mark.tiers
def test_deferred_rows_with_more_tiles_than_a_block_has_threads(device):
    with tuned(**DEFERS):
        check_sampling(device, make_logits("normal", (11, 300_001)), draws=1, **MIXED)


@pytest.mark.parametrize("dtype", LOGIT_TYPES)
@pytest.mark.parametrize("length", [1, 2, 3, 5, 255, 257, 511, 513, 4095, 20_480, 50_257])
def test_types_lengths_and_alignments(device, dtype, length):
    for skew in range(4):
        check_sampling(device, make_logits("zipf", (11, length), dtype, skew), skew, **MIXED)


@pytest.mark.parametrize("dtype", LOGIT_TYPES)
def test_real_logits(device, dtype):
    for row in real_logits().astype(dtype):
        check_sampling(device, np.tile(row, (11, 1)), **MIXED)
        weights = probabilities(device, row[None], temperature=0.8)
        check_sampling(device, weights, top_p=0.95, from_probs=True)


@given(
    st.integers(0, 17).flatmap(lambda bits: st.integers(1 << bits, 2 << bits)),
    st.sampled_from(KINDS),
    st.sampled_from(LOGIT_TYPES),
    st.sampled_from([1e-6, 0.1, 0.7, 1, 1, 3, 1e6, INF]),
    st.just(0) | st.integers(0, 18).flatmap(lambda bits: st.integers(1 << bits >> 1, 1 << bits)),
    st.just(1) | st.floats(0, 1) | st.sampled_from([0.5, 0.9, 0.999, 1 - 2**-24]),
    st.just(0) | st.floats(0, 1),
    st.integers(0, 2**32),
)
def test_random_cases(device, length, kind, dtype, temperature, top_k, top_p, min_p, seed):
    logits = make_logits(kind, (2, length), dtype, seed)
    options = {"from_probs": True} if seed % 3 == 0 else {"temperature": float(temperature)}
    check_sampling(device, logits, seed % 4, top_k=top_k, top_p=top_p, min_p=min_p, **options)


@pytest.mark.parametrize(
    ("row", "options", "expected"),
    [
        ([0.2, 0.4, 0.2, 0.2], {"top_k": 2}, [1 / 3, 2 / 3, 0, 0]),
        ([0.5, 0.3999, 0.1001], {"top_p": 0.9}, [0.5, 0.3999, 0.1001]),
        ([2, 1, 1], {"top_p": 0.75}, [2 / 3, 1 / 3, 0]),
        ([0.3, 0.7], {"top_k": 9}, [0.3, 0.7]),
        ([0.3, 0.7], {"top_k": -1}, [0.3, 0.7]),
        ([0.3, 0.7], {"top_p": 0}, [0, 1]),
        ([4, 1, 2], {"min_p": 0.5}, [2 / 3, 0, 1 / 3]),
        ([-1, NAN, 3, 0], {}, [0, 0, 1, 0]),
        ([INF, 3e38, INF], {}, [0.5, 0, 0.5]),
        ([3e38, 3e38], {}, [0.5, 0.5]),
        ([2.0**-149, 3 * 2.0**-149], {}, [0.25, 0.75]),
        ([0, -1], {}, [0, 0]),
    ],
)
def test_weights(device, row, options, expected):
    found = probabilities(device, np.float32([row]), from_probs=True, **options)
    np.testing.assert_allclose(found[0], expected, rtol=1e-6)


def test_tokens_that_others_got_wrong(device):
    assert sample(device, np.float32([[NAN] * 3, [-INF, 0, -INF]]), 0.5).tolist() == [-1, 1]
    assert sample(device, np.float32([0.5, 0.4, 0]), 0.95, from_probs=True) == 1
    assert sample(device, np.float32([3, 1]), 0.75, from_probs=True) == 1
    for uniform in (-1, 0, 0.5, 1, 2, NAN):
        for greedy in ({"top_k": 1}, {"temperature": 0}, {"temperature": -1}):
            assert sample(device, np.float32([3, 7, 7]), uniform, **greedy) == 1
        assert sample(device, np.float32([-INF, 1, NAN]), uniform) == 1


def test_infinite_and_extreme_logits(device):
    logits = np.float32([[INF, 3e38, INF, INF], [3e38, -3e38, 3e38, NAN]])
    assert probabilities(device, logits, top_k=2).tolist() == [[0.5, 0, 0.5, 0]] * 2
    check_sampling(device, logits, temperature=1e38)
    long = make_logits("normal", (11, 20_000))
    long[:, 3::7] = INF
    check_sampling(device, long, **MIXED)


def test_options_in_arrays_are_clamped(device):
    logits = make_logits("normal", (4, 50))
    wild = {"top_p": np.float32([-1, 2, NAN, 1]), "min_p": np.float64([0, -1, NAN, 7])}
    tame = {"top_p": np.float32([0, 1, 1, 1]), "min_p": np.float32([0, 0, 0, 1])}
    wild["top_k"] = np.int64([-5, 2**40, 50, 0])
    assert (probabilities(device, logits, **wild) == probabilities(device, logits, **tame)).all()


@pytest.mark.tiers
@pytest.mark.parametrize("tier", TIERS)
def test_a_row_without_weight_or_out_of_range_gives_no_token(device, tier):
    _, length, thresholds = TIERS[tier]
    rows = np.int64([-1, 11, 2**40, -(2**63), *range(11)])
    with tuned(**thresholds):
        for nothing, from_probs in ((-INF, False), (NAN, False), (0, True), (-1, True)):
            logits = np.full((11, length), nothing, "float32")
            options = MIXED | ({"from_probs": True, "temperature": 1.0} if from_probs else {})
            assert (sample(device, logits, 0.5, rows=rows, **options) == -1).all()
            logits[:, 70] = 1
            tokens = sample(device, logits, seed=rows, rows=rows, **options)
            assert tokens.tolist() == [-1] * 4 + [70] * 11


@pytest.mark.parametrize("from_probs", [False, True])
@pytest.mark.parametrize("tier", TIERS)
def test_tiny_weights_follow_the_order(device, tier, from_probs):
    """A probability depends on its value and its rank alone, down to the least float."""
    _, length, thresholds = TIERS[tier]
    rng, top_k = np.random.default_rng(0), np.int32([0, 2, 3, 9, 40, 90, 3000])
    for greatest in (1, 3e38, 1e-30, 1e-42):
        levels = np.float32(2.0 ** np.arange(-149, np.log2(greatest) - 2, 1.5))[:40]
        row = np.where(rng.random(length) < 60 / length, rng.choice(levels, length), 0)
        row[5] = greatest
        with np.errstate(divide="ignore"):
            row = np.float32(row if from_probs else np.log(row))
        logits = np.tile(row, (len(top_k), 1))
        with tuned(**thresholds):
            found = probabilities(device, logits, top_k=top_k, from_probs=from_probs)
        on_cpu = probabilities(CPU, logits, top_k=top_k, from_probs=from_probs)
        assert found.tobytes() == on_cpu.tobytes()
        for probs, k in zip(found, top_k, strict=True):
            kept, dropped = np.split(np.argsort(-row, kind="stable"), [k or length])
            assert not probs[dropped].any()
            assert not np.diff(probs[kept])[row[kept][1:] == row[kept][:-1]].any()
            expected = weights(row, top_k=k, from_probs=from_probs)
            least = 1e-44 if from_probs else 1e-35
            np.testing.assert_allclose(probs, expected / expected.sum(), 1e-4, least)


@pytest.mark.parametrize("active", [0, 1, 4099, 29_999])
def test_columns_past_the_active_size_have_no_weight(device, active):
    logits = make_logits("ascending", (11, 30_000))
    masked = np.where(np.arange(30_000) < active, logits, NAN)
    found = probabilities(device, logits, active=active, **MIXED)
    assert found.tobytes() == probabilities(CPU, masked, **MIXED).tobytes()
    assert (sample(device, logits, 0.99, active=active) == sample(CPU, masked, 0.99)).all()


@pytest.mark.parametrize("batch", [1, 2, 8, 9, 17, 33, 67, 140, 300])
def test_a_row_has_the_same_bits_in_every_batch(device, batch):
    logits = make_logits("zipf", (11, 131_072))
    which, seeds = np.arange(batch) % 11, np.arange(11, dtype="uint64") << np.uint64(60)
    options = {name: values[which] for name, values in MIXED.items()}
    alone = [{name: values[i].item() for name, values in MIXED.items()} for i in range(11)]
    tokens = np.int64(
        [sample(CPU, logits[i], seed=seeds[i : i + 1], **alone[i]) for i in range(11)]
    )
    probs = np.stack([probabilities(CPU, logits[i], **alone[i]) for i in range(11)])
    assert (sample(device, logits[which], seed=seeds[which], **options) == tokens[which]).all()
    assert (probabilities(device, logits[which], **options) == probs[which]).all()


def test_seeds_name_philox_draws(device):
    # Equal weights over 2^16 tokens read off a draw's top 16 bits. The expected bits are from the
    # known-answer vectors that Philox's authors publish.
    logits, ones = np.zeros((1, 1 << 16), "float32"), np.full(2, -1)
    assert sample(device, logits, seed=0) == 0x6627
    rows = np.zeros(2, "int32")
    shared, own = (sample(device, logits, seed=s, offset=-1, rows=rows) for s in (-1, ones))
    assert shared.tolist() == own.tolist() and own[0] != own[1]


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("count", "most_compared"), [(1, 1024), (70, 1024), (2, 0), (77, 0), (1024, 1024), (1025, 1024)]
)
@pytest.mark.parametrize("length", [4000, 9000])
def test_a_repeated_draw_takes_the_next_stream(device, length, count, most_compared):
    rng, logits = np.random.default_rng(count), make_logits("normal", (3, length)) / 9
    rows = rng.integers(0, 3, count).astype("int16")
    seeds, offsets = rng.choice([7, 8, -1], count), rng.choice([0, 1 << 40], count)
    with tuned(sample_most_compared=most_compared):
        found = sample(device, logits, seed=seeds, offset=offsets, rows=rows)
    # Under one shared seed, sample i takes stream i.
    for row, seed, offset in {*zip(rows, seeds.tolist(), offsets.tolist(), strict=True)}:
        own = (rows == row) & (seeds == seed) & (offsets == offset)
        expected = sample(CPU, logits, seed=seed, offset=offset, rows=rows[own])
        assert found[own].tolist() == expected.tolist()


def test_clusters_in_a_part_of_the_gpu(cuda, is_hopper):
    if not is_hopper:
        pytest.skip("needs clusters")
    host = make_logits("normal", (1, 150_000))
    expected = sample(CPU, host, 0.5, top_p=0.99)
    assert sample(cuda, host, 0.5, top_p=0.99) == expected
    logits, token = cuda.put(host), cuda.poisoned((1,), "int64")
    values, indices = cuda.poisoned((1, 2000), "float32"), cuda.poisoned((1, 2000), "int64")
    with cuda.green_stream(multiprocessors=8):
        packed("sample")(logits, 1.0, 0, 0.99, 0.0, False, -1, 0.5, None, 0, None, token)
        packed("topk")(logits, values, indices, False)
    assert token.numpy() == expected
    assert (indices.numpy() == np.argsort(-host, kind="stable")[:, :2000]).all()


@pytest.mark.parametrize("vary", ["stream", "seed", "offset"])
def test_seeded_draws_pass_chi_squared(device, vary):
    count, logits = 40_000, make_logits("normal", (1, 300)) / 3
    options = {"top_k": 120, "top_p": 0.9, "rows": np.zeros(count, "int32")}
    draws = {
        "stream": {"seed": 7},
        "seed": {"seed": np.arange(count)},
        "offset": {"seed": np.full(count, 7), "offset": np.arange(count)},
    }
    seen = np.bincount(sample(device, logits, **options, **draws[vary]), minlength=300)
    expected = count * probabilities(device, logits, top_k=120, top_p=0.9)[0].astype("float64")
    assert not seen[expected == 0].any()
    seen, expected = seen[expected > 0], expected[expected > 0]
    freedom = len(expected) - 1
    assert abs(((seen - expected) ** 2 / expected).sum() - freedom) < 3.5 * (2 * freedom) ** 0.5


def test_the_longest_row(device):
    logits = np.zeros((1, 1 << 24), "float16")
    assert sample(device, logits, 0.75) == 3 << 22
    assert sample(device, logits + 1.99, 1.0, top_p=0.5, from_probs=True) == (1 << 23) - 1
    with pytest.raises(ValueError, match="at most 16777216"):
        sample(device, np.zeros((1 << 24) + 1, "float16"), 0.5)


def test_a_replayed_graph_draws_anew(cuda):
    host = make_logits("normal", (3, 50_000))
    logits, offset, tokens = cuda.put(host), cuda.put(np.int64(0)), cuda.poisoned((3,), "int32")
    workspace = cuda.poisoned((1 << 16,), "uint8")
    arguments = logits, 1.0, 0, 0.9, 0.0, False, -1, None, 5, offset, None, tokens, workspace
    graph = cuda.capture(lambda: packed("sample")(*arguments))
    assert graph.only_kernels and graph.nodes == 2
    for step in range(50):
        offset.write(np.int64(step))
        graph.replay()
        assert (tokens.numpy() == sample(CPU, host, seed=5, offset=step, top_p=0.9)).all()
