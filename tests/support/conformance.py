"""The table of operations by transformations. An operation joins by one line in `CASES`.

test_torch_conformance.py and test_jax_conformance.py run every cell. Running this file writes the
table in docs/frameworks.md.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tvm_thrust as tt
from processes import ROOT
from reference import crowded_boxes
from tvm_thrust import math


def _inputs(seed):
    rng = np.random.default_rng(seed)
    corners = np.sort(crowded_boxes(40, 5).reshape(40, 2, 2), 1).reshape(40, 4)
    return {
        "x": rng.permutation(4 * 12).reshape(4, 12).astype("float32") / 8,
        "ints": rng.integers(0, 4, (4, 12)).astype("int32"),
        "counts": rng.integers(0, 13, 4).astype("int32"),
        "fraction": rng.integers(1, 16, 4).astype("float32") / 16,
        "boxes": corners[rng.permutation(40)][None],
        "scores": rng.random((1, 3, 40), "float32"),
        "offsets": np.sort(rng.integers(0, 49, 6)).astype("int32"),
        "edges": np.sort(rng.integers(0, 48, (4, 7))).astype("float32") / 8,
        "mask": rng.integers(1, 1 << 12, (4, 1)).astype("int32"),
    }


GRADIENT, NO_GRADIENT, INTEGERS = "yes", "raises", "-"


class Case(NamedTuple):
    function: Callable
    """Its parameters name its inputs. A `t` is PyTorch, or the module that stands in for it."""
    gradient: str
    """Of the first result by the first input."""
    refused: tuple = ()

    @property
    def names(self):
        code = self.function.__code__
        return code.co_varnames[: code.co_argcount]

    @property
    def is_drop_in(self):
        return self.names[0] == "t"


# fmt: off
CASES = {
    "sort": Case(lambda x: tt.sort(x, 0, True), GRADIENT),
    "sort-counts": Case(lambda x, counts: tt.sort(x, valid_count=counts, index_dtype="int32"), GRADIENT),
    "sort-flat": Case(lambda x: tt.sort(x, None, valid_count=[30]), GRADIENT),
    "argsort": Case(lambda x, counts: tt.argsort(x, valid_count=counts[:1]), INTEGERS),
    "argsort-bool": Case(lambda ints: tt.argsort(ints > 1, index_dtype=None), INTEGERS),
    "topk": Case(lambda x: tt.topk(x, 3), GRADIENT),
    "topk-none": Case(lambda x: tt.topk(x, 0), GRADIENT),
    "topk-padded": Case(lambda x, counts: tt.topk(x, 13, valid_count=counts), GRADIENT),
    "topk-unpadded": Case(lambda x, counts: tt.topk(x.T, 7, 0, False, counts, pad=False), GRADIENT),
    "sort-windows": Case(lambda x, counts: tt.sort(x, valid_count=counts, valid_start=counts // 2), GRADIENT),
    "sort-segments": Case(lambda x, offsets: tt.sort(x.reshape(-1), offsets=offsets), GRADIENT),
    "topk-windows": Case(lambda x, counts: tt.topk(x, 3, valid_start=counts), GRADIENT),
    "topk-segments": Case(lambda x: tt.topk(x, 3, None, offsets=[1, 3, 3, 40]), GRADIENT),
    "kthvalue": Case(lambda x: tt.kthvalue(x, 2, 0), GRADIENT),
    "kthvalue-each": Case(lambda x, counts: tt.kthvalue(x, counts, valid_count=9), GRADIENT),
    "kthvalue-segments": Case(lambda x, offsets: tt.kthvalue(x, 4, None, offsets=offsets), GRADIENT),
    "searchsorted": Case(lambda x, edges: tt.searchsorted(edges, x[:, :5], "right"), INTEGERS),
    "searchsorted-shared": Case(lambda x: (tt.searchsorted([1, 2, 3, 4], x), tt.searchsorted([1, 2, 3, 4], x[:, 0])), INTEGERS),
    "concat": Case(lambda x: tt.concat([x, x[:, :5], x[:, :0]], -1), GRADIENT),
    "cumsum": Case(lambda x: tt.cumsum(x, 0, exclusive=True), GRADIENT),
    "cumsum-integers": Case(lambda ints: (tt.cumsum(ints > 1), tt.cumsum(ints)), INTEGERS),
    "nms": Case(lambda boxes, scores: tt.nms(boxes, scores, 0.5, 0.1, 9), INTEGERS),
    "nms-by-class": Case(lambda boxes, scores, ints: tt.nms(boxes[0], scores[0, 0], 0.5, class_ids=ints.reshape(-1)[:40]), INTEGERS),
    "detect": Case(lambda boxes, scores: tt.detect(boxes, scores, 0.5, 0.2, 10, max_per_class=4), NO_GRADIENT),
    "nonzero": Case(lambda ints: tt.nonzero(ints, 20), INTEGERS),
    "unique": Case(lambda x: tt.unique(x - x % 1), NO_GRADIENT),
    "sample": Case(lambda x, fraction: tt.sample(x, fraction, top_k=[5, None, 1, 2], top_p=0.9), INTEGERS),
    "sample-one-seed": Case(lambda x, counts: tt.sample(x, seed=2**63 + 5, offset=3, top_k=counts), INTEGERS),
    "sample-seeds": Case(lambda x, counts, fraction: tt.sample(x, seed=counts, temperature=fraction), INTEGERS),
    "sample-rows": Case(lambda x, ints: tt.sample(x, seed=7, rows=ints[0]), INTEGERS),
    "probabilities": Case(lambda x, fraction: tt.probabilities(x.reshape(4, 2, 6), top_p=fraction[:, None], min_p=0.01), NO_GRADIENT),
    "sample-masked": Case(lambda x, fraction, mask: tt.sample(x, fraction, top_p=0.9, bitmask=mask), INTEGERS),
    "probabilities-flat-mask": Case(lambda x, mask: tt.probabilities(x[:, None], bitmask=mask), NO_GRADIENT),
    "logprobs": Case(lambda x, counts, fraction, mask: tt.logprobs(x, counts, 5, temperature=fraction, top_k=4, bitmask=mask), NO_GRADIENT),
    "logprobs-rows": Case(lambda x, counts: tt.logprobs(x, counts, rows=counts % 3), NO_GRADIENT),
    "logprobs-best": Case(lambda x: tt.logprobs(x, n=2), NO_GRADIENT),
    "math.sum": Case(lambda x, ints: (math.sum(x, 1), math.sum(ints, 0, True)), NO_GRADIENT),
    "math.prod": Case(lambda fraction: math.prod(fraction, None), NO_GRADIENT),
    "math.mean": Case(lambda x: math.mean(x, 0), NO_GRADIENT),
    "math.renorm": Case(lambda x: math.renorm(x, 2, 0, 1.0), NO_GRADIENT),
    "math.transpose": Case(lambda x: math.transpose(x), NO_GRADIENT),
    "math.add_rowwise": Case(lambda x: math.add_rowwise(x, x[0]), NO_GRADIENT),
    "math.axpy": Case(lambda x, ints: (math.axpy(0.5, x, x), math.axpy(3, ints, ints)), NO_GRADIENT),
    "math.gemm": Case(lambda x: math.gemm(x, x, x[:, :4], 2.0, 0.5, transpose_b=True), NO_GRADIENT),
    "math.gemv": Case(lambda x: math.matmul(x, x[0]), NO_GRADIENT),
    "torch.sort": Case(lambda t, x: t.sort(x, dim=0, descending=True), GRADIENT),
    "torch.argsort": Case(lambda t, x: t.argsort(x, dim=1), INTEGERS),
    "torch.topk": Case(lambda t, x: t.topk(x, x.size(1) // 4, largest=False), GRADIENT),
    "torch.kthvalue": Case(lambda t, x: t.kthvalue(x, x.size(1) // 4, keepdim=True), GRADIENT, ("ONNX",)),
    "torch.median": Case(lambda t, x: (*t.median(x, 1), t.median(x)), GRADIENT, ("ONNX",)),
    "torch.searchsorted": Case(lambda t, x, edges: t.searchsorted(edges, x, side="right"), INTEGERS, ("ONNX",)),
    "torch.bucketize": Case(lambda t, ints, edges: t.bucketize(ints, edges[0], out_int32=True), INTEGERS),
    "torch.cat": Case(lambda t, x, ints: t.cat([x, x[:, :2] * 2, ints.float()], axis=1), GRADIENT),
    "torch.cumsum": Case(lambda t, x, ints: (t.cumsum(x, -1), t.cumsum(ints, 0)), GRADIENT),
    "torch.nms": Case(lambda t, boxes, scores: t.nms(boxes[0], scores[0, 0], 0.5), INTEGERS, ("vmap",)),
    "torch.batched_nms": Case(lambda t, boxes, scores: t.batched_nms(boxes[0], scores[0, 0], (scores[0, 1] * 3).floor(), 0.5), INTEGERS, ("vmap",)),
}
# fmt: on

ARRAY_CASES = [name for name, case in CASES.items() if not case.is_drop_in]

TORCH_GRADIENTS = ["backward", "forward", "second order"]
TORCH = [*TORCH_GRADIENTS, "vmap", "compile", "export", "jit.trace", "ONNX", "autocast"]
JAX = ["jit", "vmap", "grad", "scan", "shard_map", "explicit mesh", "x64"]


def cell(name, transformation):
    """Whether it works, raises, or has no meaning."""
    case = CASES[name]
    if transformation in (*TORCH_GRADIENTS, "grad"):
        return case.gradient
    is_refused = transformation in case.refused or (
        transformation == "ONNX" and not case.is_drop_in
    )
    return "raises" if is_refused else "yes"


def inputs_of(name, seed=0):
    return [_inputs(seed)[each] for each in CASES[name].names if each != "t"]


def function_of(name, t=None):
    """The case as a function of its arrays alone, returning a plain tuple."""
    function, first = CASES[name].function, [t or tt.torch] if CASES[name].is_drop_in else []

    def run(*arrays):
        results = function(*first, *arrays)
        return tuple(results) if isinstance(results, tuple) else (results,)

    return run


def expected_of(name, seed=0):
    """What NumPy arrays give, which tests/kernels holds against independent references."""
    return function_of(name)(*inputs_of(name, seed))


def assert_same(results, expected):
    assert len(results) == len(expected)
    for result, wanted in zip(results, expected, strict=True):
        result, wanted = (np.asarray(y.cpu() if hasattr(y, "cpu") else y) for y in (result, wanted))
        assert result.shape == wanted.shape and result.dtype.kind == wanted.dtype.kind
        np.testing.assert_allclose(result, wanted, rtol=1e-6)


def table(names, columns):
    """Functions whose cells all agree share a row."""
    rows = {}
    for name in (name for name in names if "-" not in name):
        rows.setdefault(tuple(cell(name, column) for column in columns), []).append(f"`{name}`")
    lines = [["functions", *columns], ["---"] * (len(columns) + 1)]
    lines += [[", ".join(functions), *cells] for cells, functions in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


PAGE = ROOT / "docs/frameworks.md"


def page_with_tables():
    page = PAGE.read_text()
    for mark, made in (("torch", table(CASES, TORCH)), ("jax", table(ARRAY_CASES, JAX))):
        page, count = re.subn(rf"(?s)(<!-- {mark} -->\n).*?(<!-- end -->)", rf"\1{made}\2", page)
        assert count == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(page_with_tables())
