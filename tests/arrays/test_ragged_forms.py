"""Segments, windows, the k-th value and search, on each kind of array."""

import numpy as np
import pytest
import tvm_thrust as tt

X = np.float32([5, 3, 9, 1, 1, 0])


@pytest.mark.parametrize("dtype", [None, "uint8", "int32", "uint64"])
def test_segments(library, dtype):
    offsets = [0, 2, 2, 5] if dtype is None else library.put(np.array([0, 2, 2, 5], dtype))
    values, indices = library.call(tt.sort, X, offsets=offsets)
    assert values.tolist() == [3, 5, 1, 1, 9, 0] and indices.tolist() == [1, 0, 3, 4, 2, 5]
    values, indices = library.call(tt.topk, X, 2, offsets=offsets)
    assert values.tolist() == [[5, 3], [-np.inf, -np.inf], [9, 1]]
    assert indices.tolist() == [[0, 1], [-1, -1], [2, 3]]
    values, indices = library.call(tt.kthvalue, X, [1, 1, 3], offsets=offsets)
    assert values.tolist() == [3, np.inf, 9] and indices.tolist() == [1, -1, 2]


def test_windows(library):
    x = np.int32([[5, 3, 9, 1, 0]] * 2)
    values, indices = library.call(tt.sort, x, valid_count=3, valid_start=[1, 3])
    assert values.tolist() == [[5, 1, 3, 9, 0], [5, 3, 9, 0, 1]]
    assert indices.tolist() == [[0, 3, 1, 2, 4], [0, 1, 2, 4, 3]]
    assert (
        library.call(tt.topk, x.T.copy(), 3, 0, valid_start=3).indices.T.tolist()
        == [[3, 4, -1]] * 2
    )


@pytest.mark.parametrize("held", [list, np.array])
@pytest.mark.parametrize("offsets", [[0, 4, 3], [-1, 2], [0, 7]])
def test_offsets_on_the_host_are_checked_for_any_device(library, offsets, held):
    with pytest.raises(ValueError, match=r"offsets\[\d\] is -?\d, expected \d to 6"):
        library.call(tt.argsort, X, offsets=held(offsets))


@pytest.mark.parametrize(
    ("rows", "values"),
    [("float32", "float64"), ("int32", "float32"), ("uint8", "int8"), ("float16", "int64")],
)
def test_a_search_promotes_as_numpy_does(library, rows, values):
    edges, x = np.array([0, 1, 1, 200], rows), np.array([-1, 1 + 1e-12, 0.5, 100]).astype(values)
    for side in ("left", "right"):
        expected = np.searchsorted(edges, x, side).tolist()
        assert library.call(tt.searchsorted, edges, library.put(x), side).tolist() == expected
        assert library.call(tt.searchsorted, edges, x, side).tolist() == expected


def test_a_search_with_pythons_numbers(library):
    assert library.call(tt.searchsorted, np.float32([0.1, 0.2]), 0.1, "right").tolist() == 1
    assert library.call(tt.searchsorted, np.uint8([0, 9]), [-1, 8.5, 300]).tolist() == [0, 1, 2]
    assert library.call(tt.searchsorted, np.uint64([2**60, 2**60 + 1]), [2**60 + 1]).tolist() == [1]
    places = library.call(lambda x: tt.searchsorted([1, 4], x, index_dtype="float32"), X)
    assert places.dtype == "float32" and places.tolist() == [2, 1, 2, 0, 0, 0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tt.sort([X], offsets=[0, 1]), ValueError, "one axis each"),
        (lambda: tt.sort(X, offsets=[]), ValueError, "one more offset"),
        (lambda: tt.sort(X, offsets=[0.5, 2]), TypeError, "offsets is 0.5"),
        (lambda: tt.sort(X, valid_count=2, offsets=[0, 1]), ValueError, "both given"),
        (lambda: tt.topk(X, 2, valid_start=1, pad=False), ValueError, "pad is False"),
        (lambda: tt.kthvalue(X, 0), ValueError, "k is 0, expected 1 to 6"),
        (lambda: tt.kthvalue(X, 7), ValueError, "k is 7, expected 1 to 6"),
        (lambda: tt.kthvalue(X, None), TypeError, "k is None"),
        (lambda: tt.kthvalue([X] * 3, [1, 2]), ValueError, "k has shape"),
        (lambda: tt.searchsorted([X, X], X), ValueError, "sorted has shape"),
        (lambda: tt.searchsorted([X, X], [X] * 3), ValueError, "values has shape"),
        (lambda: tt.searchsorted(X, X, "middle"), ValueError, "side is 'middle'"),
        (lambda: tt.searchsorted(X, X * 1j), TypeError, "complex64"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
