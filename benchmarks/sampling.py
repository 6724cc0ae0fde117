"""A sampling case: its logits, our call, and PyTorch's sort-based way."""

import torch
import tvm_thrust

from . import timing
from .ranking import make_data, packed

DEFAULTS = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}


def by_sorting(x: torch.Tensor, options: dict, from_probs: bool = False) -> torch.Tensor:
    """`probabilities` from PyTorch's operators. A filter that `options` lacks costs nothing."""
    column = {name: value[:, None] for name, value in options.items()}
    if "is_greedy" in column:
        is_best = torch.arange(x.shape[1], device=x.device) == x.argmax(-1, True)
        x = x.masked_fill(column["is_greedy"] & ~is_best, -torch.inf)
        column["temperature"] = column["temperature"].masked_fill(column["is_greedy"], 1)
    probs = x if from_probs else torch.softmax(x / column.get("temperature", 1), -1)
    if "top_k" in column or "top_p" in column:
        ordered, order = probs.sort(descending=True, stable=True)
        if "top_k" in column:
            is_past = torch.arange(x.shape[1], device=x.device) >= column["top_k"]
            ordered = ordered.masked_fill(is_past & (column["top_k"] > 0), 0)
        if "top_p" in column:
            through = ordered.cumsum(-1)
            ordered = ordered.masked_fill(through - ordered >= column["top_p"] * through[:, -1:], 0)
        probs = torch.empty_like(probs).scatter_(1, order, ordered)
    if "min_p" in column:
        probs = probs.masked_fill(probs < column["min_p"] * probs.amax(-1, True), 0)
    return probs / probs.sum(-1, True) if options.keys() - {"temperature"} else probs


def draw(probs: torch.Tensor, uniform: torch.Tensor) -> torch.Tensor:
    through = probs.cumsum(-1)
    return torch.searchsorted(through, uniform[:, None] * through[:, -1:], right=True)[:, 0]


class Sampling:
    """Each option is a tensor with one value for each row. `from_probs` times `probabilities`."""

    def __init__(self, x: torch.Tensor, options: dict, from_probs: bool = False):
        rows, self.from_probs = len(x), from_probs
        self.options = {
            name: torch.tensor(value, device=x.device).repeat(rows)[:rows]
            for name, value in options.items()
        }
        self.given = dict(self.options)
        if "temperature" in options and (is_greedy := self.options["temperature"] == 0).any():
            self.options["is_greedy"] = is_greedy
        self.filters = [self.options.get(name, value) for name, value in DEFAULTS.items()]
        self.is_all_greedy = options.get("temperature") == 0
        self.inputs = timing.rotation([x])
        self.uniform = torch.rand(rows, device=x.device)
        self.out = x.float().clone() if from_probs else torch.empty_like(self.uniform).int()
        self.workspace = x.new_empty(x.numel() + 4096, dtype=torch.uint8)
        self.function = packed("probabilities" if from_probs else "sample")

    def ours(self, x: torch.Tensor) -> None:
        draws = () if self.from_probs else (self.uniform, None, 0, None)
        self.function(x, *self.filters, self.from_probs, -1, *draws, self.out, self.workspace)

    def pytorch(self, x: torch.Tensor) -> torch.Tensor:
        if self.is_all_greedy:
            return x.argmax(-1)
        probs = by_sorting(x, self.options, self.from_probs)
        return probs if self.from_probs else draw(probs, self.uniform)

    def check(self) -> None:
        """Against float64. A cut that falls within rounding may move by a token."""
        (x,) = self.inputs[0]
        self.ours(x)
        probs = tvm_thrust.probabilities(x, **self.given, from_probs=self.from_probs).double()
        expected = by_sorting(x.double(), self.options, self.from_probs)
        assert (probs - expected).abs().sum(-1).max() < 1e-3
        if self.from_probs:
            assert (self.out == probs).all()
        else:
            token = self.out.long()[:, None]
            through, own = probs.cumsum(-1).gather(1, token)[:, 0], probs.gather(1, token)[:, 0]
            assert ((through - own - 1e-5 <= self.uniform) & (self.uniform < through + 1e-5)).all()

    def check_both(self) -> None:
        self.check()
        (x,) = self.inputs[0]
        own, exact = (by_sorting(y, self.options, self.from_probs) for y in (x.float(), x.double()))
        assert (own - exact).abs().sum(-1).max() < 1e-2

    def time_ours(self) -> float:
        self.check()
        return timing.replayed(self.ours, self.inputs)


def make_sampling(case: dict, from_probs: bool, device: str = "cuda") -> Sampling:
    x = make_data(case["data"], case["shape"], case["dtype"], device)
    options = {name: case[name] for name in DEFAULTS if name in case}
    return Sampling(x.softmax(-1) if from_probs else x, options, from_probs)
