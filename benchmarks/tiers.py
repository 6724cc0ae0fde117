"""Long rows by the tier that is chosen, by the radix tier, and by CUB."""

from collections.abc import Iterator

from tvm_thrust._native import library

from . import timing
from .cub_peer import time_cub
from .ranking import Ranking, make_data


def run() -> Iterator[timing.Result]:
    for rows, length in ((1, 128256), (64, 128256), (1, 1 << 24), (1, 1 << 26)):
        case = Ranking(make_data("normal", [rows, length], "float32"))
        times = {"ours": case.time_ours()}
        most_buckets = library.override_tuning("bucket_max_count", 0)
        try:
            times["our radix tier"] = case.time_ours()
        finally:
            library.override_tuning("bucket_max_count", most_buckets)
        if cub := time_cub(case):
            times["CUB"] = cub
        yield {"op": "sort", "case": f"{rows} x {length}", "us": times}
