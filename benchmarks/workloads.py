"""The cases of workloads.json, beside PyTorch, torchvision and CUB."""

import json
from collections.abc import Iterator
from pathlib import Path

import torch
from tvm_thrust._ops import compaction

from . import timing
from .cub_peer import time_cub
from .detection import measure_detect, measure_nms
from .ranking import Ranking, make_data, packed, prepared, workspace_for
from .sampling import make_sampling
from .timing import Case, Measured

CASES = json.loads(Path(__file__).with_suffix(".json").read_text())


def make_ranking(case: Case) -> Ranking:
    x = make_data(case["data"], case["shape"], case["dtype"], values=case.get("values", 1))
    counts = None
    if "max_valid" in case:
        bounds = case.get("min_valid", 0), case["max_valid"] + 1
        counts = torch.randint(*bounds, x.shape[:1], dtype=torch.int32, device="cuda")
    return Ranking(x, case.get("k"), counts)


def _shape(case: Case) -> str:
    dtype = {"float32": "", "float16": " half"}.get(case["dtype"], f" {case['dtype']}")
    return "{} x {}".format(*case["shape"]) + dtype + (f", k = {case['k']}" if "k" in case else "")


def _ranking(case: Case) -> Measured:
    ranking = make_ranking(case)
    ranking.check_both()
    times = timing.warm_and_cold({"ours": ranking.ours, "PyTorch": ranking.pytorch}, ranking.inputs)
    if not ranking.k and (cub := time_cub(ranking)):
        times["CUB"] = cub
    moved = ranking.inputs[0][0].nbytes + ranking.values.nbytes + ranking.indices.nbytes
    return _shape(case), moved, times


def _sampling(case: Case, from_probs: bool) -> Measured:
    sampling = make_sampling(case, from_probs)
    sampling.check_both()
    calls = {"ours": sampling.ours, "PyTorch": sampling.pytorch}
    times = timing.warm_and_cold(calls, sampling.inputs)
    return _shape(case), sampling.inputs[0][0].nbytes + sampling.out.nbytes, times


def _concat(case: Case) -> Measured:
    dtype, axis, concat = getattr(torch, case["dtype"]), case["axis"], packed("concat")
    shapes = [group["shape"] for group in case["inputs"] for _ in range(group["repeat"])]
    inputs = timing.rotation([torch.randn(shape, device="cuda", dtype=dtype) for shape in shapes])
    expected = torch.cat(inputs[0], axis)
    out = torch.zeros_like(expected)
    concat(*inputs[0], out, axis)
    torch.testing.assert_close(out, expected, rtol=0, atol=0)
    calls = {
        "ours": lambda *tensors: concat(*tensors, out, axis),
        "PyTorch": lambda *tensors: torch.cat(tensors, axis),
    }
    return f"{len(shapes)} inputs", 2 * out.nbytes, timing.warm_and_cold(calls, inputs)


def _scan(case: Case) -> Measured:
    x, scan = make_data(case["data"], case["shape"], case["dtype"]), packed("sum_scan")
    inputs, out, workspace = timing.rotation([x]), torch.zeros_like(x), workspace_for(x)
    scan(x, out, False, workspace)
    for sums in (out, x.cumsum(-1)):
        torch.testing.assert_close(sums, x.double().cumsum(-1).to(x.dtype), rtol=1e-4, atol=0)
    calls = {"ours": lambda x: scan(x, out, False, workspace), "PyTorch": lambda x: x.cumsum(-1)}
    return _shape(case), 2 * x.nbytes, timing.warm_and_cold(calls, inputs)


def _unique(case: Case) -> Measured:
    torch.manual_seed(0)
    x = torch.rand(case["length"], dtype=torch.float64, device="cuda") ** case["skew"]
    x = (x * case["values"]).to(getattr(torch, case["dtype"]))
    ours, found = prepared(compaction.Unique(x).call())

    def theirs(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return torch.unique(x, return_inverse=True, return_counts=True)

    ours(x)
    for out, right in zip((found[0], found[2], found[3]), theirs(x), strict=True):
        assert torch.equal(out[: len(right)], right)
    inputs = timing.rotation([x])
    times = timing.warm_and_cold({"ours": ours}, inputs) | {"PyTorch": timing.eager(theirs, inputs)}
    return f"{len(x)} {case['dtype']}", x.nbytes + sum(out.nbytes for out in found), times


def _nonzero(case: Case) -> Measured:
    torch.manual_seed(0)
    x = torch.rand(case["shape"], device="cuda") < case["density"]
    size = int(x.sum())
    ours, (indices, _) = prepared(compaction.Nonzero(x, size).call())
    calls = {"ours": ours, "PyTorch": lambda x: torch.nonzero_static(x, size=size)}
    ours(x)
    assert torch.equal(indices, x.nonzero()) and torch.equal(indices, calls["PyTorch"](x))
    times = timing.warm_and_cold(calls, timing.rotation([x]))
    return " x ".join(map(str, x.shape)), x.nbytes + indices.nbytes, times


MEASURES = {
    "concat": _concat,
    "scan": _scan,
    "nms": measure_nms,
    "detect": measure_detect,
    "unique": _unique,
    "nonzero": _nonzero,
    "sample": lambda case: _sampling(case, False),
    "renormalize": lambda case: _sampling(case, True),
}


def run(cases_by_op: dict[str, list[Case]] = CASES) -> Iterator[timing.Result]:
    for op, cases in cases_by_op.items():
        for case in cases:
            shape, moved, times = MEASURES.get(op, _ranking)(case)
            yield {"op": op, "case": case["name"], "shape": shape, "bytes": moved, "us": times}
