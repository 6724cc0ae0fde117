"""Joins TVM when it is imported, whether that is before or after this package."""

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import tvm_ffi

from .. import _native


def activate() -> None:
    """Take our names and hook the compiler. This is the ``tvm.backends`` entry point."""
    if _native.is_disabled():
        return
    _native.library.register_all()
    if _why_no_compiler(sys.modules.get("tvm")) is None:
        from . import patch

        patch.apply()


def _why_no_compiler(tvm: Any) -> str | None:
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
    from . import patch

    patch.our_pass()
    return patch.problem


def activate_with_tvm() -> None:
    if "tvm" in sys.modules:
        activate()
    elif not _native.is_disabled():
        sys.meta_path.insert(0, _TVMImportWatcher())


class _TVMImportWatcher:
    """Steps aside while TVM loads.

    A TVM built with Thrust or BLAS registers some of our names from static initialisers, and
    aborts the process if they are taken.
    """

    def __init__(self) -> None:
        self._searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "tvm" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is not None and spec.loader is not None:
            loader: Any = _Loader(spec.loader, self)
            spec.loader = loader
        return spec


class _Loader:
    def __init__(self, inner: Any, watcher: _TVMImportWatcher) -> None:
        self._inner = inner
        self._watcher = watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._inner
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self._watcher]
        for name in _native.library.names():
            if tvm_ffi.get_global_func(name, allow_missing=True) is not None:
                tvm_ffi.remove_global_func(name)
        try:
            self._inner.exec_module(module)
        finally:
            activate()
