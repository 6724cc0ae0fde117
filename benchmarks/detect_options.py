"""`detect` with each box's best class, and with a limit on classes, beside the other way."""

from collections.abc import Iterator

import torch
from tvm_thrust._ops import detect, nms, ranking

from . import timing
from .detection import make_scene
from .ranking import prepared


def _detect(boxes: torch.Tensor, scores: torch.Tensor, floor: float, **options: object) -> float:
    call, _ = prepared(detect.Detect(boxes, scores, 0.5, floor, max_output=100, **options).call())
    return timing.replayed(call, timing.rotation([boxes, scores]))


def run() -> Iterator[timing.Result]:
    for images, count in ((1, 8400), (16, 8400), (1, 84000)):
        boxes, _ = make_scene({"batch": images, "boxes": count, "objects": count // 8}, "cuda")
        dense = torch.rand(images, 80, count, device="cuda")
        for layout, scores in {"[B, C, N]": dense, "[B, N, C]": dense.mT.contiguous().mT}.items():
            sparse = scores**2000
            times = {
                "ours": _detect(boxes, sparse, 0.25, best_class=True),
                "without": _detect(boxes, sparse, 0.25),
            }
            yield {"op": "best_class", "case": f"{images} x {count} as {layout}", "us": times}

        by_class, _ = prepared(nms.NMS(boxes, dense, None, 0.5, -torch.inf, 50, "int32").call())
        kept = torch.rand(images, 80 * 50, device="cuda")
        best, _ = prepared(ranking.TopK(kept, 100).call())
        times = {
            "ours": _detect(boxes, dense, -torch.inf, max_per_class=50),
            "without": timing.replayed(
                lambda *scene, a=by_class, b=best, x=kept: (a(*scene), b(x)),
                timing.rotation([boxes, dense]),
            ),
        }
        yield {"op": "max_per_class", "case": f"{images} x {count}", "us": times}
