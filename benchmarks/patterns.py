"""Tied, ordered and masked data beside random data; and what a call saves when it wants less."""

from collections.abc import Iterator

import torch

from . import timing
from .ranking import Ranking, make_data
from .sampling import Sampling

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


LOGIT_KINDS = ["zipf", "normal3", "flat", "equal", "few", "masked", "descending"]
FILTERS = {
    "top-p": {"top_p": 0.95},
    "top-k and top-p": {"top_k": 40, "top_p": 0.9},
    "mixed": {
        "temperature": [1, 0.7, 0.2, 1.5],
        "top_k": [5000, 0, 1, 40],
        "top_p": [0.9, 0.95, 1, 1],
        "min_p": [0, 0, 0, 0.05],
    },
}


def _sampling(rows: int, length: int) -> Iterator[timing.Result]:
    logits = {kind: make_data(kind, [rows, length], "float32") for kind in LOGIT_KINDS}
    logits["bfloat16"] = logits["zipf"].bfloat16()
    logits["odd length"] = make_data("zipf", [rows, length + 1], "float32")
    for name, options in FILTERS.items():
        times = {kind: Sampling(x, options).time_ours() for kind, x in logits.items()}
        yield {"op": "sample", "case": f"{rows} x {length}, {name}", "us": times}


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
    for shape in ((1, 128256), (64, 128256), (256, 32000)):
        yield from _sampling(*shape)
    yield from _savings()
