"""Segments, the k-th value and search on the CPU, beside NumPy. Each case is a quarter size."""

from collections.abc import Callable, Iterator

import numpy as np

from . import timing
from .ragged import CASES, PROBLEMS, Kth, Problem, Search, Segments, scaled


def in_numpy(problem: Problem) -> Callable[[], object]:
    x = problem.inputs[0][0].numpy()
    if isinstance(problem, Segments):
        return lambda: np.lexsort((x, problem.owners.numpy()))
    if isinstance(problem, Kth):
        return lambda: np.partition(x, problem.k - 1)
    assert isinstance(problem, Search)
    edges = problem.edges.numpy()
    if edges.ndim == 1:
        return lambda: np.searchsorted(edges, x)
    return lambda: [np.searchsorted(*row) for row in zip(edges, x, strict=True)]


def measure(op: str, case: timing.Case) -> timing.Result:
    problem = PROBLEMS[op](scaled(case, 0.25), "cpu")
    calls = {"ours": lambda: problem.ours(*problem.inputs[0]), "NumPy": in_numpy(problem)}
    return {"op": op, "case": case["name"], "us": timing.in_turns(calls, 5)}


def run() -> Iterator[timing.Result]:
    for op in ("segments", "kthvalue", "searchsorted"):
        yield from (measure(op, case) for case in CASES[op])
