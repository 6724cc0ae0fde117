"""The defaults, and each form in which a caller may hold an argument, on each kind of array."""

import numpy as np
import pytest
import reference
import tvm_thrust as tt
from reference import INTEGERS, assert_same_bits, crowded_boxes, make
from tvm_thrust import math


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_cumsum_widens_integers(library, dtype):
    x = np.full(3, 1 if dtype == "bool" else np.iinfo(dtype).max // 2, dtype)
    assert_same_bits(library.call(tt.cumsum, x), np.cumsum(x))
    if dtype != "bool":
        assert_same_bits(library.call(tt.cumsum, x, dtype=dtype), np.cumsum(x, dtype=dtype))


def test_topk_pads_past_a_count(library):
    x = np.float32([[1, 2, 9, 8]])
    values, indices = library.call(tt.topk, x, 5, valid_count=[2])
    assert values.tolist() == [[2, 1, *[-np.inf] * 3]] and indices.tolist() == [[1, 0, -1, -1, -1]]
    assert library.call(tt.topk, x.astype("int8"), 2, -1, False, 1).values.tolist() == [[1, 127]]
    assert library.call(tt.topk, x, 3, valid_count=[2], pad=False).indices.tolist() == [[1, 0, 2]]
    with pytest.raises(ValueError, match="k is 5, expected 0 to 4"):
        library.call(tt.topk, x, 5, valid_count=[2], pad=False)


def test_no_token_is_minus_one(library):
    logits = np.float32([[-np.inf, np.nan], [0, -np.inf]])
    assert library.call(tt.sample, logits, 0.5, rows=[0, 1, 2, -1]).tolist() == [-1, 0, -1, -1]


def test_a_request_has_distinct_samples(library):
    tokens = library.call(tt.sample, np.zeros((2, 9999), "f"), seed=[7, 7, 8, 8], rows=[0, 0, 1, 1])
    assert len(set(tokens.tolist())) == 4


def test_none_turns_a_filter_off(library):
    x, off = (
        make("normal", (2, 50), "float32"),
        dict.fromkeys(["temperature", "top_k", "top_p", "min_p"]),
    )
    assert_same_bits(library.call(tt.probabilities, x, **off), tt.probabilities(x))
    assert_same_bits(library.call(tt.sample, x, seed=3, offset=None, **off), tt.sample(x, seed=3))
    mixed = library.call(tt.probabilities, x, top_k=[None, 5], top_p=[0.5, None])
    assert_same_bits(mixed, tt.probabilities(x, top_k=[0, 5], top_p=[0.5, 1]))


@pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 1), (1, 3), (2, 3), (6,), (2, 3, 1)])
def test_options_broadcast_against_the_rows(library, shape):
    x = make("normal", (2, 3, 40), "float32")
    k = np.arange(1, 1 + np.prod(shape), dtype="int32").reshape(shape)
    whole = k.reshape(2, 3) if k.size == 6 else np.broadcast_to(k, (2, 3)).copy()
    for given in (k.tolist(), k, library.put(k)):
        found = library.call(tt.sample, x, 0.7, top_k=given, temperature=given)
        assert_same_bits(found, tt.sample(x, 0.7, top_k=whole, temperature=whole))
        order = library.call(tt.argsort, x, valid_count=given)
        assert_same_bits(order, reference.argsort(x, counts=whole))


@pytest.mark.parametrize("shape", [(2,), (3, 2), (4, 2, 3)])
def test_options_that_misfit_are_refused(library, shape):
    x = make("normal", (2, 3, 40), "float32")
    with pytest.raises(ValueError, match="top_k has shape"):
        library.call(tt.probabilities, x, top_k=np.ones(shape, int))


def test_float64_logits_are_rounded_to_float32(library):
    x = make("normal", (3, 900), "float64")
    x[0, 5], x[1, :2] = -1e300, (9, 9 + 1e-12)
    with np.errstate(over="ignore"):
        rounded = x.astype("float32")
    assert_same_bits(library.call(tt.probabilities, x, top_k=1), tt.probabilities(rounded, top_k=1))
    assert_same_bits(library.call(tt.sample, x, seed=1), tt.sample(rounded, seed=1))


