"""Decides when TVM's own Thrust lowering sees our functions.

``can_use_thrust`` asks only whether a name is registered. It should say yes for a target that we
serve, so that TOPI's scans call us. For the others it should answer as it did before we came.
"""

import contextlib
import contextvars
import functools
import importlib
from collections.abc import Callable, Iterator

from tvm import te, topi
from tvm.target import Target

from .._native import library
from .._ops.scan import can_sum_into
from .._tvm import targets
from . import fit

_is_hidden = contextvars.ContextVar("is_hidden", default=False)
_asked_about = contextvars.ContextVar[Target | None]("asked_about", default=None)


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """Inside this block, TVM does not see our functions for a target that we serve either."""
    token = _is_hidden.set(True)
    try:
        yield
    finally:
        _is_hidden.reset(token)


def _is_served(target: Target | None) -> bool:
    return fit.problem is None and target is not None and targets.is_ours(target)


def install() -> None:
    thrust = vars(importlib.import_module("tvm.contrib.thrust"))
    get_any, warn_if_missing = thrust["get_global_func"], thrust["maybe_warn"]

    # `can_use_thrust` is imported by name all over TVM, so we change the two functions it calls.
    # It calls them in this order, and tells only the first about the target.
    def maybe_warn(target: Target, name: str) -> None:
        _asked_about.set(target)
        if not _is_served(target):
            warn_if_missing(target, name)

    def get_global_func(name: str, allow_missing: bool = False) -> object:
        if name in library.names():
            is_served = _is_served(_asked_about.get())
            if _is_hidden.get() if is_served else not library.has_displaced(name):
                return None
        return get_any(name, allow_missing)

    thrust.update(maybe_warn=maybe_warn, get_global_func=get_global_func)
    scan = vars(importlib.import_module("tvm.topi.gpu.scan"))
    scan["scan_thrust"] = _casting_first(scan["scan_thrust"])


def _casting_first(scan: Callable[..., te.Tensor]) -> Callable[..., te.Tensor]:
    """Our scan only widens. TVM's own kernel, which it replaces, also sums into a narrower type."""

    @functools.wraps(scan)
    def scan_thrust(data: te.Tensor, output_dtype: str, *rest: object, **more: object) -> te.Tensor:
        is_served = _is_served(Target.current(allow_none=True))
        if is_served and not can_sum_into(str(data.dtype), str(output_dtype)):
            data = topi.cast(data, output_dtype)
        return scan(data, output_dtype, *rest, **more)

    return scan_thrust
