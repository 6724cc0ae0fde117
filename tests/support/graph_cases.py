"""A call of each function of the array API, for the libraries that record them in graphs."""

import numpy as np
import tvm_thrust as tt
from reference import crowded_boxes
from tvm_thrust import math


def _inputs(seed):
    rng = np.random.default_rng(seed)
    return {
        "x": rng.permutation(4 * 12).reshape(4, 12).astype("float32") / 8,
        "ints": rng.integers(0, 4, (4, 12)).astype("int32"),
        "counts": rng.integers(0, 13, 4).astype("int32"),
        "fraction": rng.integers(1, 16, 4).astype("float32") / 16,
        "boxes": crowded_boxes(40, 5)[rng.permutation(40)][None],
        "scores": rng.random((1, 3, 40), "float32"),
    }


CASES = {
    "sort": lambda x: tt.sort(x, 0, True),
    "sort_valid": lambda x, counts: tt.sort(x, valid_count=counts, index_dtype="int32"),
    "argsort": lambda x, counts: tt.argsort(x, valid_count=counts),
    "argsort_bool": lambda ints: tt.argsort(ints > 1, index_dtype=None),
    "topk": lambda x: tt.topk(x, 3),
    "topk_none": lambda x: tt.topk(x, 0),
    "topk_padded": lambda x, counts: tt.topk(x, 7, valid_count=counts, pad=True),
    "concat": lambda x: tt.concat([x, x[:, :5], x[:, :0]], -1),
    "cumsum": lambda x: tt.cumsum(x, 0, exclusive=True),
    "cumsum_bool": lambda ints: tt.cumsum(ints > 1),
    "nms": lambda boxes, scores: tt.nms(boxes, scores, 0.5, 0.1, 9),
    "nms_by_class": lambda boxes, scores, ints: tt.nms(
        boxes[0], scores[0, 0], 0.5, class_ids=ints.reshape(-1)[:40]
    ),
    "detect": lambda boxes, scores: tt.detect(boxes, scores, 0.5, 0.2, 10, max_per_class=4),
    "nonzero": lambda ints: tt.nonzero(ints, 20),
    "unique": lambda ints: tt.unique(ints),
    "sample": lambda x, fraction: tt.sample(x, fraction, top_k=5, top_p=0.9),
    "sample_one_seed": lambda x, counts: tt.sample(x, seed=2**63 + 5, offset=3, top_k=counts),
    "sample_seeds": lambda x, counts, fraction: tt.sample(x, seed=counts, temperature=fraction),
    "sample_rows": lambda x, ints: tt.sample(x, seed=7, rows=ints[0]),
    "probabilities": lambda x, fraction: tt.probabilities(x, top_p=fraction, min_p=0.01),
    "sum": lambda x, ints: (math.sum(x, 1), math.sum(ints, 0, True)),
    "prod": lambda ints: math.prod(ints, 0),
    "mean": lambda x: math.mean(x, 0),
    "renorm": lambda x: math.renorm(x, 2, 0, 1.0),
    "transpose": lambda x: math.transpose(x),
    "add_rowwise": lambda x: math.add_rowwise(x, x[0]),
    "axpy": lambda x, ints: (math.axpy(0.5, x, x), math.axpy(3, ints, ints)),
    "gemm": lambda x: math.gemm(x, x, x[:, :4], 2.0, 0.5, transpose_b=True),
    "gemv": lambda x: math.matmul(x, x[0]),
}


def inputs_of(case, seed=0):
    code = CASES[case].__code__
    return [_inputs(seed)[name] for name in code.co_varnames[: code.co_argcount]]


def function_of(case):
    """The case, returning a plain tuple."""
    function = CASES[case]

    def run(*arrays):
        results = function(*arrays)
        return tuple(results) if isinstance(results, tuple) else (results,)

    return run


def expected_of(case, seed=0):
    """What NumPy arrays give, which the other tests hold against independent references."""
    return function_of(case)(*inputs_of(case, seed))


def assert_same(results, expected):
    assert len(results) == len(expected)
    for result, wanted in zip(results, expected, strict=True):
        result = np.asarray(result.cpu() if hasattr(result, "cpu") else result)
        assert result.shape == wanted.shape and result.dtype.kind == wanted.dtype.kind
        np.testing.assert_allclose(result, wanted, rtol=1e-6)
