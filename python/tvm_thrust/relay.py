"""Lowers Relay operators to the plugin, in a Relay-era TVM (0.19 and before).

Importing this module registers the packed functions with that TVM. For a target with
``-libs=thrust``, ``sort``, ``argsort``, ``topk`` and the sort inside ``non_max_suppression`` then
call the plugin.
"""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any, cast

try:
    import tvm
    from tvm import relay, topi
except ImportError as error:
    raise ImportError(
        "tvm_thrust.relay needs a TVM that has Relay (0.19 or older); with a newer one, use the "
        "Relax pass tvm_thrust.relax.DispatchThrust or a target with libs=['thrust']."
    ) from error

from . import _native, te
from ._ops import ranking
from ._ops.core.dtypes import INDEX_TYPES
from ._tvm.extern import extern
from ._tvm.targets import is_ours

__all__ = ["offload_concatenate"]

_PRIORITY = 20  # TVM's own Thrust implementations have 15.
_concatenate_requests = 0


@contextlib.contextmanager
def offload_concatenate() -> Iterator[None]:
    """Lower ``concatenate`` too, in builds made inside this block. It is then never fused."""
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


def _replace_attribute(operator: Any, name: str, value: Any) -> None:
    operator.reset_attr(name)
    operator.set_attr(name, value)


def _sort(attrs: Any, inputs: Any, _type: Any) -> list[Any]:
    axis, descending = int(attrs.axis), not attrs.is_ascend
    return extern(ranking.Sort(inputs[0], axis, descending).call("values"))


def _argsort(attrs: Any, inputs: Any, _type: Any) -> list[Any]:
    descending, dtype = not attrs.is_ascend, str(attrs.dtype)
    return [te.argsort(inputs[0], int(attrs.axis), descending, index_dtype=dtype)]


def _topk(attrs: Any, inputs: Any, _type: Any) -> list[Any]:
    x, axis, wanted = inputs[0], int(attrs.axis), cast(ranking.Wanted, str(attrs.ret_type))
    k = int(attrs.k) if int(attrs.k) > 0 else x.shape[axis]
    record = ranking.TopK(x, k, axis, not attrs.is_ascend, index_dtype=str(attrs.dtype))
    return extern(record.call(wanted))


def _concatenate(attrs: Any, inputs: Any, _type: Any) -> list[Any]:
    return [te.concat(list(inputs), int(attrs.axis))]


def _nms(attrs: Any, inputs: Any, out_type: Any) -> Any:
    """TVM's own computation, with our sort in place of the one that it looks up by name."""
    on_gpu = "gpu" in tvm.target.Target.current().keys
    module = importlib.import_module("tvm.topi.cuda.nms" if on_gpu else "tvm.topi.vision.nms")
    name = "_dispatch_sort" if on_gpu else "argsort"

    def sort(scores: Any, **_options: Any) -> Any:
        return te.sort_nms(scores, inputs[1], descending=True, index_dtype="int32").indices

    original = getattr(module, name)
    setattr(module, name, sort)
    try:
        compute = relay.op.strategy.generic.wrap_compute_nms(module.non_max_suppression)
        return compute(attrs, inputs, out_type)
    finally:
        setattr(module, name, original)


def _schedule(_attrs: Any, outputs: Any, target: Any) -> Any:
    # NMS's schedule leaves extern calls alone and handles what is around them, which suits all.
    with target:
        return (topi.cuda if "gpu" in target.keys else topi.generic).schedule_nms(outputs)


def _can_take(name: str, attrs: Any, inputs: Any, target: Any) -> bool:
    return (
        "thrust" in target.libs
        and is_ours(target)
        and (str(inputs[0].dtype) != "bfloat16" or target.kind.name == "cuda")
        and (name not in ("argsort", "topk") or str(attrs.dtype) in INDEX_TYPES)
        and (name != "concatenate" or _concatenate_requests > 0)
    )


def _extend_strategy(name: str, compute: Callable[[Any, Any, Any], Any]) -> None:
    operator = relay.op.get(name)
    original = operator.get_attr("FTVMStrategy")

    def strategy(attrs: Any, inputs: Any, out_type: Any, target: Any) -> Any:
        choices = original(attrs, inputs, out_type, target)
        if _can_take(name, attrs, inputs, target):
            choices.add_implementation(compute, _schedule, f"{name}.tvm_thrust", _PRIORITY)
        return choices

    generic = tvm.target.get_native_generic_func(f"tvm_thrust.{name}")
    generic.set_default(strategy, allow_override=True)
    _replace_attribute(operator, "FTVMStrategy", generic)


if not _native.is_disabled():
    _native.library.bridge_to_relay(tvm._ffi.base._LIB._handle)
    # Otherwise every CUDA build without the flag would now log that Thrust goes unused.
    vars(importlib.import_module("tvm.contrib.thrust"))["maybe_warn"] = lambda *_: None
    _extend_strategy("sort", _sort)
    _extend_strategy("argsort", _argsort)
    _extend_strategy("topk", _topk)
    _extend_strategy("concatenate", _concatenate)
    _extend_strategy("vision.non_max_suppression", _nms)
