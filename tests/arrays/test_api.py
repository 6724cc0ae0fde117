"""The Python API, on each kind of array."""

import re

import numpy as np
import pytest
import reference
import sampling
import tvm_thrust
from devices import CPU
from libraries import Library
from reference import assert_same_bits, crowded_boxes, make
from tvm_thrust import math


def test_every_function_returns_the_same_kind(library):
    x = make("special", (4, 50, 3), "float32")
    array, order = (
        library.put(x),
        np.moveaxis(reference.argsort(np.moveaxis(x, 1, -1), True), -1, 1),
    )
    result = tvm_thrust.sort(array, axis=1, descending=True)
    assert_same_bits(library.get(result.indices, array), order)
    assert_same_bits(library.get(result.values, array), np.take_along_axis(x, order, 1))
    top = tvm_thrust.topk(array, 7, axis=-2, index_dtype=np.int32).indices
    assert_same_bits(library.get(top, array), order[:, :7].astype("int32"))
    joined = tvm_thrust.concat([array, array], axis=2)
    assert_same_bits(library.get(joined, array), np.concatenate([x, x], 2))
    sums = tvm_thrust.cumsum(library.put(x > 0), axis=0, exclusive=True)
    assert_same_bits(library.get(sums, array), np.cumsum(x > 0, 0) - (x > 0))
    assert_same_bits(library.get(math.transpose(array), array), x.T)
    assert_same_bits(library.get(math.fill(library.put(x.copy()), 2), array), np.full_like(x, 2))
    assert library.get(tvm_thrust.topk(array, 0).values, array).shape == (4, 50, 0)


def test_valid_counts_from_the_host_or_the_device(library):
    x, counts = make("normal", (3, 9), "float32"), np.int32([4, 0, 99])
    array = library.put(x)
    for given in (counts.tolist(), counts, library.put(counts)):
        order = tvm_thrust.argsort(array, valid_count=given)
        assert_same_bits(library.get(order, array), reference.argsort(x, counts=counts))


def test_nms_in_both_forms(library):
    boxes, scores = crowded_boxes(200, 9), make("normal", (200,), "float32")
    ids, like = np.arange(200, dtype="int32") % 2, library.put(boxes)
    indices, count = tvm_thrust.nms(like, library.put(scores), 0.5, class_ids=library.put(ids))
    indices, count = library.get(indices, like), library.get(count, like)
    assert (indices.shape, count.shape) == ((200,), ())
    assert_same_bits(indices[:count], reference.nms(boxes, scores, 0.5, labels=ids))
    batched = tvm_thrust.nms(library.put(boxes[None]), library.put(scores[None, None]), 0.5, 0, 3)
    assert_same_bits(
        library.get(batched.indices, like)[0, 0], reference.nms(boxes, scores, 0.5, 0, 3)
    )


def test_sampling_with_options_from_the_host_or_the_device(library):
    x = make("normal", (2, 3, 700), "float32")
    options = {"top_k": np.int32([[0, 5, 9]] * 2), "top_p": np.float32([[0.9], [0.5]]).repeat(3, 1)}
    seeds, array = np.arange(6, dtype="int32").reshape(2, 3), library.put(x)
    probs = sampling.probabilities(CPU, x, **options)
    tokens = sampling.sample(CPU, x, seed=seeds, offset=4, **options)
    for move in (np.ndarray.tolist, np.asfortranarray, library.put):
        given = {name: move(value) for name, value in options.items()}
        assert_same_bits(library.get(tvm_thrust.probabilities(array, **given), array), probs)
        drawn = tvm_thrust.sample(array, seed=move(seeds), offset=4, **given)
        assert_same_bits(library.get(drawn, array), tokens)
    several = tvm_thrust.sample(array, [0, 0.5], rows=[5, 5], top_k=1)
    assert library.get(several, array).tolist() == [x[1, 2].argmax()] * 2


@pytest.mark.parametrize("name", ["torch", "cupy", "jax", "tvm"])
def test_a_side_stream_with_no_sync_between(cuda, name):
    """The producer is slow, so a call on any other stream would read too early."""
    library, x = Library(name, cuda), make("normal", (2000, 4000), "float32")
    with library.side_stream():
        array = library.put(x)
        for _ in range(60):
            array = math.axpy(-2, array, array) if name == "tvm" else -array
        best = tvm_thrust.topk(array, 5).values
        doubled = math.axpy(1, best, best) if name == "tvm" else best + best
        assert_same_bits(library.get(doubled, array), 2 * np.sort(x)[:, :-6:-1])


def awkward_views():
    x = make("normal", (6, 8, 10), "float32")
    read_only = x.copy()
    read_only.flags.writeable = False
    misaligned = np.frombuffer(b"\0" + x.tobytes(), "float32", offset=1).reshape(x.shape)
    return {
        "transposed": x.T,
        "reversed": x[::-1, :, ::-2],
        "cropped": x[:, :5, 2:7],
        "broadcast": np.broadcast_to(x[0, :, :1], x.shape),
        "read-only": read_only,
        "misaligned": misaligned,
        "big-endian": x.astype(">f4"),
        "bfloat16": x.astype("bfloat16")[:, ::2],
        "list": x.tolist(),
    }


