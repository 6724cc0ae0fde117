"""Long rows by the tier that is chosen, by the radix tier, and by CUB; and a forced overflow."""

import contextlib
from collections.abc import Iterator

from tvm_thrust._native import library

from . import timing
from .cub_peer import time_cub
from .ranking import Ranking, make_data


@contextlib.contextmanager
def _tuned(**thresholds: int) -> Iterator[None]:
    before = {name: library.override_tuning(name, value) for name, value in thresholds.items()}
    try:
        yield
    finally:
        for name, value in before.items():
            library.override_tuning(name, value)


def run() -> Iterator[timing.Result]:
    for rows, length in ((1, 128256), (64, 128256), (1, 1 << 24), (1, 1 << 26)):
        case = Ranking(make_data("normal", [rows, length], "float32"))
        times = {"ours": case.time_ours()}
        with _tuned(bucket_max_count=0):
            times["our radix tier"] = case.time_ours()
        if cub := time_cub(case):
            times["CUB"] = cub
        if length < 1 << 26:
            # With two or three samples for each bucket, several in a hundred overflow.
            with _tuned(bucket_overflow_exponent=1, splitter_seed=1):
                times["ours, forced to overflow"] = case.time_ours()
        yield {"op": "sort", "case": f"{rows} x {length}", "us": times}
