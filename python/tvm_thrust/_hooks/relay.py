"""Joins a Relay-era TVM, which has a registry of its own and no entry point for plugins."""

import functools
import importlib

import tvm

from .. import _native


def _refuse_bfloat16() -> None:
    """That TVM relabels it as `type_labels` describes, in a pipeline that Python cannot change."""
    call_packed, names = tvm.tir.call_packed, set(_native.library.names())

    @functools.wraps(call_packed)
    def checked(name: object, *arguments: object, **options: object) -> object:
        dtypes = [str(x.dtype) for x in arguments if isinstance(x, tvm.tir.Buffer)]
        if isinstance(name, str) and name in names and "bfloat16" in dtypes:
            raise TypeError(f"{name}: this TVM would pass bfloat16 as float32; cast it to float32")
        return call_packed(name, *arguments, **options)

    tvm.tir.call_packed = checked


def install() -> None:
    base = getattr(getattr(tvm, "_ffi", None), "base", None)
    if base is None:
        raise ImportError(
            "tvm_thrust.relay needs a TVM that has Relay (0.19 or older); with a newer one, use "
            "the Relax pass tvm_thrust.relax.DispatchThrust or a target with libs=['thrust']."
        )
    if _native.is_disabled():
        return
    _native.library.bridge_to_relay(base._LIB._handle)
    if not base._RUNTIME_ONLY:
        from . import relay_strategies

        _refuse_bfloat16()
        relay_strategies.install()
        # Otherwise every CUDA build without the flag would now log that Thrust goes unused.
        vars(importlib.import_module("tvm.contrib.thrust"))["maybe_warn"] = lambda *_: None
