"""Sort and top-k of windows and of segments."""

import numpy as np
import pytest
import reference
from devices import CPU, packed, traced, tuned
from reference import KEY_TYPES, PATTERNS, assert_same_bits, make
from tiers import ALL_TIERS, SEGMENT_EDGES, offsets_of


def check_outputs(values, indices, data, order, descending):
    if indices is not None:
        assert_same_bits(indices.numpy(), order.astype(indices.dtype))
    if values is not None:
        expected = reference.gather_padded(
            data, order if data.ndim > 1 else order.ravel(), descending
        )
        assert_same_bits(values.numpy(), expected.reshape(order.shape))


def outputs_for(device, shape, dtype, wanted):
    values = device.poisoned(shape, dtype) if wanted != "indices" else None
    return values, device.poisoned(shape, "int64") if wanted != "values" else None


def check_windows(device, data, starts, counts, k=None, descending=False, wanted="both"):
    rows, length = data.shape
    order = np.tile(np.arange(length), (rows, 1)) if k is None else np.full((rows, k), -1)
    for row, start in enumerate(starts.tolist()):
        end = length if counts is None else start + int(counts[row])
        start, end = (min(max(edge, 0), length) for edge in (start, end))
        best = (start + reference.argsort(data[row, start:end], descending))[:k]
        order[row, start if k is None else 0 :][: len(best)] = best
    outputs = outputs_for(device, order.shape, data.dtype, wanted)
    head = device.put(data), *outputs, not descending, None
    counts = None if counts is None else device.put(counts)
    if k is None:
        packed("sort")(*head, counts, device.put(starts))
    else:
        packed("topk")(*head, counts, False, device.put(starts))
    check_outputs(*outputs, data, order, descending)


def check_segments(device, data, offsets, k=None, descending=False, wanted="both", given=None):
    order = reference.argsort_segments(data, offsets, descending)
    if k is not None:
        columns = offsets[:-1, None] + np.arange(k)
        order = np.append(order, -1)[np.where(columns < offsets[1:, None], columns, -1)]
    outputs = outputs_for(device, order.shape, data.dtype, wanted)
    options = [None] * (3 if k is None else 4)
    function = packed("sort_axis" if k is None else "topk_axis")
    on_device = device.put(offsets if given is None else given)
    function(device.put(data, skew=1), 0, not descending, *outputs, *options, on_device)
    check_outputs(*outputs, data, order, descending)


