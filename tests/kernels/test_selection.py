"""The k-th value, and the search in sorted rows."""

import numpy as np
import pytest
import reference
from devices import CUDA, packed, traced, tuned
from reference import KEY_TYPES, PATTERNS, assert_same_bits, make
from tiers import SEGMENT_EDGES, offsets_of


def check_kth(device, data, k, counts=None):
    order = reference.argsort(data, counts=counts)
    column = np.broadcast_to(k, data.shape[:-1]) - 1
    most = data.shape[-1] if counts is None else np.minimum(counts, data.shape[-1])
    order = np.concatenate([order, np.full((*column.shape, 1), -1)], -1)
    column = np.where((column >= 0) & (column < most), column, -1)
    order = np.take_along_axis(order, column[..., None], -1)
    values, indices = (device.poisoned(column.shape, dtype) for dtype in (data.dtype, "int64"))
    k, counts = (device.put(x) if isinstance(x, np.ndarray) else x for x in (k, counts))
    packed("kthvalue")(device.put(data, skew=1), k, -1, values, indices, None, counts)
    assert_same_bits(indices.numpy(), order[..., 0])
    assert_same_bits(values.numpy(), reference.gather_padded(data, order, False)[..., 0])


def ranks_for(length):
    return np.int64([1, length, length // 2, length // 9 + 1])


KTH_PATHS = [
    (100, {}, None),
    (129, {}, "kth-block"),
    (4096, {}, "kth-block"),
    (17_000, {}, "kth-block"),
    (33_000, {"kth_block_max_length": 30_000}, "kth-round kth-block"),
    (20_000, {"kth_block_max_length": 2000}, "kth-round kth-round kth-block"),
    (9000, {"kth_block_max_length": 1000, "kth_room_percent": 50}, "kth-round kth-round kth-block"),
]


@pytest.fixture(params=KTH_PATHS, ids=lambda path: str(path[0]))
def length(request):
    """The last has too little room for what its rounds list."""
    length, thresholds, expected = request.param
    with tuned(**thresholds):
        yield length, expected


@pytest.mark.tiers
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_kth_reaches_its_path(device, length, dtype):
    length, expected = length
    data = make("normal", (4, length), dtype)
    events = traced(lambda: check_kth(device, data, ranks_for(length)))
    if device is CUDA:
        assert [event for event in events if "kth" in event] == (expected or "").split()
    check_kth(device, data, np.int32([3, 3, 70, 0]), np.int32([length + 1, 2, length // 2, 9]))


def test_kth_of_every_type_and_pattern(device, length):
    length, _ = length
    for dtype in KEY_TYPES:
        check_kth(device, make("special", (4, length), dtype), ranks_for(length))
    for i, pattern in enumerate(PATTERNS):
        data = make(pattern, (4, length), ["float32", "float64"][i % 2])
        check_kth(device, data, ranks_for(length))


@pytest.mark.parametrize("length", [0, 1, 2, 32, 33, 128, 130, 512, 513])
def test_every_k(device, length):
    data = np.tile(make("rounded", (length,), "float32"), (length + 3, 1))
    check_kth(device, data, np.arange(-1, length + 2))


@pytest.mark.parametrize("length", [8192, 8193, 16_384, 16_385, 32_768, 65_536, 65_537, 1_400_000])
def test_the_median_of_one_row(device, length):
    for pattern, dtype in (("normal", "float32"), ("few", "uint8")):
        check_kth(device, make(pattern, (length,), dtype), length // 2)


def test_kth_along_any_axis(device):
    data = make("rounded", (5, 140, 3), "float32")
    for axis in range(3):
        expected = np.argsort(data, axis, kind="stable").take(2, axis)
        indices = device.poisoned(expected.shape, "int32")
        packed("kthvalue")(device.put(data), 3, axis, None, indices)
        assert_same_bits(indices.numpy(), np.int32(expected))


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_kth_of_segments(device, dtype):
    offsets = offsets_of([*SEGMENT_EDGES, 40_000, 33_000], first=3)
    data, lengths = make("special", (offsets[-1] + 2,), dtype), np.diff(offsets)
    order = np.append(reference.argsort_segments(data, offsets), -1)
    for k in (65, (lengths + 1) // 2, 10**6):
        expected = order[np.where((k >= 1) & (k <= lengths), offsets[:-1] + k - 1, -1)]
        values, indices = (device.poisoned(lengths.shape, own) for own in (dtype, "int64"))
        k = k if isinstance(k, int) else device.put(k)
        packed("kthvalue")(device.put(data), k, 0, values, indices, None, None, device.put(offsets))
        assert_same_bits(indices.numpy(), expected)
        assert_same_bits(values.numpy(), reference.gather_padded(data, expected, False))


@pytest.mark.parametrize(
    ("k", "shape", "error", "message"),
    [
        (0, (2,), ValueError, "k is 0, expected at least 1"),
        (4, (2,), ValueError, "k is 4, expected at most the 3"),
        (1.0, (2,), TypeError, "k is float"),
        (np.float32([1, 1]), (2,), TypeError, "k has dtype float32"),
        (np.int32([1, 1, 1]), (2,), ValueError, "k has shape"),
        (1, (2, 1), ValueError, r"expected \(2,\)"),
    ],
)
def test_a_wrong_kthvalue(device, k, shape, error, message):
    values, k = device.poisoned(shape, "float32"), device.put(k) if np.ndim(k) else k
    with pytest.raises(error, match=message):
        packed("kthvalue")(device.put(np.zeros((2, 3), "float32")), k, 1, values, None)
    assert values.is_untouched()


def check_search(device, edges, values, index_dtype="int32"):
    edges = np.take_along_axis(edges, reference.argsort(edges), -1)
    with np.errstate(invalid="ignore"):
        exact = [x.astype("float32") if "float16" in x.dtype.name else x for x in (edges, values)]
    for side in ("left", "right"):
        expected = np.empty(values.shape, index_dtype)
        for row in np.ndindex(edges.shape[:-1]):
            expected[row] = np.searchsorted(exact[0][row], exact[1][row], side)
        places = device.poisoned(values.shape, index_dtype)
        packed("searchsorted")(device.put(edges, 1), device.put(values, 1), side == "right", places)
        assert_same_bits(places.numpy(), expected)


SEARCH_PATHS = [
    (300, 40, "search"),
    (300, 1500, "search-tree"),
    (5000, 1100, "search-tree"),
    (70_000, 4500, "search-tree search-middle"),
]


@pytest.mark.tiers
@pytest.mark.parametrize(("length", "count", "expected"), SEARCH_PATHS)
def test_search_of_every_type(device, length, count, expected):
    def search(pattern, dtype):
        both = make(pattern, (2, length + count), dtype)
        check_search(device, both[:, :length], both[:, length - 20 : -20])

    for dtype in KEY_TYPES:
        search("special", dtype)
    events = traced(lambda: search("bits", "float32"))
    if device is CUDA:
        assert [event for event in events if event != "allocation"] == expected.split() * 2


@pytest.mark.parametrize(
    "length", [0, 1, 2, 3, 255, 256, 257, 4096, 4097, 65_536, 65_537, 131_073, 1 << 19, 600_000]
)
def test_search_finds_every_place(device, length):
    edges = np.arange(length, dtype="int32") * 2
    check_search(device, edges, np.resize(np.int32(range(-1, 2 * length + 1)), 2 * length + 300))
    check_search(device, edges, np.int32([[-1, length], [2 * length - 2, 2**31 - 1]]), "int64")


@pytest.mark.tiers
@pytest.mark.parametrize(("length", "count", "_"), SEARCH_PATHS)
def test_a_row_that_is_not_sorted_gives_places_in_range(device, length, count, _):
    edges, values = (device.put(make("bits", (n,), "uint32", n)) for n in (length, count))
    places = device.poisoned((count,), "int32")
    packed("searchsorted")(edges, values, True, places)
    assert 0 <= places.numpy().min() <= places.numpy().max() <= length


def test_search_of_views_and_scalars(device):
    both, places = device.put(np.int16([1, 9, 3, 0, 5, 4])), device.poisoned((3,), "int64")
    packed("searchsorted")(both.view((3,), (2,)), both.view((3,), (-2,), 5), False, places)
    assert places.numpy().tolist() == [2, 0, 3]
    check_search(device, np.float32([1, 2, 2, 3]), np.array(2, "float32"))
    check_search(device, np.zeros((0, 4), "float32"), np.zeros((0, 2), "float32"))


@pytest.mark.parametrize(
    ("edges", "values", "places", "error", "message"),
    [
        (((3,), "f4"), ((2,), "f8"), ((2,), "i4"), TypeError, "expected float32 like sorted"),
        (((2, 3), "f4"), ((3, 2), "f4"), ((3, 2), "i4"), ValueError, r"expected \(2, 2\)"),
        (((2, 3), "f4"), ((2,), "f4"), ((2,), "i4"), ValueError, "expected 2 dimensions"),
        (((), "f4"), ((2,), "f4"), ((2,), "i4"), ValueError, "at least 1 dimension"),
        (((3,), "f4"), ((2,), "f4"), ((3,), "i4"), ValueError, "places_out has shape"),
        (((3,), "f4"), ((2,), "f4"), ((2,), "i2"), TypeError, "int32 or int64"),
    ],
)
def test_a_wrong_search(device, edges, values, places, error, message):
    edges, values, places = (device.poisoned(*spec) for spec in (edges, values, places))
    with pytest.raises(error, match=message):
        packed("searchsorted")(edges, values, False, places)
    assert places.is_untouched()
