"""Each tier and special path on a shape that it is for, beside the same call without it."""

import contextlib
import statistics
from collections.abc import Callable, Iterator

import torch
from tvm_thrust._native import library

from . import timing
from .detection import make_scene
from .layouts import VIEWS
from .ragged import CASES, PROBLEMS
from .ranking import make_data, packed

Work = Callable[[], object]
M = 1 << 20

THRESHOLDS = {
    "sample-peak": {"sample_peak_groups": 0},
    "sample-cluster": {"sample_blocks": 1},
    "sample-compared": {"sample_most_compared": 0},
    "nms-many-warps": {"nms_block_few_kept": 1 << 30},
    "avx-512": {"cpu_vector_bytes": 32},
}
"""These switch a path off. Any other has its name in an `is_on` of the source."""


@contextlib.contextmanager
def switched_off(path: str) -> Iterator[None]:
    before = {k: library.override_tuning(k, v) for k, v in THRESHOLDS.get(path, {}).items()}
    library.switch_off(path)
    try:
        yield
    finally:
        library.switch_off("")
        for name, value in before.items():
            library.override_tuning(name, value)


def _call(name: str, *arguments: object, scratch: int = 1 << 28) -> Work:
    workspace = [torch.empty(scratch, dtype=torch.uint8)] if scratch else []
    function = packed(name)
    return lambda: function(*arguments, *workspace)


def _random(shape: tuple, dtype: str = "float32", view: str = "") -> torch.Tensor:
    return VIEWS[view]((100 * torch.rand(shape)).to(getattr(torch, dtype)))


def sort(shape: tuple, k: int = 0, dtype: str = "float32", data: str = "normal", **wanted) -> Work:
    x = make_data(data, list(shape), "float32", torch.get_default_device())
    x = (x if "float" in dtype else 40 * x).to(getattr(torch, dtype))
    values = x.new_empty(shape[0], k or shape[1])
    indices = torch.empty_like(values, dtype=torch.int32) if wanted.get("indices", True) else None
    scratch = 40 * x.numel() + 8 * M
    return _call("topk" if k else "sort", x, values, indices, False, scratch=scratch)


def counted(shape: tuple, count: int) -> Work:
    x, counts = _random(shape), torch.full(shape[:1], count, dtype=torch.int32)
    return _call("sort_nms", x, counts, x.clone(), x.int(), False)


def sample(
    shape: tuple, data: str = "zipf", top_k: int = 0, top_p: float = 1, each: int = 0
) -> Work:
    logits = make_data(data, list(shape), "float32", torch.get_default_device())
    rows = torch.arange(shape[0]).repeat(each) if each else None
    tokens = torch.empty(shape[0] * max(each, 1), dtype=torch.int32)
    draws = None, rows if each else 1, 0, rows
    return _call("sample", logits, 1.0, top_k, top_p, 0.0, False, -1, *draws, tokens)


def nms(shape: tuple, objects: int, limit: int) -> Work:
    scene = {"batch": shape[0], "boxes": shape[1], "objects": objects}
    scene["side"] = max(640, 15 * objects**0.5)
    boxes, scores = make_scene(scene, torch.get_default_device())
    counts = torch.empty(shape[0], 1, dtype=torch.int32)
    indices = counts.new_empty(shape[0], 1, limit)
    return _call("nms", boxes, scores, indices, counts, 0.5, -torch.inf)


def cumsum(shape: tuple, axis: int, **kind: str) -> Work:
    x = _random(shape, **kind)
    return _call("sum_scan_axis", x, axis, False, x.new_empty(shape))


def total(shape: tuple, axis: int, **kind: str) -> Work:
    x = _random(shape, **kind)
    return _call("math.sum", x, axis, x.sum(axis).contiguous())


def concat(shape: tuple, inputs: int, axis: int, **kind: str) -> Work:
    xs = [_random(shape, **kind) for _ in range(inputs)]
    return _call("concat_axis", *xs, axis, torch.cat(xs, axis).contiguous(), scratch=0)


def transpose(shape: tuple) -> Work:
    return _call("math.transpose", _random(shape), 1, 0, torch.empty(shape[::-1]), scratch=0)


def axpy(shape: tuple, **kind: str) -> Work:
    return _call("math.axpy", 2.0, *(_random(shape, **kind) for _ in range(3)), scratch=0)


def unique(shape: tuple) -> Work:
    x = torch.randint(shape[0], shape, dtype=torch.int32)
    indices = [torch.empty(size, dtype=torch.int64) for size in (shape, shape, shape, ())]
    return _call("unique", x, x.clone(), *indices, scratch=1 << 30)


def nonzero(shape: tuple) -> Work:
    x = torch.rand(shape) < 0.1
    return _call("nonzero", x, x.nonzero().contiguous(), x.sum())


def ragged(shape: tuple, like: str) -> Work:
    """A case of ragged.json, which has the shape."""
    op, case = next((op, c) for op, cases in CASES.items() for c in cases if c["name"] == like)
    problem = PROBLEMS[op](case)
    return lambda: problem.ours(*problem.inputs[0])


def case(path: str, make: Callable[..., Work], *shape: int, **options: object) -> tuple:
    return path, make, shape, options


