"""Tied, ordered and masked data beside random data; and what a call saves when it wants less."""

from collections.abc import Iterator

import torch

from . import timing
from .ranking import Ranking, make_data

KINDS = ["normal", "equal", "few", "levels", "ascending", "descending", "masked", "softmax"]
SORTS = [
    (65536, 256),
    (16384, 1024),
    (4096, 4096),
    (1024, 16384),
    (1, 128256),
    (64, 128256),
    (1, 1 << 24),
]
TOPKS = [
    (16384, 256, 8),
    (4096, 4096, 64),
    (64, 128256, 50),
    (64, 131072, 2048),
    (1, 1 << 26, 1000),
]


def _savings() -> Iterator[timing.Result]:
    for rows, length in ((65536, 256), (64, 128256)):
        case = Ranking(make_data("normal", [rows, length], "float32"))
        times = {"both": case.time_ours()}
        values, case.values = case.values, None
        times["indices only"] = timing.replayed(case.ours, case.inputs)
        case.values, case.indices = values, None
        times["values only"] = timing.replayed(case.ours, case.inputs)
        yield {"op": "outputs", "case": f"{rows} x {length}", "us": times}

    x = make_data("normal", [1024, 100_000], "float32")
    counts = torch.full((1024,), 10_000, dtype=torch.int32, device="cuda")
    times = {"all": Ranking(x, 100).time_ours(), "a tenth": Ranking(x, 100, counts).time_ours()}
    yield {"op": "counts", "case": "1024 x 100000, k = 100", "us": times}


def run() -> Iterator[timing.Result]:
    for rows, length, k in [(*shape, None) for shape in SORTS] + TOPKS:
        times = {
            kind: Ranking(make_data(kind, [rows, length], "float32"), k).time_ours()
            for kind in KINDS
        }
        case = f"{rows} x {length}" + (f", k = {k}" if k else "")
        yield {"op": "topk" if k else "sort", "case": case, "us": times}
    yield from _savings()
