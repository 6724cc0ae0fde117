"""Segments, windows, the k-th value and search: the cases of ragged.json, beside their peers."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from tvm_thrust._ops import kthvalue, ranking, searchsorted

from . import timing
from .cub_peer import sort_segments
from .ranking import make_data, packed, workspace_for
from .timing import Case

CASES = json.loads(Path(__file__).with_suffix(".json").read_text())


def make_lengths(case: Case) -> torch.Tensor:
    """With a `total`, the lengths are cut or scaled to hold that many keys."""
    seeded, shape = torch.Generator().manual_seed(0), (case["segments"],)
    if case["lengths"] == "lognormal":
        ends = torch.randn(shape, generator=seeded, dtype=torch.float64).exp().cumsum(0)
        ends = (ends / ends[-1] * case["total"]).round().long()
        return ends.diff(prepend=ends.new_zeros(1))
    if case["lengths"] == "pareto":
        uniform = 1 - torch.rand(shape, generator=seeded, dtype=torch.float64)
        lengths = (case["least"] * uniform ** (-1 / 1.2)).clamp_max(case["most"]).long()
    else:
        lengths = torch.randint(case["least"], case["most"] + 1, shape, generator=seeded)
    if "giant" in case:
        before, after = lengths.chunk(2)
        lengths = torch.cat([before, torch.full((case.get("giants", 1),), case["giant"]), after])
    if "total" in case:
        ends = lengths.cumsum(0)
        ends = ends[: int(torch.searchsorted(ends, case["total"])) + 1].clamp_max(case["total"])
        lengths = ends.diff(prepend=ends.new_zeros(1))
    return lengths


def scaled(case: Case, factor: float) -> Case:
    """The same case with more or fewer segments, rows or values."""
    changes = {
        key: int(case[key] * factor) for key in ("segments", "total", "giant") if key in case
    }
    if "shape" in case:
        rows, *rest = case["shape"]
        changes["shape"] = [int(rows * factor), *rest]
        if rows == 1:
            changes = {"shape": [1, int(rest[0] * factor)], "k": int(case["k"] * factor)}
        if len(case.get("edges", ())) == 2:
            changes["edges"] = [int(rows * factor), case["edges"][1]]
    return case | changes


class Problem:
    """`ours` and each peer take one of `inputs`. Our answer has been checked against PyTorch's."""

    inputs: list
    peers: dict[str, Callable[..., object]]
    scratch: int

    def ours(self, x: torch.Tensor) -> None:
        raise NotImplementedError

    def allocate(self, x: torch.Tensor, scratch: int) -> torch.Tensor:
        self.inputs, self.scratch = timing.rotation([x]), scratch
        return x.new_empty(scratch, dtype=torch.uint8)