@pytest.mark.tiers
@pytest.mark.parametrize("tier", ALL_TIERS)
def test_windows_in_every_tier(device, tier):
    n, huge = tier.length, np.iinfo("int64").max
    windows = [(n // 7 + 1, n - n // 5), (1, n), (n // 2, 3), (-5, n // 2), (n, 4), (n - 1, huge)]
    windows += [(-huge - 1, huge), (huge, huge), (3, -2)]
    with tier.reached():
        for first, dtype in enumerate(["float32", "float16", "int64"]):
            data = make("special" if first else "normal", (tier.rows, n), dtype)
            starts, counts = np.resize(np.roll(windows, -2 * first, 0), (tier.rows, 2)).T
            check_windows(device, data, starts, counts, tier.k, descending=first == 0)


@pytest.mark.parametrize("wanted", ["both", "values", "indices"])
@pytest.mark.parametrize("length", [0, 1, 30, 700, 40_000])
def test_windows_to_the_end_of_the_row(device, length, wanted):
    data, starts = make("special", (9, length), "float32"), np.int32(range(-1, 8)) * (length // 6)
    for k in (None, 2, length, length + 3):
        check_windows(device, data, starts, None, k, wanted=wanted)


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["int8", "float16", "int32", "float32", "float64"])
def test_the_best_lie_just_before_a_window(device, dtype):
    starts, counts = np.arange(3, 20), np.arange(17) % 5 + 9000
    for pattern in ("normal", "few", "equal"):
        data = make(pattern, (17, 9040), dtype).clip(-100, 100).astype(dtype)
        data[np.arange(9040) < starts[:, None]] = 120
        check_windows(device, data, starts, counts, 40, descending=True)


def test_windows_along_another_axis(device):
    data, starts, counts = np.int32([[5, 3, 9, 1, 0]] * 2).T, np.int32([1, 3]), np.int64([3, 9])
    indices = device.poisoned((5, 2), "int32")
    windows = device.put(counts), device.put(starts)
    packed("sort_axis")(device.put(data), 0, True, None, indices, None, *windows)
    assert indices.numpy().T.tolist() == [[0, 3, 1, 2, 4], [0, 1, 2, 4, 3]]


def test_the_documented_segments(device):
    data, offsets = device.put(np.float32([5, 3, 9, 1, 1, 0])), device.put(np.int32([0, 2, 2, 5]))
    indices, best = device.poisoned((6,), "int32"), device.poisoned((3, 2), "float32")
    packed("sort")(data, None, indices, True, None, None, None, offsets)
    packed("topk")(data, best, None, False, None, None, None, None, offsets)
    assert indices.numpy().tolist() == [1, 0, 3, 4, 2, 5]
    assert best.numpy().tolist() == [[5, 3], [-np.inf, -np.inf], [9, 1]]


@pytest.mark.parametrize(
    "dtype",
    [
        pytest.param(t, marks=[pytest.mark.tiers] * (t[-2:] == "64" or t == "float32"))
        for t in KEY_TYPES
    ],
)
def test_segments_at_the_edges_of_every_class(device, dtype):
    """With four buckets, the partition ends at 32,768 narrow keys."""
    offsets = offsets_of([*SEGMENT_EDGES, 32_768, 32_769], first=7)
    data = make("special", (offsets[-1] + 300,), dtype)
    with tuned(bucket_max_count=4):
        check_segments(device, data, offsets)
    check_segments(device, make("bits", data.shape, dtype), np.int32(offsets), 70, descending=True)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_segments_at_the_end_of_the_partition(cuda, is_hopper, dtype):
    most = (16 << 20) // np.dtype(dtype).itemsize
    offsets = offsets_of([5, most, 300, most + 1])
    data = make("normal", (offsets[-1],), dtype)
    events = traced(lambda: check_segments(cuda, data, offsets, wanted="indices"))
    assert "radix" in events and ("partition" in events or not is_hopper)


@pytest.mark.parametrize("k", [None, 5, 30_000])
def test_segments_that_take_radix_passes(cuda, k):
    offsets = offsets_of([20_000, 3, 16_385, 0, 100_000], first=1)
    with tuned(bucket_max_count=0):
        for dtype in ("int8", "float16", "float32", "float64"):
            check_segments(cuda, make("special", (offsets[-1] + 1,), dtype), offsets, k)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_segments_of_every_pattern(device, pattern):
    offsets = offsets_of([3, 60, 70, 300, 600, 1100, 2100, 4100, 8200, 17_000])
    for dtype, wanted in (("float32", "values"), ("int64", "indices")):
        check_segments(device, make(pattern, (offsets[-1],), dtype), offsets, None, True, wanted)


LENGTHS = {
    "none": lambda rng: [],
    "all empty": lambda rng: [0] * 5000,
    "one": lambda rng: [150_000],
    "tiny": lambda rng: rng.integers(0, 9, 140_000),
    "more than a chunk each": lambda rng: rng.random(1_100_000) < 0.1,
    "all 16": lambda rng: [16] * 140_000,
    "all 17": lambda rng: [17] * 60_000,
    "all 64": lambda rng: [64] * 4500,
    "all 65": lambda rng: [65] * 4500,
    "two giants": lambda rng: [70_000, *rng.integers(0, 3, 30_000), 90_001, 1],
    "heavy tail": lambda rng: np.minimum(rng.pareto(0.8, 3000) * 9, 30_000),
}


@pytest.mark.parametrize("kind", LENGTHS)
def test_distributions_of_lengths(device, kind):
    offsets = offsets_of(LENGTHS[kind](np.random.default_rng(0)))
    data = make("rounded", (offsets[-1] + 2,), "float32")
    check_segments(device, data, offsets)
    check_segments(device, data[:-2], offsets, 2, descending=True)


def test_a_top_k_wider_than_all_the_segments(device):
    offsets = offsets_of([5, 0, 20_000, 300])
    check_segments(device, make("normal", (offsets[-1],), "float32"), offsets, 21_000)


@pytest.mark.tiers
@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize("longest", [8, 9, 16, 140])
def test_short_segments_that_share_warps(device, longest, k):
    lengths = np.random.default_rng(0).integers(0, longest + 1, 600_000 // longest)
    offsets = offsets_of(lengths)
    for dtype in ("float16", "int64"):
        check_segments(device, make("special", (offsets[-1],), dtype), offsets, k)


@pytest.mark.tiers
@pytest.mark.parametrize("k", [None, 3])
def test_bad_offsets_are_clamped_on_the_gpu(cuda, k):
    rng, data = np.random.default_rng(0), make("normal", (50_000,), "float32")
    for given in (
        np.int64([-(2**63), 2**63 - 1, -1, 2**32 + 5]),
        np.int64([0, 50_000] * 3000),
        np.int64([60_000, 3]),
        np.int32(np.arange(5000) * 11 + rng.integers(-3000, 3000, 5000)),
        np.int32(rng.integers(-10, 50_010, 40)),
    ):
        offsets = np.maximum.accumulate(given.clip(0, len(data)))
        check_segments(cuda, data, offsets, k, given=given)
        outputs = outputs_for(cuda, (len(given) - 1,), "float32", "both")
        packed("kthvalue")(cuda.put(data), 2, 0, *outputs, None, None, cuda.put(given))
        check_outputs(outputs[0], None, data, outputs[1].numpy(), False)


@pytest.mark.parametrize("offsets", [[0, 4, 3, 6], [-1, 2, 4, 6], [0, 2, 4, 7], [0, 2, 4, 2**32]])
def test_bad_offsets_raise_on_the_cpu(offsets):
    data, offsets = CPU.put(np.zeros(6, "float32")), CPU.put(np.int64(offsets))
    for name, shape, head, options in (
        ("sort_axis", (6,), (0, True), 3),
        ("topk_axis", (3, 2), (0, True), 4),
        ("kthvalue", (3,), (1, 0), 2),
    ):
        values = CPU.poisoned(shape, "float32")
        with pytest.raises(ValueError, match=r"offsets\[\d\] is"):
            packed(name)(data, *head, values, None, *[None] * options, offsets)
        assert values.is_untouched()


@pytest.mark.parametrize(
    ("shape", "out", "options", "error", "message"),
    [
        ((2, 3), (2, 2), {"offsets": np.int32([0, 1, 2])}, ValueError, "expected 1 dimensions"),
        ((6,), (3, 2), {"offsets": np.int32([0, 1, 2])}, ValueError, r"expected \(2, 2\)"),
        ((6,), (2,), {"offsets": np.int32([0, 1, 2])}, ValueError, "values_out has shape"),
        ((6,), (0, 2), {"offsets": np.int32([])}, ValueError, "offsets is empty"),
        ((6,), (1, 2), {"offsets": np.float32([0, 1])}, TypeError, "int32 or int64"),
        ((6,), (1, 2), {"offsets": np.int32([0, 1]), "start": np.int32(0)}, ValueError, "both"),
        ((2, 3), (2, 2), {"start": np.int32([0, 1, 2])}, ValueError, "valid_start has shape"),
        ((2, 3), (2, 2), {"start": np.int8([0, 1])}, TypeError, "int32 or int64"),
        ((2, 3), (2, 4), {"count": np.int32([0, 1])}, ValueError, "asks for k = 4"),
    ],
)
def test_wrong_windows(device, shape, out, options, error, message):
    count, start, offsets = (
        device.put(options[name]) if name in options else None
        for name in ("count", "start", "offsets")
    )
    data, values = device.put(np.zeros(shape, "float32")), device.poisoned(out, "float32")
    with pytest.raises(error, match=message):
        packed("topk")(data, values, None, True, None, count, False, start, offsets)
    assert values.is_untouched()


def test_a_graph_takes_other_offsets(cuda):
    data = make("normal", (100_000,), "float32")
    on_device, offsets = cuda.put(data), cuda.put(np.zeros(101, "int64"))
    indices, workspace = cuda.poisoned(data.shape, "int64"), cuda.poisoned((8 << 20,), "uint8")

    def work():
        packed("sort")(on_device, None, indices, True, workspace, None, None, offsets)

    with tuned(bucket_max_count=8):
        assert traced(work) == ["segments", "radix", "partition"]
        graph = cuda.capture(lambda: [work() for _ in range(3)])
    assert graph.only_kernels
    for lengths in ([1000] * 100, [3] * 99 + [90_000], [0] * 100, [40_000] * 2 + [200] * 98):
        offsets.write(offsets_of(lengths))
        graph.replay()
        assert_same_bits(indices.numpy(), reference.argsort_segments(data, offsets_of(lengths)))
