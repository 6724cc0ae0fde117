"""Joins TVM when it is imported, whether that is before or after this package."""

import functools
import importlib
import sys
from types import ModuleType

import tvm_ffi

from .. import _native
from . import mlc_cache
from .imports import on_import


def activate_with_tvm() -> None:
    if not _native.is_disabled():
        on_import("tvm", lambda _: activate(), before=_give_up_our_names)


def _give_up_our_names() -> None:
    """A TVM built with Thrust or BLAS aborts the process if its names are taken as it loads."""
    for name in _native.library.names():
        if tvm_ffi.get_global_func(name, allow_missing=True) is not None:
            tvm_ffi.remove_global_func(name)


def activate() -> None:
    """Take our names and install the hooks. This is the ``tvm.backends`` entry point."""
    if not _native.is_disabled():
        _native.library.register_all()
        _install()


@functools.cache
def _install() -> None:
    mlc_cache.install()
    if _why_no_compiler(sys.modules["tvm"]) is None:
        from . import exact_math, fit, importers, passes, thrust_names, type_labels

        for hooks in (type_labels, thrust_names, passes, exact_math, importers):
            with fit.or_step_aside():
                hooks.install()


def _why_no_compiler(tvm: ModuleType) -> str | None:
    if getattr(tvm, "get_global_func", None) is not tvm_ffi.get_global_func:
        return "this TVM has a registry of its own; with Relay, import tvm_thrust.relay"
    return None if hasattr(tvm, "relax") else "this TVM is a runtime, with no compiler"


def why_hooks_are_off() -> str | None:
    """Import TVM, to see whether a target with ``libs=["thrust"]`` would reach the plugin."""
    if _native.is_disabled():
        return "TVM_THRUST_DISABLE is set"
    try:
        tvm = importlib.import_module("tvm")
    except Exception as error:
        return f"TVM cannot be imported ({error})"
    if reason := _why_no_compiler(tvm):
        return reason
    from . import fit, passes

    passes.our_module("lowering")
    return fit.problem
