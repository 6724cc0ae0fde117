"""NMS and `detect` beside torchvision. As a suite, NMS with no limit on ever more boxes."""

from collections.abc import Iterator

import torch
from tvm_thrust._ops import detect, nms

from . import timing
from .ranking import prepared
from .timing import Case, Measured


def _boxes(case: Case) -> tuple[torch.Tensor, torch.Tensor]:
    """Each box is one of a few objects, with its centre moved by a tenth of its side."""
    torch.manual_seed(0)
    images, count, objects = case["batch"], case["boxes"], case["objects"]
    which = torch.randint(objects, (images, count, 1)).expand(-1, -1, 2)
    side = (20 + 100 * torch.rand(images, objects, 2)).gather(1, which)
    centre = (case.get("side", 640) * torch.rand(images, objects, 2)).gather(1, which)
    centre += 0.1 * side * torch.randn_like(side)
    return torch.cat([centre - side / 2, centre + side / 2], -1), which[..., :1]


def make_scene(case: Case, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    boxes, _ = _boxes(case)
    return boxes.to(device), torch.rand(len(boxes), 1, case["boxes"]).to(device)


def _timed(ours, theirs, *tensors: torch.Tensor) -> dict[str, float]:
    inputs = timing.rotation(tensors)
    times = timing.warm_and_cold({"ours": ours}, inputs)
    return times | {"torchvision": timing.eager(theirs, inputs[:1])}


def _by_class(boxes: torch.Tensor, scores: torch.Tensor, ids: torch.Tensor, iou: float):
    """`batched_nms` moves each class's boxes, which rounds them. In float64 that does no harm."""
    from torchvision import ops

    return ops.batched_nms(boxes.double(), scores.double(), ids, iou)


def measure_nms(case: Case) -> Measured:
    from torchvision import ops

    boxes, scores = make_scene(case, "cuda")
    iou, limit = case["iou_threshold"], case["max_output"]
    ids = torch.randint(case["ids"], boxes.shape[:2], device="cuda") if "ids" in case else None
    ours, (indices, count) = prepared(
        nms.NMS(boxes, scores, ids, iou, -torch.inf, limit, "int32").call()
    )

    def theirs(boxes: torch.Tensor, scores: torch.Tensor) -> list[torch.Tensor]:
        if ids is not None:
            return [ops.batched_nms(boxes[0], scores[0, 0], ids[0], iou)]
        return [ops.nms(b, s[0], iou)[:limit] for b, s in zip(boxes, scores, strict=True)]

    ours(boxes, scores)
    right = (
        theirs(boxes, scores) if ids is None else [_by_class(boxes[0], scores[0, 0], ids[0], iou)]
    )
    for image, kept in enumerate(right):
        own = indices[image, 0, : count[image, 0]].long()
        assert torch.equal(scores[image, 0, own], scores[image, 0, kept])
        assert torch.equal(own.sort().values, kept.sort().values)
    times = _timed(ours, theirs, boxes, scores)
    return f"{len(boxes)} x {case['boxes']} boxes", boxes.nbytes + scores.nbytes, times


def measure_detect(case: Case) -> Measured:
    from torchvision import ops

    boxes, which = (tensor.cuda() for tensor in _boxes(case))
    classes, iou, floor = case["classes"], case["iou_threshold"], case["score_threshold"]
    scores = 0.01 * torch.rand(*boxes.shape[:2], classes, device="cuda") ** 256
    scores.scatter_(2, which % classes, torch.rand(which.shape, device="cuda") ** 32)
    record = detect.Detect(
        boxes, scores.mT, iou, floor, max_output=case["max_output"], index_dtype="int32"
    )
    ours, found = prepared(record.call())

    def theirs(boxes: torch.Tensor, scores: torch.Tensor, nms=ops.batched_nms) -> list:
        results = []
        for corners, table in zip(boxes, scores.mT, strict=True):
            box, label = (table > floor).nonzero(as_tuple=True)
            kept = nms(corners[box], table[box, label], label, iou)[: case["max_output"]]
            results.append((box[kept], label[kept]))
        return results

    ours(boxes, scores.mT)
    for image, (box, label) in enumerate(theirs(boxes, scores.mT, _by_class)):
        assert found[4][image] == len(box)
        assert torch.equal(found[1][image, : len(box)], scores[image, box, label])
    times = _timed(ours, theirs, boxes, scores.mT)
    return " x ".join(map(str, scores.shape)), boxes.nbytes + scores.nbytes, times


def run() -> Iterator[timing.Result]:
    for count in (5000, 20_000, 100_000):
        base = {"batch": 1, "boxes": count, "iou_threshold": 0.5, "max_output": count}
        scenes = {
            "crowded": {"objects": count // 8},
            "crowded, 80 ids": {"objects": count // 8, "ids": 80},
            "spread out": {"objects": count // 2, "side": 100 * count**0.5},
        }
        for name, scene in scenes.items():
            times = measure_nms(base | scene)[2]
            yield {"op": "nms", "case": f"{count} boxes, {name}", "us": times}