CUDA = [
    case("lanes", sort, M, 8),
    case("all-pairs", sort, 1, 1000),
    case("few-items", sort, M // 2, 32),
    case("on-chip", sort, 4096, 4096),
    case("value-scale", sort, 4096, 4096),
    case("slices", sort, 1, 8732),
    case("partition", sort, 64, 128256),
    case("narrow-radix", sort, 1, 16 * M, dtype="int8"),
    case("few-digits", sort, 1, 4 * M, dtype="int32"),
    case("short-counts", counted, 8, 76725, count=5000),
    case("prune-tiles", sort, 16, 300000, k=10000),
    case("prefetch", sort, 1, 16 * M),
    case("prefetch", cumsum, 1, 64 * M, axis=1),
    case("tournament", sort, 16384, 256, k=8),
    case("select", sort, 64, 128256, k=50),
    case("one-launch", sort, 4096, 4096, k=50),
    case("select-in-cluster", sort, 2, 201600, k=2000),
    case("pruned", sort, 2048, 8192, k=2048),
    case("recursion", sort, 1, 64 * M, k=1000),
    case("threshold", sort, 1, 16 * M, k=M, dtype="float16"),
    case("segment-partition", ragged, like="few_long"),
    case("kth-select", ragged, like="median_rows"),
    case("search-tree", ragged, like="buckets"),
    case("search-middle", ragged, like="random"),
    case("sample-listed", sample, 4096, 256, top_p=0.9),
    case("sample-peak", sample, 1, 128256, top_p=0.9),
    case("sample-cluster", sample, 1, 128256, data="normal3", top_p=0.9),
    case("sample-defer", sample, 64, 128256, top_p=0.95),
    case("sample-retry", sample, 1, 128256, top_k=5000, top_p=0.9),
    case("sample-compared", sample, 8, 32000, each=8),
    case("nms-one-block", nms, 640, 8400, objects=100, limit=100),
    case("nms-many-warps", nms, 2, 12000, objects=3000, limit=2000),
    case("nms-tree", nms, 1, 100000, objects=50000, limit=100000),
    case("concat-tiny", concat, 1, 7, inputs=500, axis=1),
    case("concat-wide", concat, 2, 8 * M + 1, inputs=2, axis=1, dtype="float16"),
    case("concat-narrow", concat, 4 * M, 1, inputs=4, axis=1),
    case("concat-many", concat, 64, 64, inputs=100, axis=1),
    case("copy-tiles", transpose, 8192, 8192),
    case("copy-gather", concat, 4096, 32, 64, inputs=2, axis=2, dtype="bfloat16", view="stepped"),
    case("copy-batch", concat, 256, 64, inputs=26, axis=1, view="sliced"),
    case("copy-overlap", concat, 16, 64, 56, 56, inputs=3, axis=1, view="channels-last"),
    case("scan-large-tiles", cumsum, 1, 64 * M, axis=1),
    case("scan-small-tiles", cumsum, 1, 128256, axis=1),
    case("scan-columns", cumsum, 64, 21, 4096, axis=1),
    case("unique-windows", unique, 16 * M),
    case("compact-one-launch", nonzero, 1000),
    case("reduce-views", total, 4096, 4096, axis=1, view="transposed"),
    case("reduce-unshared", total, 64, 21, 4096, axis=1),
    case("reduce-split", total, 16 * M, axis=0),
    case("reduce-packs", total, 8192, 8192, axis=1, dtype="float16"),
    case("reduce-joined", total, 4 * M, 3, axis=0, dtype="float16"),
    case("elementwise-packs", axpy, 32 * M, dtype="float16"),
]
CPU = [
    case("runs", sort, 1, M, data="ascending"),
    case("values", sort, 1, M, indices=False),
    case("select", sort, 8, 128256, k=50),
    case("avx-512", sort, 1024, 1000, indices=False),
    case("avx-512", total, 256, 256, axis=0),
    case("nms-tree", nms, 1, 30000, objects=15000, limit=30000),
    case("concat-narrow", concat, M, 1, inputs=4, axis=1),
    case("scan-two-rows", cumsum, 64, 128256, axis=1),
    case("scan-unbuffered", cumsum, 64, 128256, axis=1),
    case("scan-narrow-lines", cumsum, M, 2, axis=0),
    case("scan-unrolled", cumsum, M, 4, axis=1),
    case("scan-narrow-slices", cumsum, M, 3, axis=1),
    case("scan-slices", cumsum, M, 3, axis=1),
    case("scan-short-rows", cumsum, M, 3, axis=1),
    case("scan-columns", cumsum, 2048, 2048, axis=0),
    case("reduce-views", total, 2048, 2048, axis=1, view="transposed"),
    case("reduce-short-rows", total, M // 4, 16, axis=1),
    case("reduce-in-step", total, M, 3, axis=1),
    case("reduce-folded", total, 2048, 2048, axis=1),
    case("reduce-bands", total, 2048, 2048, axis=0),
    case("reduce-prefetch", total, 64, 128256, axis=0),
    case("reduce-direct", total, 2, 65536, axis=0),
]


def measure(
    device: str, path: str, make: Callable[..., Work], shape: tuple, options: dict
) -> timing.Result:
    with torch.device(device if shape else "cpu"):
        work = make(shape, **options)
    with switched_off(path):
        if path not in THRESHOLDS and "switched-off" not in library.traced(work):
            raise AssertionError(f"{shape} with {options} does not take {path}")

    def time(off: str) -> float:
        with switched_off(off):
            return (
                timing.replayed(work, [()]) if device == "cuda" else timing.on_host(work, timings=1)
            )

    turns = [(time(""), time(path)) for _ in range(1 if device == "cuda" else timing.TIMINGS)]
    ours, without = map(statistics.median, zip(*turns, strict=True))
    name = "sum" if make is total else "topk" if "k" in options else make.__name__
    words = [f"{name} of {' x '.join(map(str, shape))}", *(f"{k} {v}" for k, v in options.items())]
    words = words if shape else [f"`{options['like']}` of the rows of any shape"]
    return {"op": path, "case": ", ".join(words), "us": {"ours": ours, "ours without it": without}}


def run() -> Iterator[timing.Result]:
    yield from (measure("cuda", *each) for each in CUDA)
