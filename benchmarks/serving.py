"""The rest of a server's step: log-probabilities, and what a grammar's mask adds to a call."""

import functools
from collections.abc import Callable, Iterator

import torch
import tvm_thrust

from . import timing
from .ranking import make_data

LOGPROBS = {
    "b1": ([1, 128256], "float32", 20),
    "b64": ([64, 128256], "float32", 20),
    "prompt": ([2048, 151936], "bfloat16", 5),
}
STEP = [64, 128256]


def third_best(x: torch.Tensor) -> torch.Tensor:
    return x.topk(3).indices[:, 2].contiguous()


def pytorch_logprobs(x: torch.Tensor, tokens: torch.Tensor, n: int) -> tuple[torch.Tensor, ...]:
    scores = x.log_softmax(-1, dtype=torch.float32)
    chosen = scores.gather(1, tokens[:, None])
    return chosen[:, 0], (scores >= chosen).sum(-1), *scores.topk(n)


def measure_logprobs(shape: list[int], dtype: str, n: int) -> dict[str, float]:
    x = make_data("zipf", shape, dtype)
    tokens = third_best(x)
    ours, theirs = tvm_thrust.logprobs(x, tokens, n), pytorch_logprobs(x, tokens, n)
    torch.testing.assert_close((ours.chosen, ours.values), theirs[::2], rtol=0, atol=1e-4)
    assert torch.equal(ours.rank, (x >= x.gather(1, tokens[:, None])).sum(-1))
    calls = {"ours": tvm_thrust.logprobs, "PyTorch": pytorch_logprobs}
    inputs = [(copy, tokens, n) for (copy,) in timing.rotation([x])]
    return {name: timing.replayed(call, inputs) for name, call in calls.items()}


def pack(allowed: torch.Tensor) -> torch.Tensor:
    bits = allowed.view(len(allowed), -1, 32) << torch.arange(32, device=allowed.device)
    return bits.sum(-1).int()


def measure_mask(call: Callable, x: torch.Tensor, allowed: torch.Tensor) -> dict[str, float]:
    bitmask, masked = pack(allowed), x.masked_fill(~allowed, -torch.inf)
    torch.testing.assert_close(call(x, bitmask=bitmask), call(masked), rtol=0, atol=0)
    inputs = timing.rotation([x])
    return {
        "ours": timing.replayed(functools.partial(call, bitmask=bitmask), inputs),
        "ours without a mask": timing.replayed(call, inputs),
    }


def run() -> Iterator[timing.Result]:
    for name, (shape, dtype, n) in LOGPROBS.items():
        case = f"{name}: {shape[0]} x {shape[1]} {dtype}, n = {n}"
        yield {"op": "logprobs", "case": case, "us": measure_logprobs(shape, dtype, n)}

    x = make_data("zipf", STEP, "float32")
    order = torch.rand_like(x).argsort()
    token = third_best(x)
    order.scatter_(1, token[:, None], 0)
    calls = {
        "sample": functools.partial(tvm_thrust.sample, seed=0),
        "sample, top-k and top-p": functools.partial(
            tvm_thrust.sample, top_k=50, top_p=0.9, seed=0
        ),
        "sample, top-p": functools.partial(tvm_thrust.sample, top_p=0.95, seed=0),
        "probabilities, top-p": functools.partial(tvm_thrust.probabilities, top_p=0.95),
        "logprobs": functools.partial(tvm_thrust.logprobs, tokens=token, n=20),
    }
    for name, call in calls.items():
        for kind, count in {"10 allowed": 10, "99% allowed": STEP[1] * 99 // 100}.items():
            times = measure_mask(call, x, order < count)
            yield {"op": "bitmask", "case": f"{name}, {kind}", "us": times}
