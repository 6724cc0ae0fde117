"""Host time of a call on small CUDA tensors, with the GPU's own time left out."""

from collections.abc import Iterator

import torch
import tvm_thrust

from . import timing
from .ranking import packed


def run() -> Iterator[timing.Result]:
    x = torch.randn(4, 256, device="cuda")
    values, indices, joined = torch.empty_like(x), x.int(), torch.cat([x, x])
    top_values, top_indices = values[:, :8].clone(), indices[:, :8].clone()
    share, k = torch.rand(4, device="cuda"), torch.full([4], 40, device="cuda")
    sort, topk, concat, scan = map(packed, ("sort", "topk", "concat", "sum_scan"))
    cases = {
        "packed sort": {"ours": lambda: sort(x, values, indices, False)},
        "packed topk": {"ours": lambda: topk(x, top_values, top_indices, False)},
        "packed concat": {"ours": lambda: concat(x, x, joined, 0)},
        "packed sum_scan": {"ours": lambda: scan(x, values)},
        "Python topk": {"ours": lambda: tvm_thrust.topk(x, 8), "PyTorch": lambda: torch.topk(x, 8)},
        "Python sample": {"ours": lambda: tvm_thrust.sample(x, seed=1, top_k=40, top_p=0.9)},
        "Python sample, tensor options": {
            "ours": lambda: tvm_thrust.sample(x, share, temperature=share, top_k=k, top_p=share)
        },
        "Python probabilities": {"ours": lambda: tvm_thrust.probabilities(x, top_p=0.9)},
    }
    for case, calls in cases.items():
        # Few enough calls that the launch queue never fills.
        times = {
            name: timing.on_host(call, torch.cuda.synchronize, 200) for name, call in calls.items()
        }
        yield {"op": "host", "case": case, "us": times}
