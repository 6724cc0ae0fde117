import itertools

import numpy as np
import pytest
from devices import packed, traced, tuned
from reference import FLOATS, INTEGERS, assert_same_bits, make
from sampling import real_logits


def scan(device, data, dtype=None, exclusive=False):
    out = device.poisoned(data.shape, dtype or data.dtype)
    packed("sum_scan")(device.put(data), out, exclusive, device.poisoned((1 << 16,), "uint8"))
    return out.numpy()


def expected(data, dtype, exclusive=False):
    sums = np.cumsum(data, -1, dtype)
    return np.concatenate([sums[..., :1] * 0, sums[..., :-1]], -1) if exclusive else sums


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
@pytest.mark.parametrize(
    "length", [1, 8, 16, 17, 256, 511, 513, 1025, 2048, 4095, 4096, 8193, 131_072, 270_001]
)
def test_boundary_lengths(device, length, dtype):
    # Small whole numbers add up exactly in any order.
    data = np.random.default_rng(0).integers(-9, 10, (3 + 9000 // length, length)).astype(dtype)
    for exclusive, idle in itertools.product((False, True), (0, 1 << 30)):
        with tuned(latency_elements_per_sm=idle):
            sums = scan(device, data, dtype, exclusive)
        np.testing.assert_array_equal(sums, expected(data, dtype, exclusive))


def test_a_row_of_three_tree_levels(device):
    data = make("bits", (2, 8192 * 1024 + 280_000), "uint32")
    assert_same_bits(scan(device, data), expected(data, "uint32"))


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_integers_wrap_or_widen(device, dtype):
    data = make("bits", (3, 5000), dtype)
    for out in INTEGERS:
        if np.dtype(out).itemsize >= data.itemsize:
            assert_same_bits(scan(device, data, out), expected(data, out))
    wide = data.astype(np.float64)
    for out in ("float32", "float64"):
        error = np.abs(scan(device, data, out) - np.cumsum(wide, -1))
        assert (error <= 1e-5 * np.cumsum(np.abs(wide), -1)).all()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_accumulate_in_float32(device, dtype):
    ones = np.ones((2, 9000), dtype)
    assert_same_bits(scan(device, ones), expected(ones, "float32").astype(dtype))
    assert_same_bits(scan(device, ones, "float32"), expected(ones, "float32"))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_convert_exactly(device, dtype):
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    pairs = np.stack([every, np.random.default_rng(0).permutation(every)], 1)
    with np.errstate(all="ignore"):
        sums = expected(pairs, "float32").astype(dtype).astype("float32")
    np.testing.assert_array_equal(scan(device, pairs).astype("float32"), sums)


@pytest.mark.parametrize("dtype", FLOATS)
def test_infinity_reaches_only_later_sums(device, dtype):
    data = np.zeros((2, 9000), dtype)
    data[0, 5000] = np.inf
    sums = scan(device, data, exclusive=True).astype("float32")
    assert (sums[0, :5001] == 0).all() and (sums[0, 5001:] == np.inf).all() and not sums[1].any()


def test_same_bits_every_run(device):
    data = make("normal", (500_000,), "float32")
    first = scan(device, data)
    np.testing.assert_allclose(first, expected(data, "float64"), atol=2e-3)
    for _ in range(49):
        assert_same_bits(scan(device, data), first)


def test_default_is_inclusive_and_empty_is_fine(device):
    out = device.poisoned((3,), "int32")
    packed("sum_scan")(device.put(np.int32([1, 2, 3])), out)
    assert out.numpy().tolist() == [1, 3, 6]
    assert scan(device, np.zeros((4, 0), "float32")).shape == (4, 0)


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("length", [5, 300, 70_001])
def test_in_place_as_in_tvms_own(device, length, exclusive):
    data = make("bits", (3, length), "int32")
    both = device.put(data)
    packed("sum_scan")(both, both, exclusive)
    assert_same_bits(both.numpy(), expected(data, "int32", exclusive))


def scan_along(device, data, axis, dtype=None, exclusive=False):
    out = device.poisoned(data.shape, dtype or data.dtype)
    packed("sum_scan_axis")(device.put(data), axis, exclusive, out)
    return out.numpy()


@pytest.mark.tiers
@pytest.mark.parametrize("length", [1, 2, 3, 5, 8, 9, 16, 17, 48, 129, 1025])
@pytest.mark.parametrize("inner", [2, 7, 8, 65, 513, 1100])
def test_columns(device, length, inner):
    data = make("normal", (3, length, inner), "int16")
    sums = np.cumsum(data, 1, "int64")
    with tuned(scan_columns_max_length=1 << 20):
        assert traced(lambda: scan_along(device, data, 1)) == ["columns"]
        assert_same_bits(scan_along(device, data, 1, "int64"), sums)
        assert_same_bits(scan_along(device, data, 1, "float32", True), np.float32(sums - data))
        assert_same_bits(scan_along(device, np.float32(data), 1), np.float32(sums))


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "uint64"])
def test_across_a_short_or_leading_axis(device, dtype, exclusive):
    rows = [(999, length) for length in (2, 3, 4, 5, 7, 8, 9, 128, 129)]
    for shape in (*rows, (99, 8, 3), (99, 5, 9), (2, 300, 7), (2, 3, 900)):
        data = make("normal", shape, "int16").astype(dtype)
        sums = np.cumsum(data, 1, dtype) - exclusive * data
        np.testing.assert_array_equal(scan_along(device, data, 1, exclusive=exclusive), sums)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_rows_with_gaps_between_them(device, dtype):
    data = make("normal", (5, 40), "int16").astype(dtype)
    out = device.poisoned((5, 19), dtype)
    packed("sum_scan")(device.put(data).view((5, 19), (40, 1)), out)
    np.testing.assert_array_equal(out.numpy(), np.cumsum(data[:, :19], 1))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_any_axis_of_a_view(device, axis):
    data = make("normal", (700, 5, 33), "int16")
    out = device.poisoned(data.shape[::-1], "int64")
    packed("sum_scan_axis")(device.put(data).view((33, 5, 700), (1, 33, 165)), axis, False, out)
    assert_same_bits(out.numpy(), np.cumsum(data.T, axis, "int64"))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("length", [7, 100, 1000, 50_257, 300_000])
def test_sums_never_fall_and_ignore_zeros(device, length, dtype):
    logits = np.resize(real_logits(), (4, length))
    probs = np.exp(logits - logits.max(-1, keepdims=True)) / 64
    probs = np.where(np.random.default_rng(0).random(probs.shape) < 0.3, -0.0, probs).astype(dtype)
    sums = scan(device, probs)
    steps = np.diff(sums.astype("float64"), prepend=0)
    assert (steps >= 0).all() and not steps[probs == 0].any()
    assert_same_bits(scan(device, probs, exclusive=True)[:, 1:], sums[:, :-1])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [5, 16, 300, 5000, 140_000])
def test_bits_depend_on_neither_the_batch_nor_the_layout(device, length, dtype):
    data = make("normal", (9, length), dtype)
    alone = scan(device, data[4])
    assert_same_bits(scan(device, data[4, : length // 2]), alone[: length // 2])
    with tuned(latency_elements_per_sm=0):
        assert_same_bits(scan(device, data)[4], alone)
    for most in (0, 1 << 20):
        with tuned(scan_columns_max_length=most):
            assert_same_bits(scan_along(device, data.T, 0)[:, 4], alone)