class Segments(Problem):
    """Ascending, with values and int32 indices."""

    def __init__(self, case: Case, device: str = "cuda"):
        lengths = make_lengths(case).to(device)
        size, self.function = int(lengths.sum()), packed("sort")
        self.offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)]).int()
        self.owners = torch.repeat_interleave(lengths).int()
        x = make_data("normal", [size], case["dtype"], device)
        if case["data"] == "ids":
            x.random_(case["values"])
        self.values, self.indices = torch.empty_like(x), torch.empty_like(x, dtype=torch.int32)
        scratch = ranking.Sort(x, offsets=self.offsets).call().workspace()
        self.workspace, self.peers = self.allocate(x, scratch), {"PyTorch": self.pytorch}
        self.check(self.ours)

    def ours(self, x: torch.Tensor) -> None:
        self.function(x, self.values, self.indices, True, self.workspace, None, None, self.offsets)

    def pytorch(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values, by_key = torch.sort(x, stable=True)
        by_segment = torch.sort(self.owners[by_key], stable=True).indices
        return values[by_segment], by_key[by_segment]

    def check(self, sort: Callable[[torch.Tensor], None]) -> None:
        self.indices.fill_(-1)
        sort(*self.inputs[0])
        values, indices = self.pytorch(*self.inputs[0])
        assert torch.equal(self.values, values) and torch.equal(self.indices.long(), indices)


class Kth(Problem):
    def __init__(self, case: Case, device: str = "cuda"):
        x = make_data(case["data"], case["shape"], case["dtype"], device)
        self.k, self.function = case["k"], packed("kthvalue")
        self.values, self.indices = x.new_empty(len(x)), x.new_empty(len(x), dtype=torch.int32)
        self.workspace = self.allocate(x, kthvalue.KthValue(x).call().workspace())
        self.peers = {
            "PyTorch": lambda x: torch.kthvalue(x, self.k),
            "PyTorch's sort": lambda x: torch.sort(x, stable=True),
        }
        self.ours(x)
        values, indices = (column[:, self.k - 1] for column in torch.sort(x, stable=True))
        assert torch.equal(self.values, values) and torch.equal(self.indices.long(), indices)

    def ours(self, x: torch.Tensor) -> None:
        self.function(x, self.k, -1, self.values, self.indices, self.workspace)


class Search(Problem):
    """The places are int32."""

    def __init__(self, case: Case, device: str = "cuda"):
        x = make_data(case["data"], case["shape"], case["dtype"], device)
        self.edges = torch.randn(case["edges"], device=device).to(x.dtype).sort().values
        self.places, self.function = torch.empty_like(x, dtype=torch.int32), packed("searchsorted")
        self.workspace = self.allocate(
            x, searchsorted.SearchSorted(x, self.edges).call().workspace()
        )
        self.peers = {"PyTorch": lambda x: torch.searchsorted(self.edges, x, out_int32=True)}
        self.ours(x)
        assert torch.equal(self.places, self.peers["PyTorch"](x))

    def ours(self, x: torch.Tensor) -> None:
        self.function(self.edges, x, False, self.places, self.workspace)


class Windows(Problem):
    """A window starts anywhere in the first half of its row, and has a quarter to a half of it."""

    def __init__(self, case: Case, device: str = "cuda"):
        x = make_data(case["data"], case["shape"], case["dtype"], device)
        (rows, length), self.function = x.shape, packed("topk")
        integers = {"dtype": torch.int32, "device": device}
        self.starts = torch.randint(length // 2, (rows,), **integers)
        self.counts = torch.randint(length // 4, length // 2 + 1, (rows,), **integers)
        self.values = x.new_empty(rows, case["k"])
        self.indices = torch.empty_like(self.values, dtype=torch.int32)
        self.workspace = self.allocate(x, workspace_for(x).nbytes)
        self.peers = {"ours from column 0": lambda x: self.topk(x, None)}
        self.ours(x)
        columns = torch.arange(length, device=device) - self.starts[:, None]
        masked = x.masked_fill((columns < 0) | (columns >= self.counts[:, None]), -torch.inf)
        best = torch.sort(masked, descending=True, stable=True).indices[:, : case["k"]]
        assert torch.equal(self.indices.long(), best)

    def topk(self, x: torch.Tensor, starts: torch.Tensor | None) -> None:
        outputs = self.values, self.indices
        self.function(x, *outputs, False, self.workspace, self.counts, True, starts)

    def ours(self, x: torch.Tensor) -> None:
        self.topk(x, self.starts)


PROBLEMS = {
    "segments": Segments,
    "other lengths": Segments,
    "kthvalue": Kth,
    "searchsorted": Search,
    "windows": Windows,
}


def measure(op: str, case: Case) -> timing.Result:
    problem = PROBLEMS[op](case)
    calls = {"ours": problem.ours, **problem.peers}
    times = {name: timing.replayed(call, problem.inputs) for name, call in calls.items()}
    if isinstance(problem, Segments):
        cub = sort_segments(problem.inputs[0][0], problem.offsets, problem.values, problem.indices)
        if cub is not None:
            problem.check(cub)
            times["CUB"] = timing.eager(cub, problem.inputs[:2])
    result = {"op": op, "case": case["name"], "scratch": problem.scratch}
    result["keys"] = problem.inputs[0][0].numel()
    if op in ("segments", "kthvalue", "searchsorted"):
        larger = PROBLEMS[op](scaled(case, 10))
        times["ours, ten times the size"] = timing.replayed(larger.ours, larger.inputs)
        result["scratch, ten times the size"] = larger.scratch
    return result | {"us": times}


def run() -> Iterator[timing.Result]:
    yield from (measure(op, case) for op, cases in CASES.items() for case in cases)
