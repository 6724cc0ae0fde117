"""Operators that Relax lacks. Each emits a call of the plugin into the function being built."""

from math import inf
from typing import Any

from tvm import relax
from tvm.relax.frontend import nn

from .._api.detection import Detections
from .._ops import detect as _detect
from .._ops import sample as declared
from .._ops.core import checks
from .._ops.core.dtypes import FLOATS
from .._tvm.emitter import Emitter, dtype_of


class _Site:
    """One use of an operator, on Relax expressions or on an ``nn`` module's tensors."""

    def __init__(self, function: str, first: Any) -> None:
        builder = relax.BlockBuilder.current()
        if builder is None:
            raise RuntimeError(
                f"{function}: no function is being built, expected a call inside "
                "BlockBuilder.function or an nn.Module"
            )
        self.function, self.emitter = function, Emitter(builder)
        self._wraps = isinstance(first, nn.Tensor)

    def tensor(self, name: str, value: Any, dtypes: tuple[str, ...] = ()) -> Any:
        value = value._expr if isinstance(value, nn.Tensor) else value
        if not isinstance(value, relax.Expr):
            raise TypeError(f"{self.function}: {name} is {value!r}, expected a Relax tensor")
        value = self.emitter.builder.normalize(value)
        if not (dtype := dtype_of(value)) or (dtypes and dtype not in dtypes):
            expected = " or ".join(dtypes) or "known type"
            raise TypeError(
                f"{self.function}: {name} is {value.ty}, expected a {expected} tensor of known rank"
            )
        return self.emitter.operand(value)

    def option(self, name: str, value: Any, read: Any) -> Any:
        """A tensor or a symbolic number as it is, or else what `read` makes of it."""
        if isinstance(value, nn.Tensor):
            return value._expr
        return (
            value
            if isinstance(value, relax.Expr) or _is_symbolic(value)
            else read(self.function, name, value)
        )

    def run(self, call: Any) -> list[Any]:
        results = self.emitter.run(call)
        return [nn.Tensor(_expr=result) for result in results] if self._wraps else results


def _is_symbolic(value: Any) -> bool:
    return type(value).__module__.startswith("tvm.")


def _filters(site: _Site, given: tuple[Any, ...]) -> declared.Filters:
    temperature, top_k, top_p, min_p, from_probs = given
    return declared.Filters(
        site.option("temperature", temperature, checks.number),
        site.option("top_k", top_k, checks.integer),
        site.option("top_p", top_p, checks.number),
        site.option("min_p", min_p, checks.number),
        checks.flag(site.function, "from_probs", from_probs),
    )


def sample(
    logits: Any,
    uniform: Any = None,
    *,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    seed: Any = None,
    offset: Any = 0,
    rows: Any = None,
    from_probs: bool = False,
    index_dtype: Any = "int64",
) -> Any:
    """Emit `tvm_thrust.sample`. Options given as tensors are read each time the program runs."""
    site = _Site("sample", logits)
    if (uniform is None) == (seed is None):
        raise ValueError("sample: expected either uniform or seed")
    call = declared.sample(
        site.tensor("logits", logits, declared.LOGIT_TYPES),
        _filters(site, (temperature, top_k, top_p, min_p, from_probs)),
        None if uniform is None else site.option("uniform", uniform, checks.number),
        None if seed is None else site.option("seed", seed, checks.bits),
        site.option("offset", offset, checks.bits),
        None if rows is None else site.tensor("rows", rows),
        checks.index_dtype("sample", index_dtype),
    )
    return site.run(call)[0]


def probabilities(
    logits: Any,
    *,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    from_probs: bool = False,
) -> Any:
    """Emit `tvm_thrust.probabilities`."""
    site = _Site("probabilities", logits)
    filters = _filters(site, (temperature, top_k, top_p, min_p, from_probs))
    operand = site.tensor("logits", logits, declared.LOGIT_TYPES)
    return site.run(declared.probabilities(operand, filters))[0]


def detect(
    boxes: Any,
    scores: Any,
    iou_threshold: Any,
    score_threshold: Any = -inf,
    max_output: int | None = 100,
    *,
    max_per_class: int | None = None,
    class_agnostic: bool = False,
    box_format: str = "corners",
    index_dtype: Any = "int64",
) -> Detections:
    """Emit `tvm_thrust.detect`. A threshold may be a tensor of one element."""
    site = _Site("detect", boxes)
    thresholds = (
        site.option("iou_threshold", iou_threshold, checks.number),
        site.option("score_threshold", score_threshold, checks.number),
    )
    call = _detect.detect(
        site.tensor("boxes", boxes, FLOATS),
        site.tensor("scores", scores, FLOATS),
        _detect.read_rules(thresholds, max_per_class, class_agnostic, box_format),
        checks.limit("detect", "max_output", max_output),
        checks.index_dtype("detect", index_dtype),
    )
    return Detections(*site.run(call))
