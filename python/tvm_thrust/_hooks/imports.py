"""Runs our code when another module is imported, so that we need not import it ourselves."""

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import NamedTuple


class _Hook(NamedTuple):
    before: Callable[[], None]
    after: Callable[[ModuleType], None]


_waiting: dict[str, _Hook] = {}


def on_import(
    name: str, after: Callable[[ModuleType], None], before: Callable[[], None] = lambda: None
) -> None:
    """Call `before` and `after` around the import of `name`, or `after` now if that is past."""
    if name in sys.modules:
        after(sys.modules[name])
        return
    _waiting[name] = _Hook(before, after)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Taken out while the other finders search, or the search would come back here.
        if (hook := _waiting.pop(name, None)) is None:
            return None
        try:
            spec = importlib.util.find_spec(name)
        finally:
            _waiting[name] = hook
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec, spec.loader, hook)
        return spec


class _Loader(Loader):
    def __init__(self, spec: ModuleSpec, inner: Loader, hook: _Hook) -> None:
        self._spec, self._inner, self._hook = spec, inner, hook

    def __getattr__(self, name: str) -> object:
        return getattr(self._inner, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._inner
        self._hook.before()
        self._inner.exec_module(module)
        _waiting.pop(self._spec.name, None)
        self._hook.after(module)


_finder = _Finder()
