"""Gives five of Relay's operators one more implementation, which calls the plugin."""

import contextlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import tvm
from tvm import relay, topi
from tvm.ir import Attrs, Op, Type
from tvm.target import Target
from tvm.te import Tensor

from .. import te
from .._ops import ranking
from .._ops.core.call import Call
from .._ops.core.dtypes import INDEX_TYPES
from .._tvm.extern import extern
from .._tvm.targets import is_ours

Inputs = Sequence[Tensor]
Compute = Callable[[Attrs, Inputs, Type], Sequence[Tensor]]

_PRIORITY = 20  # TVM's own Thrust implementations have 15.
_concatenate_requests = 0


@contextlib.contextmanager
def taking_concatenate() -> Iterator[None]:
    global _concatenate_requests
    operator = relay.op.get("concatenate")
    pattern = operator.get_attr("TOpPattern")
    _replace_attribute(operator, "TOpPattern", int(relay.op.OpPattern.OPAQUE))
    _concatenate_requests += 1
    try:
        yield
    finally:
        _concatenate_requests -= 1
        _replace_attribute(operator, "TOpPattern", pattern)


def _replace_attribute(operator: Op, name: str, value: object) -> None:
    operator.reset_attr(name)
    operator.set_attr(name, value)


def _sort(attrs: Attrs, inputs: Inputs, _type: Type) -> list[Tensor]:
    axis, descending = int(attrs.axis), not attrs.is_ascend
    return extern(ranking.Sort(inputs[0], axis, descending).call("values"))


def _argsort(attrs: Attrs, inputs: Inputs, _type: Type) -> list[Tensor]:
    descending, dtype = not attrs.is_ascend, str(attrs.dtype)
    return [te.argsort(inputs[0], int(attrs.axis), descending, index_dtype=dtype)]


def _topk(attrs: Attrs, inputs: Inputs, _type: Type) -> list[Tensor]:
    x, axis, wanted = inputs[0], int(attrs.axis), cast(ranking.Wanted, str(attrs.ret_type))
    k, largest, dtype = int(attrs.k), not attrs.is_ascend, str(attrs.dtype)
    if k < 1:  # Relay takes that for the whole row.
        return extern(ranking.Sort(x, axis, largest, index_dtype=dtype).call(wanted))
    return extern(ranking.TopK(x, k, axis, largest, index_dtype=dtype).call(wanted))


def _concatenate(attrs: Attrs, inputs: Inputs, _type: Type) -> list[Tensor]:
    return [te.concat(list(inputs), int(attrs.axis))]


def _nms(attrs: Attrs, inputs: Inputs, out_type: Type) -> list[Tensor]:
    """TVM's own computation, with our sort in place of the one that it looks up by name."""
    on_gpu = "gpu" in tvm.target.Target.current().keys
    module = importlib.import_module("tvm.topi.cuda.nms" if on_gpu else "tvm.topi.vision.nms")
    name = "_dispatch_sort" if on_gpu else "argsort"

    def sort(scores: Tensor, **_options: object) -> Tensor:
        outputs, is_ascend = [(scores.shape, None), (scores.shape, "int32")], False
        return extern(Call("sort_nms", (scores, inputs[1]), outputs, (is_ascend,)))[1]

    original = getattr(module, name)
    setattr(module, name, sort)
    try:
        compute = relay.op.strategy.generic.wrap_compute_nms(module.non_max_suppression)
        return list(compute(attrs, inputs, out_type))
    finally:
        setattr(module, name, original)


def _schedule(_attrs: Attrs, outputs: Inputs, target: Target) -> tvm.te.Schedule:
    # NMS's schedule leaves extern calls alone and handles what is around them, which suits all.
    with target:
        return (topi.cuda if "gpu" in target.keys else topi.generic).schedule_nms(outputs)


def _can_take(name: str, attrs: Attrs, inputs: Inputs, target: Target) -> bool:
    return (
        "thrust" in target.libs
        and is_ours(target)
        and (name not in ("argsort", "topk") or str(attrs.dtype) in INDEX_TYPES)
        and (name != "concatenate" or _concatenate_requests > 0)
        and (name != "concatenate" or str(inputs[0].dtype) != "bfloat16")
    )


def _extend_strategy(name: str, compute: Compute) -> None:
    operator = relay.op.get(name)
    original = operator.get_attr("FTVMStrategy")

    def strategy(attrs: Attrs, inputs: Inputs, out_type: Type, target: Target) -> object:
        choices = original(attrs, inputs, out_type, target)
        if _can_take(name, attrs, inputs, target):
            choices.add_implementation(compute, _schedule, f"{name}.tvm_thrust", _PRIORITY)
        return choices

    generic = tvm.target.get_native_generic_func(f"tvm_thrust.{name}")
    generic.set_default(strategy, allow_override=True)
    _replace_attribute(operator, "FTVMStrategy", generic)


def install() -> None:
    _extend_strategy("sort", _sort)
    _extend_strategy("argsort", _argsort)
    _extend_strategy("topk", _topk)
    _extend_strategy("concatenate", _concatenate)
    _extend_strategy("vision.non_max_suppression", _nms)
