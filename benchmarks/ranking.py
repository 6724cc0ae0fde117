"""A sort or top-k case on the GPU: its data, our call, and PyTorch's."""

from collections.abc import Callable

import torch
import tvm_ffi
import tvm_thrust  # noqa: F401 (registers the packed functions)
from tvm_thrust._ops.core.call import Call

from . import timing


def packed(name: str) -> tvm_ffi.Function:
    return tvm_ffi.get_global_func(f"tvm.contrib.thrust.{name}")


def workspace_for(x: torch.Tensor) -> torch.Tensor:
    """The size that Relax gives."""
    return torch.empty(8 * x.nbytes + 12 * x.numel() + (8 << 20), dtype=torch.uint8, device="cuda")


def prepared(call: Call) -> tuple[Callable[..., None], list[torch.Tensor]]:
    """Allocate for a declared call. The function takes new tensors for its leading inputs."""
    like, function = call.inputs[0], packed(call.function)
    outputs = [
        like.new_zeros(shape, dtype=dtype and getattr(torch, dtype))
        for shape, dtype in call.outputs
    ]
    workspace = like.new_empty(call.workspace(), dtype=torch.uint8)
    rest = *outputs, *call.options, workspace, *call.extras
    return lambda *given: function(*given, *call.inputs[len(given) :], *rest), outputs


def make_data(
    kind: str, shape: list[int], dtype: str, device: str = "cuda", values: int = 1
) -> torch.Tensor:
    torch.manual_seed(0)
    x = torch.randn(shape, device=device, dtype=torch.float64 if dtype == "float64" else None)

    def zipf() -> torch.Tensor:
        slope = 1.1 + 1.9 * torch.rand_like(x[..., :1])
        return 15 - slope * (1 + torch.rand_like(x).argsort()).log() + 0.1 * x

    makers = {
        "normal": lambda: x,
        "normal3": lambda: 3 * x,
        "zipf": zipf,
        "flat": lambda: x / 1000,
        "uniform": lambda: torch.rand_like(x),
        "softmax": lambda: torch.softmax(3 * x, -1),
        "equal": lambda: torch.ones_like(x),
        "few": lambda: x.round().clamp(-2, 2),
        "ids": lambda: torch.randint(values, shape, device=device),
        "levels": lambda: x.flatten()[:100][torch.randint(100, shape, device=device)],
        "ascending": lambda: x.sort().values,
        "descending": lambda: x.sort(descending=True).values,
        "masked": lambda: x.masked_fill(torch.rand_like(x) < 0.9, -torch.inf),
    }
    return makers[kind]().to(getattr(torch, dtype))


class Ranking:
    """Descending, with values and int32 indices. PyTorch writes int64 indices."""

    def __init__(self, x: torch.Tensor, k: int | None = None, counts: torch.Tensor | None = None):
        self.k, self.counts = k, counts
        self.inputs = timing.rotation([x])
        self.values = x.new_empty((x.shape[0], k or x.shape[1]))
        self.indices = torch.empty_like(self.values, dtype=torch.int32)
        self.workspace = workspace_for(x)
        self.columns = torch.arange(x.shape[1], device="cuda")
        self.function = packed("topk" if k else "sort" if counts is None else "sort_nms")

    def ours(self, x: torch.Tensor) -> None:
        if self.k:
            self.function(x, self.values, self.indices, False, self.workspace, self.counts)
        elif self.counts is None:
            self.function(x, self.values, self.indices, False, self.workspace)
        else:
            self.function(x, self.counts, self.values, self.indices, False, self.workspace)

    def stable_sort(self, x: torch.Tensor) -> torch.Tensor:
        if self.counts is not None:
            x = x.masked_fill(self.columns >= self.counts[:, None], -torch.inf)
        return torch.sort(x, descending=True, stable=True).indices

    def pytorch(self, x: torch.Tensor) -> torch.Tensor:
        return torch.topk(x, self.k).indices if self.k else self.stable_sort(x)

    def check(self, is_tail_written: bool = True) -> None:
        """Check what is in the outputs against PyTorch's stable sort."""
        (x,) = self.inputs[0]
        expected = self.stable_sort(x)[:, : self.k]
        found, wanted = (
            t.view(torch.uint8).view(*t.shape, -1) for t in (self.values, x.gather(1, expected))
        )
        is_wrong = (self.indices != expected) | (found != wanted).any(-1)
        if not is_tail_written and self.counts is not None:
            is_wrong &= self.columns < self.counts[:, None]
        if is_wrong.any():
            raise AssertionError(f"wrong answer for {tuple(x.shape)} {x.dtype}, k = {self.k}")

    def check_ours(self) -> None:
        self.indices.fill_(-1)
        self.ours(*self.inputs[0])
        self.check()

    def check_both(self) -> None:
        """PyTorch's top-k breaks ties as it likes, so only its values count."""
        self.check_ours()
        (x,) = self.inputs[0]
        assert torch.equal(x.gather(1, self.pytorch(x)), self.values)

    def time_ours(self) -> float:
        self.check_ours()
        return timing.replayed(self.ours, self.inputs)

    def time_both(self) -> dict[str, float]:
        self.check_both()
        calls = {"ours": self.ours, "PyTorch": self.pytorch}
        return {name: timing.replayed(call, self.inputs) for name, call in calls.items()}