def test_an_axis_of_none_flattens(library):
    x = make("normal", (3, 4, 2), "float64").round(1)
    assert_same_bits(library.call(tt.argsort, x, None), np.argsort(x, None, "stable"))
    assert_same_bits(library.call(tt.sort, x, None).values, np.sort(x, None, "stable"))
    assert_same_bits(library.call(tt.topk, x, 2, None).values, np.sort(x, None)[:-3:-1])
    np.testing.assert_allclose(library.call(tt.cumsum, x, None), np.cumsum(x), atol=1e-12)
    np.testing.assert_allclose(library.call(math.sum, x, None, True), x.sum(keepdims=True))
    joined = tt.concat([like := library.put(x), library.put(x[0])], None)
    assert_same_bits(library.get(joined, like), np.concatenate([x, x[0]], None))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_boxes_ids_and_counts_of_any_integer_type(library, dtype):
    far = 2**30 if np.dtype(dtype).itemsize > 2 else 0  # float32 would round these.
    near = np.random.default_rng(0).integers(0, 20, (60, 4))
    boxes, scores = (near + far).astype(dtype), make("normal", (60,), "float32")
    ids = (np.iinfo(dtype).max - np.arange(60, dtype=dtype) % 3).astype(dtype)
    kept = reference.nms(near.astype("float64"), scores, 0.3, labels=np.arange(60) % 3)
    indices, count = library.call(
        tt.nms, boxes, library.put(scores), 0.3, class_ids=library.put(ids)
    )
    assert_same_bits(indices[:count], kept)
    found = library.call(tt.detect, boxes, library.put(scores[None]), 0.3, max_output=5)
    assert_same_bits(found.boxes, boxes[reference.nms(near.astype("float64"), scores, 0.3)[:5]])
    counts = library.put(np.array([2, np.iinfo(dtype).max], dtype))
    order = library.call(tt.argsort, np.int32([[3, 2, 1]] * 2), valid_count=counts)
    assert order.tolist() == [[1, 0, 2], [2, 1, 0]]


@pytest.mark.parametrize("per_class", [False, True])
def test_one_image_needs_no_batch_axis(library, per_class):
    boxes, scores = crowded_boxes(90, 5), make("normal", (3, 90), "float32")
    kept = library.call(tt.nms, boxes, library.put(scores), 0.5, None, 4)
    assert_same_bits(kept.indices, tt.nms(boxes[None], scores[None], 0.5, max_output=4).indices[0])
    boxes = np.stack([boxes, boxes + 1, boxes * 2], 1) if per_class else boxes
    found = library.call(tt.detect, boxes, library.put(scores), 0.5)
    for own, batched in zip(found, tt.detect(boxes[None], scores[None], 0.5), strict=True):
        assert_same_bits(own, np.asarray(batched[0]))


def test_with_no_seed_the_librarys_own_generator_draws(library):
    x = np.zeros((400, 4), "float32")
    x[:, 0] = 1e-3
    assert not library.call(tt.sample, x, temperature=0).any()
    assert not library.call(tt.sample, x, top_k=1).any()
    if library.name in ("jax", "tvm"):
        with pytest.raises(ValueError, match="has no generator"):
            library.call(tt.sample, x)
        return
    module, draws = library.module, []
    for seed in (5, 6, 5):
        (module.manual_seed if library.name == "torch" else module.random.seed)(seed)
        draws.append(library.call(tt.sample, x).tolist())
    assert draws[0] == draws[2] != draws[1] and min(np.bincount(draws[0], minlength=4)) > 60
    assert len(set(library.call(tt.sample, x, rows=[7] * 99).tolist())) == 4


@pytest.mark.needs("pandas")
def test_a_pandas_series():
    import pandas

    column = pandas.Series([3.0, 1, 2], index=[7, 8, 9])
    assert tt.sort(column).indices.tolist() == [1, 2, 0]
    assert tt.cumsum(pandas.Series([250, 10], dtype="UInt8")).tolist() == [250, 260]
    assert tt.argsort([[2, 1]] * 2, valid_count=pandas.Series([0, 2])).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda row: tt.sample([row], 0.5),
        lambda row: tt.sort([[row]]),
        lambda row: tt.concat([[row]]),
        lambda row: tt.sample(np.ones((1, 3, 2)), 0.5, temperature=[row]),
    ],
)
def test_a_mask_inside_a_list_is_refused(call):
    with pytest.raises(TypeError, match="masked"):
        call(np.ma.array([1.0, 200, 3], mask=[0, 1, 0]))
