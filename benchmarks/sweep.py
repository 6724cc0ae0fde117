"""Looks for cliffs: every row length and every k, beside PyTorch."""

from collections.abc import Iterator

from . import timing
from .ranking import Ranking, make_data

LARGE_BATCH = 1 << 24
"""Elements; a small batch is one row."""


def _sorts() -> Iterator[timing.Result]:
    lengths = sorted({1 << p for p in range(1, 25)} | {(1 << p) + 1 for p in range(1, 24)})
    for dtype in ("float16", "float32", "float64"):
        for length in lengths:
            for batch, rows in (("small", 1), ("large", max(2, LARGE_BATCH // length))):
                times = Ranking(make_data("normal", [rows, length], dtype)).time_both()
                point = {"dtype": dtype, "batch": batch, "length": length}
                yield {"op": "sort", "case": f"{rows} x {length} {dtype}", **point, "us": times}


def _topks() -> Iterator[timing.Result]:
    for length in (8, 40, 100, 513, 1000, 4097, 8193, 1 << 14, 131_073, 1 << 20, 1 << 23, 1 << 26):
        for rows in sorted({1, max(1, LARGE_BATCH // length)}):
            for dtype in ("float32", "float16"):
                x = make_data("normal", [rows, length], dtype)
                sort = Ranking(x).time_ours()
                ks = {8**p for p in range(9)} | {length // share for share in (20, 10, 4, 3, 2, 1)}
                for k in sorted(k for k in ks if 0 < k <= length):
                    times = Ranking(x, k).time_both() | {"our sort": sort}
                    point = {"dtype": dtype, "rows": rows, "length": length, "k": k}
                    case = f"{rows} x {length} {dtype}, k = {k}"
                    yield {"op": "topk", "case": case, **point, "us": times}


def run() -> Iterator[timing.Result]:
    yield from _sorts()
    yield from _topks()
