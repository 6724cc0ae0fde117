"""Other axes, views and types, beside PyTorch. The CPU suite runs these too, with NumPy."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from tvm_thrust._ops import concat, math, ranking, scan

from . import timing
from .ranking import packed

VIEWS = {
    "": lambda x: x,
    "channels-last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.mT.contiguous().mT,
    "sliced": lambda x: torch.cat([x, x], -1)[..., : x.shape[-1]],
    "stepped": lambda x: x.repeat_interleave(2, -1)[..., ::2],
}


class Operation(NamedTuple):
    """Each takes the axis and then the inputs."""

    declare: Callable
    pytorch: Callable
    numpy: Callable


OPERATIONS = {
    "cumsum": Operation(
        lambda axis, x: scan.Cumsum(x, axis).call(),
        lambda axis, x: x.cumsum(axis, dtype=x.dtype),
        lambda axis, x: x.cumsum(axis, x.dtype),
    ),
    "sum": Operation(
        lambda axis, x: math.Sum(x, axis).call(),
        lambda axis, x: x.sum(axis),
        lambda axis, x: x.sum(axis),
    ),
    "concat": Operation(
        lambda axis, *xs: concat.Concat(xs, axis).call(),
        lambda axis, *xs: torch.cat(xs, axis),
        lambda axis, *xs: np.concatenate(xs, axis),
    ),
    "sort": Operation(
        lambda axis, x: ranking.Sort(x, axis).call(),
        lambda axis, x: x.sort(dim=axis, stable=True).values,
        lambda axis, x: x.argsort(axis, "stable"),
    ),
    "top-2": Operation(
        lambda axis, x: ranking.TopK(x, 2, axis).call(),
        lambda axis, x: x.topk(2, axis).values,
        lambda axis, x: x.argpartition(-2, axis),
    ),
}


class Case(NamedTuple):
    op: str
    shape: tuple[int, ...]
    axis: int
    view: str = ""
    dtype: str = "float32"
    count: int = 1

    def __str__(self) -> str:
        parts = [f"{self.count} of" * (self.count > 1), " x ".join(map(str, self.shape))]
        parts += [self.dtype * (self.dtype != "float32"), self.view, f"along {self.axis}"]
        return " ".join(filter(None, parts))


AXES = [
    ((2, 1 << 22), 0), ((1 << 21, 3), 1), ((1 << 18, 16), 1), ((1 << 20, 4), 0),
    ((16, 80, 8400), 1), ((64, 21, 4096), 1), ((2048, 2048), 0), ((100_000, 8, 3), 1),
    ((32, 200, 64), 1), ((8, 1000), 0), ((300, 40), 0),
]  # fmt: skip
IMAGES = (16, 64, 56, 56)
ALONG = [op for op in OPERATIONS if op != "concat"]
CASES = [
    *(Case(op, shape, axis) for op in ALONG for shape, axis in AXES),
    *(Case(op, IMAGES, axis, "channels-last") for op in ALONG for axis in (1, 3)),
    *(
        Case(op, (4096, 512), 1, view)
        for op in ALONG
        for view in ("transposed", "sliced", "stepped")
    ),
    *(Case(op, (16, 80, 8400), 1, "", dtype) for op in ALONG for dtype in ("float16", "int64")),
    Case("concat", (4096, 64), 1, "sliced", count=100),
    Case("concat", (1024, 64), 0, "sliced", count=100),
    Case("concat", (8, 64), 1, "sliced", count=100),
    Case("concat", (1 << 20, 1), 1, "sliced", count=4),
    Case("concat", (1, 7), 1, count=1000),
    Case("concat", (16, 7), 1, count=1000),
    Case("concat", (1, 2001), 0, count=1000),
    Case("concat", (1, 7), 1, count=30),
    Case("concat", (512, 256), 1, "transposed", count=30),
    Case("concat", (2048, 512), 1, "stepped", count=3),
    Case("concat", (4096, 32, 64), 2, "stepped", "bfloat16", count=2),
    Case("sum", (1 << 22, 3), 0),
    Case("concat", IMAGES, 1, "channels-last", count=3),
]


def prepare(case: Case, device: str) -> tuple[Callable, list[torch.Tensor]]:
    """Our checked call, into ready outputs, and its inputs."""
    dtype, operation = getattr(torch, case.dtype), OPERATIONS[case.op]
    made = (100 * torch.rand(case.shape, device=device) for _ in range(case.count))
    xs = [VIEWS[case.view](x.to(dtype)) for x in made]
    call = operation.declare(case.axis, *xs)
    outputs = [
        xs[0].new_empty(shape, dtype=getattr(torch, own or case.dtype))
        for shape, own in call.outputs
    ]
    workspace = [xs[0].new_empty(1 << 28, dtype=torch.uint8)] if case.op != "concat" else []
    function = packed(call.function)

    def ours(*inputs: torch.Tensor) -> None:
        function(*inputs, *call.inputs[case.count :], *outputs, *workspace)

    ours(*xs)
    expected = operation.pytorch(case.axis, *(x.double() for x in xs))
    torch.testing.assert_close(outputs[0].double(), expected, rtol=1e-3, atol=0)
    return ours, xs


def measure(case: Case) -> timing.Result:
    ours, xs = prepare(case, "cuda")
    inputs = timing.rotation(xs, lambda x: VIEWS[case.view](x.clone()))
    times = {
        "ours": timing.replayed(ours, inputs),
        "PyTorch": timing.replayed(lambda *xs: OPERATIONS[case.op].pytorch(case.axis, *xs), inputs),
    }
    return {"op": case.op, "case": str(case), "us": times}


def run() -> Iterator[timing.Result]:
    yield from map(measure, CASES)