@pytest.mark.parametrize("name", awkward_views())
def test_any_numpy_layout(name):
    view = awkward_views()[name]
    x = np.array(view, np.asarray(view).dtype.newbyteorder("="))
    for axis in range(3):
        order = np.argsort(x.astype("float64"), axis, kind="stable")
        assert_same_bits(tvm_thrust.sort(view, axis).values, np.take_along_axis(x, order, axis))
        assert_same_bits(tvm_thrust.concat([view, x], axis), np.concatenate([x, x], axis))
        sums = tvm_thrust.cumsum(view, axis, dtype="float64")
        np.testing.assert_allclose(sums, np.cumsum(x.astype("float64"), axis), atol=1e-12)
    clean = x.astype("float32")
    assert_same_bits(*(tvm_thrust.probabilities(y, top_p=0.8) for y in (view, clean)))
    assert_same_bits(*(tvm_thrust.sample(y, seed=1) for y in (view, clean)))


@pytest.mark.parametrize(
    "dtype", ["float8_e5m2", "complex64", "M8[s]", "S3", "longdouble", "i2,u1"]
)
def test_concat_takes_what_sort_refuses(dtype):
    x = np.arange(6 * np.dtype(dtype).itemsize, dtype="uint8").view(dtype).reshape(2, 3)
    expected = np.concatenate([x.view(f"V{x.itemsize}")] * 2, 1).view(dtype)
    assert_same_bits(tvm_thrust.concat((x, x), 1), expected)
    with pytest.raises(TypeError, match=re.escape(f"data has dtype {x.dtype},")):
        tvm_thrust.sort(x)


@pytest.mark.needs("torch")
def test_pytorch_views_and_gradients(device):
    import torch

    x = torch.randn(30, 40, device=device.name, requires_grad=True).bfloat16().T[::2]
    ours, theirs = tvm_thrust.sort(x, 0, index_dtype=torch.int64), torch.sort(x, dim=0, stable=True)
    assert torch.equal(ours.values, theirs.values) and torch.equal(ours.indices, theirs.indices)
    z = torch.randn(3, dtype=torch.complex64, device=device.name).conj()
    assert torch.equal(tvm_thrust.concat([z, z]), torch.cat([z, z]))


@pytest.mark.needs("torch")
def test_pytorch_tensors_without_dense_data_are_refused():
    import torch

    for x in (torch.ones(2, device="meta"), torch.ones(2).to_sparse()):
        with pytest.raises(TypeError, match="expected dense data"):
            tvm_thrust.sort(x)
    with pytest.raises(TypeError, match="expected one that PyTorch has"):
        tvm_thrust.cumsum(torch.ones(2), dtype="S3")


def test_a_huge_unsigned_count_is_the_whole_row():
    assert tvm_thrust.argsort([3, 1, 2], valid_count=np.uint64(2**63)).tolist() == [1, 2, 0]


def test_numpy_scalars_as_options():
    result = tvm_thrust.topk(
        np.int8([5, 9, 5, 9, 5]), np.uint8(3), np.int64(0), np.True_, np.int8(5)
    )
    assert result.indices.tolist() == [1, 3, 0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: tvm_thrust.topk(x, 4), ValueError, "topk: k is 4, expected 0 to 3"),
        (lambda x: tvm_thrust.topk(x, -1), ValueError, "k is -1"),
        (lambda x: tvm_thrust.topk(x, 1.5), TypeError, "k is 1.5"),
        (lambda x: tvm_thrust.sort(x, axis=1), ValueError, "axis is 1"),
        (lambda x: tvm_thrust.sort(x[0]), ValueError, "at least 1 dimension"),
        (lambda x: tvm_thrust.sort(x, descending="no"), TypeError, "descending is 'no'"),
        (lambda x: tvm_thrust.sort(x, index_dtype="int8"), TypeError, "index_dtype is int8"),
        (lambda x: tvm_thrust.sort(x, valid_count=1.5), TypeError, "valid_count is 1.5"),
        (lambda x: tvm_thrust.sort(np.ma.array(x)), TypeError, "masked array"),
        (lambda x: tvm_thrust.sort("abc"), TypeError, "got a str"),
        (lambda x: tvm_thrust.concat([]), ValueError, "empty"),
        (lambda x: tvm_thrust.concat([x, x.astype("f4")]), TypeError, "input 1 has dtype"),
        (lambda x: tvm_thrust.concat([x, x[None]]), ValueError, "input 1 has shape"),
        (lambda x: tvm_thrust.cumsum(x, dtype="int8"), TypeError, "at least as wide"),
        (lambda x: tvm_thrust.nms(x, x, 0.5), ValueError, r"expected \[B, N, 4\]"),
        (lambda x: tvm_thrust.sample(x, 0.5), TypeError, "logits has dtype int64"),
        (lambda x: tvm_thrust.sample([1], 0.5, seed=1), ValueError, "both given"),
        (lambda x: tvm_thrust.sample([1], 0.5, offset=1), ValueError, "only with seed"),
        (lambda x: tvm_thrust.sample([1], seed=2**64), ValueError, "64 bits"),
        (lambda x: tvm_thrust.sample([1], seed=0.5), TypeError, "seed is 0.5"),
        (lambda x: tvm_thrust.sample([], 0.5), ValueError, "a token to choose"),
        (lambda x: tvm_thrust.sample([[1], [2]], x / 9), ValueError, "uniform has shape"),
        (lambda x: tvm_thrust.probabilities([1], top_p=1.5), ValueError, "top_p is 1.5"),
        (lambda x: tvm_thrust.probabilities([1], min_p=-1), ValueError, "min_p is -1"),
        (lambda x: tvm_thrust.probabilities([1], top_k=0.5), TypeError, "top_k is 0.5"),
        (
            lambda x: tvm_thrust.probabilities([1], temperature=2, from_probs=1),
            ValueError,
            "one of",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(np.array([7, 1, 4]))
