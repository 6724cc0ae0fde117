"""Keys as programs really have them, beside random keys of the same type and shape."""

from collections.abc import Iterator

import torch

from . import timing
from .ranking import Ranking


def make_real(kind: str, shape: tuple[int, int]) -> torch.Tensor:
    torch.manual_seed(0)
    normal, uniform, chance = (
        make(shape, device="cuda", dtype=torch.float64)
        for make in (torch.randn, torch.rand, torch.rand)
    )
    column = torch.arange(shape[1], device="cuda")

    def below(limit: int) -> torch.Tensor:
        return torch.randint(limit, shape, device="cuda")

    def zipf() -> torch.Tensor:
        return (1e6**uniform).long()

    makers = {
        "float32": lambda: normal.float(),
        "masked by -1e9": lambda: (100 * normal - 1e9 * (chance < 0.5)).float(),
        "sharp softmax": lambda: torch.softmax(30 * normal.float(), -1),
        "ReLU": lambda: normal.relu().float(),
        "sigmoid": lambda: torch.sigmoid(15 * normal.float()),
        "near 1": lambda: torch.where(chance < 0.01, -normal.abs(), 1 + 1e-5 * normal).float(),
        "smooth": lambda: sum(normal.roll(shift, -1) for shift in range(32)).float(),
        "int32": lambda: below(1 << 31).int(),
        "padded ids": lambda: torch.where(column > shape[1] // 2, 2**31 - 1, below(50_000)).int(),
        "Zipf ids": lambda: zipf().int(),
        "int64": lambda: below(1 << 62),
        "timestamps": lambda: (17 * 10**17 + below(10**11)) * (chance > 0.01),
        "packed pairs": lambda: below(shape[1] // 8) << 32 | below(1000),
        "Zipf pairs": lambda: zipf() << 32 | below(100_000),
        "hashed Zipf ids": lambda: zipf() * 0x1E3779B97F4A7C15,
        "bursts": lambda: (
            (1 + below(1000) + 10**12 * uniform * (chance < 0.01))
            .long()
            .cumsum(-1)[:, torch.randperm(shape[1], device="cuda")]
        ),
        "float64": lambda: normal,
        "Unix seconds": lambda: torch.where(chance < 0.01, torch.nan, 1.7e9 + 3600 * uniform),
        "ten levels": lambda: below(10) + 1e-6 * normal,
    }
    return makers[kind]()


KINDS = {
    "float32": ["masked by -1e9", "sharp softmax", "ReLU", "sigmoid", "near 1", "smooth"],
    "int32": ["padded ids", "Zipf ids"],
    "int64": ["timestamps", "packed pairs", "Zipf pairs", "hashed Zipf ids", "bursts"],
    "float64": ["Unix seconds", "ten levels"],
}
SHAPES = [
    (32768, 128, None), (4096, 1024, None), (512, 8192, None), (1, 4096, None), (1, 100_000, None),
    (1, 1 << 22, None), (16384, 256, 8), (512, 8192, 64), (1, 100_000, 1000), (2, 201_600, 2000),
    (4, 300_000, 10_000), (1, 1 << 23, 80_000),
]  # fmt: skip


def measure(rows: int, length: int, k: int | None) -> timing.Result:
    kinds = [kind for random, real in KINDS.items() for kind in (random, *real)]
    times = {kind: Ranking(make_real(kind, (rows, length)), k).time_ours() for kind in kinds}
    case = f"{rows} x {length}" + (f", k = {k}" if k else "")
    return {"op": "topk" if k else "sort", "case": case, "us": times}


def run() -> Iterator[timing.Result]:
    yield from (measure(*shape) for shape in SHAPES)
