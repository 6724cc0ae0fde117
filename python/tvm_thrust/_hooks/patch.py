"""The only changes that we make to TVM itself.

TVM has no hook for adding a pass to its default pipelines, and its own Thrust lowering, which
switches on as soon as our names exist, does not compile for CUDA. So:

- ``DispatchSampling`` and ``DispatchSortScan`` first run our rules on what targets
  ``libs=["thrust"]``. The classes are changed in place, which reaches every pipeline that uses
  them, however they were imported.
- ``LegalizeOps`` first runs our detection rules on the same, or it would take those operators.
  On TVM 0.26 it then keeps some kernels of our modules from being fused.
- ``ApplyDefaultSchedule`` guards the launches of a module that our operators may leave empty.
- TVM's own lowering sees only the functions that it had before, and only for the targets that we
  leave, so those compile as they did before the plugin was installed.

These reach into TVM, whose next release may differ. Then we warn once, and leave it to compile.
"""

import functools
import importlib
import os
import warnings
from typing import Any

import tvm

from .._native import library
from .._tvm import targets

problem: str | None = None
"""Why the hooks do nothing, if that is so."""


def _step_aside(error: Exception) -> None:
    global problem
    if problem is None:
        problem = f"TVM {tvm.__version__} is not as it expects ({error})"
        warnings.warn(
            f"tvm-thrust leaves compiling to TVM, since {problem}. Its packed functions and "
            "array API still work; a newer tvm-thrust may know this TVM.",
            stacklevel=2,
        )


def our_pass() -> Any:
    """The module that lowers, or None on a TVM that it does not fit."""
    if problem is None:
        try:
            return importlib.import_module(".._tvm.lowering", __package__)
        except (AttributeError, ImportError, TypeError) as error:
            _step_aside(error)
    return None


def _lower(ours: str, module: Any) -> Any:
    """A build that does not ask for us runs none of our lowering, nor imports it."""
    try:
        is_wanted = targets.any_asks_for_thrust(module) or "TVM_THRUST_MLC" in os.environ
    except (AttributeError, TypeError) as error:
        _step_aside(error)
        return module
    lowering = our_pass() if is_wanted else None
    return module if lowering is None else getattr(lowering, ours)(module)


def _hide_our_functions() -> None:
    thrust: Any = importlib.import_module("tvm.contrib.thrust")
    get_any, warn_if_missing = thrust.get_global_func, thrust.maybe_warn

    def is_left(target: Any) -> bool:
        return problem is not None or target is None or not targets.is_ours(target)

    def get_global_func(name: str, allow_missing: bool = False) -> Any:
        target = tvm.target.Target.current(allow_none=True)
        is_hidden = name in library.names() and not (
            library.has_displaced(name) and is_left(target)
        )
        return None if is_hidden else get_any(name, allow_missing)

    def maybe_warn(target: Any, name: str) -> None:
        if is_left(target):
            warn_if_missing(target, name)

    thrust.get_global_func, thrust.maybe_warn = get_global_func, maybe_warn


def _precede(tvm_pass: Any, ours: str) -> None:
    """Make each run of `tvm_pass` start with the function of our pass's module named `ours`."""
    implementation: Any = type(tvm_pass()._inst)
    tvm_transform = implementation.transform_module

    def transform_module(self: Any, module: Any, context: Any) -> Any:
        return tvm_transform(self, _lower(ours, module), context)

    implementation.transform_module = transform_module


def _surround_scheduling() -> None:
    schedule = importlib.import_module("tvm.s_tir.dlight").ApplyDefaultSchedule
    implementation: Any = type(schedule()._inst)
    tvm_transform = implementation.transform_module

    def transform_module(self: Any, module: Any, context: Any) -> Any:
        lowering = our_pass() if targets.MAY_BE_EMPTY in (module.attrs or {}) else None
        if lowering is None:
            return tvm_transform(self, module, context)
        return lowering.schedule_safely(module, lambda given: tvm_transform(self, given, context))

    implementation.transform_module = transform_module


def _unfused_where_sized(module: Any) -> Any:
    """TVM 0.26 fails to fuse kernels that take a size, as those after a slice of NMS do."""
    if not tvm.__version__.startswith("0.26.") or targets.MAY_BE_EMPTY not in (module.attrs or {}):
        return module
    for name, function in module.functions_items():
        is_kernel = isinstance(function, tvm.tirx.PrimFunc)
        if is_kernel and any(isinstance(given.ty, tvm.ir.PrimType) for given in function.params):
            module[name] = function.with_attr("op_pattern", 8)  # TVM's kOpaque.
    return module


def _precede_legalization() -> None:
    """That pass is native, so the function that makes it is wrapped instead."""
    transform: Any = importlib.import_module("tvm.relax.transform")
    module_pass = importlib.import_module("tvm.ir.transform").module_pass
    make_pass = transform.LegalizeOps

    @functools.wraps(make_pass)
    def LegalizeOps(*arguments: Any, **options: Any) -> Any:
        legalize = make_pass(*arguments, **options)

        def run(module: Any, _context: Any) -> Any:
            return _unfused_where_sized(legalize(_lower("lower_detection_where_requested", module)))

        return module_pass(run, opt_level=legalize.info.opt_level, name="LegalizeOps")

    transform.LegalizeOps = LegalizeOps


def _pipeline(**options: Any) -> Any:
    from ..relax import pipeline

    return pipeline(**options)


@functools.cache
def apply() -> None:
    try:
        _hide_our_functions()
        backend: Any = importlib.import_module("tvm.relax.backend")
        _precede(backend.DispatchSampling, "lower_sampling_where_requested")
        _precede(backend.DispatchSortScan, "lower_where_requested")
        _precede_legalization()
        _surround_scheduling()
        importlib.import_module("tvm.relax.pipeline").PIPELINE_MAP.setdefault("thrust", _pipeline)
    except Exception as error:  # Whatever it is, it must not stop `import tvm`.
        _step_aside(error)
