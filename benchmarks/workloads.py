"""The cases of workloads.json, beside PyTorch, torchvision and CUB."""

import importlib.util
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from . import timing
from .cub_peer import time_cub
from .ranking import Ranking, make_data, packed, workspace_for
from .sampling import make_sampling

CASES = json.loads(Path(__file__).with_suffix(".json").read_text())
Case = dict[str, Any]
Measured = tuple[str, int, dict[str, float]]
"""A description, the bytes that must move, and the times."""


def make_ranking(case: Case) -> Ranking:
    x = make_data(case["data"], case["shape"], case["dtype"])
    counts = None
    if "max_valid" in case:
        counts = torch.randint(case["max_valid"] + 1, x.shape[:1], dtype=torch.int32, device="cuda")
    return Ranking(x, case.get("k"), counts)


def _shape(case: Case) -> str:
    half = " half" if case["dtype"] == "float16" else ""
    return "{} x {}".format(*case["shape"]) + half + (f", k = {case['k']}" if "k" in case else "")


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
    sampling.check()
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


def make_scene(case: Case, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Each box is one of a few objects, with its centre moved by a tenth of its side."""
    torch.manual_seed(0)
    images, count, objects = case["batch"], case["boxes"], case["objects"]
    which = torch.randint(objects, (images, count, 1)).expand(-1, -1, 2)
    side = (20 + 100 * torch.rand(images, objects, 2)).gather(1, which)
    centre = (640 * torch.rand(images, objects, 2)).gather(1, which)
    centre += 0.1 * side * torch.randn_like(side)
    boxes = torch.cat([centre - side / 2, centre + side / 2], -1)
    return boxes.to(device), torch.rand(images, 1, count).to(device)


def _nms(case: Case) -> Measured:
    import torchvision

    boxes, scores = make_scene(case, "cuda")
    iou, limit, nms = case["iou_threshold"], case["max_output"], packed("nms")
    indices = torch.zeros((len(boxes), 1, limit), dtype=torch.int32, device="cuda")
    count, workspace = torch.zeros_like(indices[..., 0]), workspace_for(boxes)

    def ours(boxes: torch.Tensor, scores: torch.Tensor) -> None:
        nms(boxes, scores, indices, count, iou, -torch.inf, workspace)

    def theirs(boxes: torch.Tensor, scores: torch.Tensor) -> list[torch.Tensor]:
        return [
            torchvision.ops.nms(b, s[0], iou)[:limit] for b, s in zip(boxes, scores, strict=True)
        ]

    ours(boxes, scores)
    for image, kept in enumerate(theirs(boxes, scores)):
        torch.testing.assert_close(indices[image, 0, : count[image, 0]].long(), kept)
    inputs = timing.rotation([boxes, scores])
    times = {"ours": timing.replayed(ours, inputs), "torchvision": timing.eager(theirs, inputs)}
    times["ours, cold"] = timing.cold(ours, inputs[0])
    return f"{len(boxes)} x {case['boxes']} boxes", boxes.nbytes + scores.nbytes, times


MEASURES = {
    "concat": _concat,
    "scan": _scan,
    "nms": _nms,
    "sample": lambda case: _sampling(case, False),
    "renormalize": lambda case: _sampling(case, True),
}


def run() -> Iterator[timing.Result]:
    for op, cases in CASES.items():
        if op == "nms" and importlib.util.find_spec("torchvision") is None:
            print("skipping nms, which is checked against torchvision")
            continue
        for case in cases:
            shape, moved, times = MEASURES.get(op, _ranking)(case)
            yield {"op": op, "case": case["name"], "shape": shape, "bytes": moved, "us": times}
