import itertools

import numpy as np
import pytest
import reference
from checks import check_ranking, relax_workspace
from devices import CPU, CUDA, packed, traced, tuned
from reference import INDEX_TYPES, KEY_TYPES, PATTERNS, assert_same_bits, make
from tiers import ALL_TIERS, RADIX, THROUGHPUT, UNPAIRED


@pytest.fixture(params=ALL_TIERS)
def tier(request, is_hopper):
    """Top-k is the first k columns of the sort, so one set of tests serves both."""
    with request.param.reached():
        yield request.param if is_hopper else request.param.on_a_smaller_gpu()


def check_tier(device, tier, data, **options):
    """Check a ranking, and that it ran in the tier. That tier may call others after its own."""
    events = traced(lambda: check_ranking(device, data, tier.k, **options))
    events = [event for event in events if event != "allocation"]
    if device is CUDA:
        expected = (tier.without_clusters() if data.itemsize == 8 else tier).cuda
        if expected.endswith(("recursion", "threshold")):
            del events[len(expected.split()) :]
        assert " ".join(events) in expected.split(" | ")
    elif tier.k and tier.length > 32 and 6 * tier.k <= tier.length:
        assert events == ["select"]
    else:
        assert events in (["whole-rows"], ["shared-rows"])


def edge_counts(tier, dtype):
    edges = [tier.length // 2 + 1, 3, tier.length + 5, 0, -7, 1, tier.length - 1, tier.k or 2]
    return np.resize(np.array(edges, dtype), tier.rows)


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_reaches_the_tier(device, tier, dtype):
    shape = (tier.rows, tier.length)
    check_tier(device, tier, make("normal", shape, dtype), descending=True)
    check_tier(device, tier, make("clustered", shape, dtype), counts=edge_counts(tier, "i4"))


@pytest.mark.parametrize("dtype", KEY_TYPES)
def test_every_key_type(device, tier, dtype):
    tier = tier.for_itemsize(np.dtype(dtype).itemsize)
    shape = (tier.rows, tier.length)
    check_tier(device, tier, make("bits", shape, dtype), skew=1)
    check_tier(device, tier, make("special", shape, dtype), descending=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_every_pattern(device, tier, dtype):
    for i, pattern in enumerate(PATTERNS):
        data = make(pattern, (tier.rows, tier.length), dtype, seed=i)
        is_ordered = pattern in ("ascending", "descending")
        for descending in (False, True) if is_ordered else (i % 2 == 1,):
            check_tier(device, tier, data, descending=descending)


def test_index_types_and_lone_outputs(device, tier):
    data = make("special", (tier.rows, tier.length), "float32")
    counts = edge_counts(tier, "int64")
    for index_dtype in INDEX_TYPES:
        check_ranking(device, data, tier.k, index_dtype=index_dtype, counts=counts)
    for outputs in ("values", "indices"):
        check_ranking(device, data, tier.k, outputs=outputs)
        check_ranking(device, data, tier.k, outputs=outputs, counts=counts)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_valid_counts(device, tier, dtype):
    tier = tier.for_itemsize(np.dtype(dtype).itemsize)
    data = make("special", (tier.rows, tier.length), dtype)
    rng = np.random.default_rng(1)
    k = tier.k or 40
    for counts in (
        rng.integers(0, tier.length, tier.rows),
        np.resize([k - 1, k + 1, 33 * k], tier.rows),
        np.resize([0, 1 << 40, -(1 << 40)], tier.rows),
        np.resize([4096, 4097, 8192], tier.rows),
    ):
        check_tier(device, tier, data, descending=True, counts=counts)


@pytest.mark.parametrize("index_dtype", ["int64", "float32"])
def test_pad(device, tier, index_dtype):
    data, counts = make("special", (tier.rows, tier.length), "float32"), edge_counts(tier, "i4")
    shape = (tier.rows, tier.k or tier.length)
    values, indices = device.poisoned(shape, "float32"), device.poisoned(shape, index_dtype)
    packed("topk")(device.put(data), values, indices, False, None, device.put(counts), True)
    order = reference.argsort(data, True, counts)[:, : shape[1]]
    order[np.arange(shape[1]) >= counts[:, None]] = -1
    assert_same_bits(values.numpy(), reference.gather_padded(data, order, True))
    assert_same_bits(indices.numpy(), order.astype(index_dtype))


def check_padded(device, data, k, counts, descending, axis=-1, has_indices=True):
    order = np.full((*counts.shape, k), -1)
    best = reference.argsort(data, descending, counts)[..., :k]
    order[..., : best.shape[-1]] = np.where(best < counts[..., None], best, -1)
    expected = reference.gather_padded(data, order, descending)
    data, order, expected = (np.moveaxis(array, -1, axis) for array in (data, order, expected))
    values = device.poisoned(order.shape, data.dtype)
    indices = device.poisoned(order.shape, "int64") if has_indices else None
    arguments = device.put(data), axis, not descending, values, indices
    packed("topk_axis")(*arguments, None, device.put(counts), True)
    assert_same_bits(values.numpy(), expected)
    if has_indices:
        assert_same_bits(indices.numpy(), order)


def test_a_padded_k_past_the_row(device, tier):
    data, counts = make("special", (tier.rows, tier.length), "float32"), edge_counts(tier, "i4")
    check_padded(device, data, tier.length + 37, counts, False)
    check_padded(device, data, tier.length, counts, True, has_indices=False)


@pytest.mark.parametrize("dtype", KEY_TYPES)
@pytest.mark.parametrize(("length", "k"), [(0, 3), (1, 2), (5, 3), (5, 9), (700, 4)])
def test_padding_is_the_worst_of_the_type(device, length, k, dtype):
    data, counts = make("special", (2, 2, length), dtype), np.int64([[0, 2], [length, 1 << 40]])
    for descending, axis in itertools.product((False, True), (0, 1, 2)):
        check_padded(device, data, k, counts, descending, axis)


def test_any_workspace(device, tier):
    data = make("normal", (tier.rows, tier.length), "float32")
    for size in (0, 16, data.nbytes + 3):
        check_ranking(device, data, tier.k, workspace=device.poisoned((size,), "uint8", skew=1))
    check_ranking(device, data, tier.k, workspace=relax_workspace(device, data))


def test_rows_a_stride_apart(device, tier):
    wide = make("normal", (tier.rows, tier.length + 3), "float32")
    shape = (tier.rows, tier.k or tier.length)
    for first, step in ((0, 1), (tier.rows - 1, -1), (1, 0)):
        pitch = wide.shape[1]
        view = device.put(wide).view((tier.rows, tier.length), (step * pitch, 1), first * pitch + 1)
        indices = device.poisoned(shape, "int64")
        packed("topk")(view, None, indices, True)
        rows = wide[first + step * np.arange(tier.rows), 1:-2]
        assert_same_bits(indices.numpy(), reference.argsort(rows)[:, : shape[1]])


NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("row", "dtype", "descending", "expected"),
    [
        ([2, -NAN, -INF, NAN, INF, -1], "float32", False, [2, 5, 0, 4, 1, 3]),
        ([4, NAN, INF, -2], "float32", True, [1, 2]),
        ([4, NAN, INF, -2], "float32", False, [3, 0]),
        ([5, 9, 5, 9, 5], "int32", True, [1, 3, 0]),
        ([-3, -0.5, -7, -1.25], "float16", True, [1, 3]),
        ([0, 4000000000, 7, 0], "uint32", True, [1, 2]),
        ([0.0, -0.0, 0.0, -0.0], "float64", False, [0, 1, 2, 3]),
    ],
)
def test_cases_that_others_got_wrong(device, tier, row, dtype, descending, expected):
    """Each is padded to the tier's length with the value that sorts last."""
    last = NAN if not descending else -INF if "float" in dtype else 0
    data = np.full((tier.rows, tier.length), last, dtype)
    data[:, : len(row)] = np.array(row, dtype)
    indices = device.poisoned((tier.rows, tier.k or tier.length), "int32")
    packed("topk")(device.put(data), None, indices, not descending)
    width = min(len(expected), indices.shape[1])
    assert (indices.numpy()[:, :width] == expected[:width]).all()


BOUNDARIES = sorted(
    {
        n + d
        for n in (2, 6, 16, 32, 96, 8976, 10240, 26624, *(1 << p for p in range(6, 17)))
        for d in (-1, 0, 1)
    }
)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int64"])
@pytest.mark.parametrize("length", BOUNDARIES)
def test_boundary_lengths(device, length, dtype):
    for thresholds in ({}, UNPAIRED):
        with tuned(**thresholds):
            check_ranking(device, make("special", (2, length), dtype), descending=True)
    with tuned(**THROUGHPUT):
        check_ranking(device, make("normal", (35, length), dtype))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("length", [17, 33, 250, 1027, 4096])
def test_all_pairs_of_any_number_of_rows(device, length, dtype):
    """From rows that take many blocks each, to more rows than the tier is chosen for."""
    for rows in (1, 2, 3, 8, 9, 33, 34, 66, 67, 132, 133, 256, 257, 496, 497):
        if rows * length < 20_000:
            check_ranking(device, make("rounded", (rows, length), dtype))


@pytest.mark.parametrize("length", [129, 1000, 8192, 70_000])
@pytest.mark.parametrize("shape", ["uniform", "bell"])
def test_evenly_spread_floats_of_any_scale(device, shape, length):
    """Their ranks are guessed from their values, which rounding must never reverse."""
    rng = np.random.default_rng(0)
    widths = [1e-44, 1e-38, 2.0**-102, 2.0**-100, 1e-9, 1, 3e5, 2.0**97, 2.0**100, 3e37]
    width, centre = np.array(list(itertools.product(widths, [0, 0.3, 1, -1.01, 5]))).T[..., None]
    size = (len(width), length)
    unit = rng.uniform(-1, 1, size) if shape == "uniform" else rng.standard_normal(size) / 4
    data = (width * (centre + unit)).astype("float32")
    data[:, 1::3] = np.nextafter(data[:, :-1:3], np.float32(0))
    with tuned(**THROUGHPUT):
        check_ranking(device, data)
    check_ranking(device, data, descending=True)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("length", [60, 128, 250, 1000, 8000])
@pytest.mark.parametrize("stretch", [2, 3, 4, 5])
def test_a_few_keys_that_differ_in_their_last_bits(device, stretch, length, dtype):
    """Each row has them at other ranks, so that they lie across every edge between threads."""
    rng = np.random.default_rng(0)
    rows = np.arange(70)[:, None]
    ranks = np.arange(length) + 0 * rows
    first = (length - stretch - rows) % (length - stretch + 1)
    is_tied = (first <= ranks) & (ranks < first + stretch)
    data = np.where(is_tied, first, ranks) * (np.iinfo(dtype).max // length // 4 * 4)
    data = rng.permuted(data + rng.integers(0, 4, data.shape), axis=1).astype(dtype)
    for thresholds in (UNPAIRED, THROUGHPUT):
        with tuned(**thresholds):
            check_ranking(device, data)


@pytest.mark.parametrize(
    "length", [17, 33, 64, 65, 128, 129, 512, 513, 4096, 4097, 16384, 16385, 65536, 140001]
)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_boundary_k(device, length, dtype):
    data = make("normal", (3, length), "float32").round(2).astype(dtype)
    most_selected = max(1, (length * 44 // 100 - 96) * data.itemsize // 16)
    edges = [
        1,
        8,
        31,
        32,
        1024 + 3 * length // 256,
        most_selected,
        length // 8,
        length // 2,
        length - 1,
    ]
    for k in {edge + d for edge in edges for d in (0, 1)}:
        if k <= length:
            check_ranking(device, data, k, descending=True)
            with tuned(**THROUGHPUT):
                check_ranking(device, data, k)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("k", [1, 8, 32])
def test_short_rows_whose_best_differ_in_their_last_bits(device, k, dtype):
    """With the near ties among the k best, across the k-th, or just after it."""
    rng = np.random.default_rng(0)
    coarse = np.ceil(rng.random((500, 260)) * rng.integers(20, 400, (500, 1))).astype(dtype)
    data = np.where(rng.random(coarse.shape) < 0.05, np.nextafter(coarse, 0), coarse)
    with tuned(**THROUGHPUT):
        for descending in (False, True):
            check_ranking(device, data, k, descending=descending)


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("length", "k"), [(9001, 100), (90_001, 700), (201_603, 2000)])
def test_top_k_whose_best_lie_side_by_side(device, length, k, dtype):
    """As a detector's scores do. Some rows have them in a partial last group, or in the groups
    that one block of a cluster takes."""
    rng, column = np.random.default_rng(0), np.arange(length)
    noise = rng.standard_normal(length)
    rows = [np.convolve(noise, np.ones(width), "same") for width in (4, 32, 256)]
    rows += [noise + 9 * (column >= length - size) for size in (3, k - 1, 3 * k)]
    rows += [noise + 9 * (column // period % 8 == 5) for period in (16, 32, 64, 128)]
    for thresholds in ({}, {"select_cluster_min_keys": 0}):
        with tuned(**thresholds):
            for data in np.array(rows, dtype).reshape(5, 2, length):
                check_ranking(device, data, k, descending=True)


@pytest.mark.parametrize("length", [131_072, 131_073])
@pytest.mark.parametrize("pattern", ["normal", "ascending", "rounded"])
def test_top_k_of_many_long_rows(device, pattern, length):
    check_ranking(device, make(pattern, (45, length), "float32"), 2048, descending=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("length", [6000, 40_000])
def test_nan_and_denormals_in_groups(device, length, dtype):
    """Groups are compared by the hardware's minimum and maximum, which must not drop either."""
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    sign = unsigned.type(1 << (8 * unsigned.itemsize - 1))
    rng = np.random.default_rng(0)
    tiny = rng.integers(0, 100, (2, length), unsigned) | sign * (rng.random((2, length)) < 0.5)
    signalling = np.array(np.inf, dtype).view(unsigned) + 1 | tiny
    for share in (0.001, 0.999):
        data = np.where(rng.random(tiny.shape) < share, signalling, tiny).view(dtype)
        for descending in (False, True):
            check_ranking(device, data, 70, descending=descending)


@pytest.mark.parametrize(
    ("shape", "dtype", "pattern"),
    [
        ((1, 600_000), "float32", "normal"),
        ((1, 3_000_000), "float32", "descending"),
        ((2, 300_000), "uint8", "normal"),
        ((1, 2_100_000), "float16", "normal"),
        ((1, 2_000_000), "float64", "normal"),
        ((1, 2_000_000), "bfloat16", "normal"),
        ((1, 9_000_000), "int32", "bits"),
    ],
)
def test_long_rows(device, shape, dtype, pattern):
    data = make(pattern, shape, dtype)
    check_ranking(device, data, descending=True)
    for k in (1000, 30_000):
        check_ranking(device, data, k)


@pytest.mark.parametrize("dtype", KEY_TYPES)
@pytest.mark.parametrize("length", [23, 24, 64, 65, 256, 257, 513, 4097, 131_073])
def test_values_alone(device, length, dtype):
    for pattern, descending in (("bits", False), ("special", True), ("nans", False)):
        data = make(pattern, (3, length), dtype)
        counts = np.int32([length, 0, length // 3])
        check_ranking(device, data, descending=descending, counts=counts, outputs="values")


@pytest.mark.parametrize("dtype", KEY_TYPES)
@pytest.mark.parametrize("length", [1, 3, 16, 33, 64, 65])
def test_values_alone_of_many_short_rows(device, length, dtype):
    for rows, pattern in ((7, "special"), (8, "nans"), (2100, "special"), (2100, "bits")):
        data = make(pattern, (rows, length), dtype)
        check_ranking(device, data, outputs="values")
        counts = np.resize(np.int32([length] * 40 + [0, 0, length // 2, length // 2]), rows)
        check_ranking(device, data, descending=True, counts=counts, outputs="values")


@pytest.mark.parametrize("dtype", ["int16", "float32", "int64"])
@pytest.mark.parametrize(("vector_bytes", "splits"), [(16, 3), (32, 3), (64, 3), (64, 0)])
def test_values_alone_with_each_width_of_vector(vector_bytes, splits, dtype):
    with tuned(cpu_vector_bytes=vector_bytes, cpu_splits_per_bit=splits):
        for length in (*range(1, 260), 511, 512, 513):
            check_ranking(CPU, make("bits", (8, length), dtype), outputs="values")
        for pattern, length in itertools.product(PATTERNS, (250, 30_001)):
            check_ranking(CPU, make(pattern, (1, length), dtype), outputs="values")
        greatest = np.full((1, 30_001), np.iinfo("int32").max, "int32")
        check_ranking(CPU, greatest, outputs="values")


@pytest.mark.parametrize("dtype", ["int8", "float32", "int64"])
@pytest.mark.parametrize("vector_bytes", [32, 64])
def test_values_alone_that_are_split_in_place(vector_bytes, dtype):
    """That starts past 16 KB of keys, or at any count in a row that threads share."""
    with tuned(cpu_vector_bytes=vector_bytes):
        for pattern, length in itertools.product(PATTERNS, (2048, 2049, 4096, 4097, 9001)):
            check_ranking(CPU, make(pattern, (2, length), dtype), outputs="values")
        row = make("bits", (30_000,), dtype)
        for count in range(520):
            check_ranking(CPU, row, counts=np.int32(count), outputs="values")


@pytest.mark.parametrize("dtype", ["int8", "float32", "int64"])
@pytest.mark.parametrize("length", [1023, 1024, 70_000])
@pytest.mark.parametrize("tail", [0, 1, 16, 17])
def test_rows_of_a_few_runs(device, length, tail, dtype):
    """`tail` is in 256ths of the row."""
    for runs, pattern in itertools.product(
        ("+", "-", "-+", "+-+", "++-+", "+++++"), ("bits", "rounded")
    ):
        data = make(pattern, (length,), dtype)
        for way, run in zip(
            runs, np.array_split(data[tail * length // 256 :], len(runs)), strict=True
        ):
            run[:] = run[reference.argsort(run, way == "-")]
        for descending in (False, True):
            check_ranking(device, data[::-1].copy(), descending=descending)
        check_ranking(device, data[::-1].copy(), length // 2, counts=np.int32(length - 1))


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("past", [-1, 0, 1, 2])
@pytest.mark.parametrize("parts", [(1,), (2,), (3, 4), (2, 5), (6,)])
def test_runs_that_end_where_threads_divide_the_row(parts, past, way):
    """The CPU looks for a run's end in parts of 65,536 keys."""
    data = np.arange((6 << 16) + 3)
    for part in parts:
        data[(part << 16) + past :] -= 1000
    check_ranking(CPU, way * data)
    check_ranking(CPU, way * data, counts=np.int32((6 << 16) + 1))


def test_the_result_does_not_depend_on_the_splitters(device):
    data = make("rounded", (2, 70_000), "float32")
    for seed in (0, 2, 3):
        with tuned(splitter_seed=seed):
            check_ranking(device, data)


def test_bool_bytes_other_than_one_are_true(device):
    check = np.array([[2, 0, 1, 255, 0]], np.uint8)
    values, indices = device.poisoned((1, 5), "uint8"), device.poisoned((1, 5), "int32")
    packed("sort")(device.put(check).view(dtype="bool"), values.view(dtype="bool"), indices, True)
    assert values.numpy().tolist() == [[0, 0, 2, 1, 255]]
    assert indices.numpy().tolist() == [[1, 4, 0, 2, 3]]


@pytest.mark.parametrize(("shape", "k"), [((0, 5), 2), ((3, 0), None), ((0, 0), 0), ((1, 3), 0)])
def test_empty(device, shape, k):
    check_ranking(device, np.zeros(shape, "float32"), k)


def test_top_1_of_70000_rows(device):
    check_ranking(device, np.tile(np.float32([1, 3, 2]), (70_000, 1)), 1, descending=True)


def test_top_1_of_a_view(device):
    values = device.poisoned((2, 1), "int32")
    view = device.put(np.int32([[1, 2, 99], [4, 3, 99]])).view((2, 2), (3, 1))
    packed("topk")(view, values, None, False)
    assert values.numpy().tolist() == [[2], [4]]


def test_sort_nms_leaves_the_tail(device):
    indices = device.poisoned((2, 5), "int32")
    data = device.put(np.float32([[3, 1, 2, 9, 8]] * 2))
    packed("sort_nms")(data, device.put(np.int32([3, 2])), None, indices, False)
    assert indices.numpy().tolist() == [[0, 2, 1, 3, 4], [0, 1, 2, 3, 4]]


def test_a_16_byte_workspace(device):
    data = make("normal", (64, 131_072), "float32")
    check_ranking(device, data, workspace=device.poisoned((16,), "uint8"))


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(5, 7, 3), (130, 2, 67), (3, 2100, 2), (1, 9, 1)])
def test_any_axis(device, shape, dtype):
    data = make("special", shape, dtype)
    for axis in range(3):
        order = np.moveaxis(reference.argsort(np.moveaxis(data, axis, -1), True), -1, axis)
        order = order.take(range((shape[axis] + 1) // 2), axis)
        values, indices = device.poisoned(order.shape, dtype), device.poisoned(order.shape, "int64")
        packed("topk_axis")(device.put(data), axis - 3, False, values, indices)
        assert_same_bits(indices.numpy(), order)
        assert_same_bits(values.numpy(), np.take_along_axis(data, order, axis))


@pytest.mark.tiers
@pytest.mark.parametrize("for_scatter", [False, True])
@pytest.mark.parametrize("length", [0, 1, 100, 30_000])
@pytest.mark.parametrize(("key_type", "value_type"), [("i4", "f4"), ("i8", "i2"), ("f4", "f8")])
def test_stable_sort_by_key(device, key_type, value_type, length, for_scatter):
    keys = np.random.default_rng(0).integers(-length, length + 1, length).astype(key_type)
    values = make("bits", (length,), value_type)
    outputs = device.poisoned(keys.shape, key_type), device.poisoned(keys.shape, value_type)
    packed("stable_sort_by_key")(device.put(keys), device.put(values), *outputs, for_scatter)
    keys = np.where(for_scatter & (keys < 0), keys + length, keys)
    order = np.argsort(keys, kind="stable")
    assert_same_bits(outputs[0].numpy(), keys[order])
    assert_same_bits(outputs[1].numpy(), values[order])


def ids_between(low, high, shape, dtype, step=1):
    ids = np.random.default_rng(3).integers(low, high, shape, endpoint=True)
    ids.flat[[5, -5]] = low, high
    return (ids * step).astype(dtype)


RANGES = [
    (7, 7, 1), (0, 255, 1), (0, 256, 1), (-128, 127, 1), (1000, 1255, 1), (0, 65_535, 1),
    (-300, 65_000, 1), (1, 65_536, 1), (0, 1 << 20, 1), (0, 255, 1 << 16), (-99, 9999, 256),
]  # fmt: skip


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
@pytest.mark.parametrize(("low", "high", "step"), RANGES)
def test_integers_of_a_small_range(device, low, high, step, dtype):
    """Both sides of one pass and of two, in the radix tier and on the way to the partition."""
    data = ids_between(low, high, (2, 30_001), dtype, step)
    with tuned(few_digits_min_elements=0):
        events = traced(lambda: check_ranking(device, data, None, descending=high % 2 == 0))
        assert ("few-digits" in events) == (device is CUDA)
        check_ranking(device, data, 20_000, outputs="values")
    with tuned(**RADIX):
        check_ranking(device, data, None, counts=np.int32([20_000, 9]))


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_one_far_integer_that_the_sample_misses(device, dtype):
    data = ids_between(0, 9, (3, 40_000), dtype)
    data[1, 777], data[2, 5] = np.iinfo(dtype).max, -70_000
    with tuned(few_digits_min_elements=0):
        check_ranking(device, data, None)


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_short_counts_in_long_rows(device, dtype):
    counts = np.int32([0, 1, 4096, 4097, 5000, 8191, 8192, 8193, 76_725])
    data = make("special", (len(counts), 76_725), dtype)
    check_ranking(device, data, None, descending=True, counts=counts)
    check_padded(device, data, 40_000, counts, True)
