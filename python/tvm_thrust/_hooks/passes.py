"""Puts our lowering into TVM's Relax pipelines, which have no place to add a pass.

Passes that are written in Python are changed in their class. That reaches every pipeline that uses
them, however it imported them. A build that does not ask for us neither runs nor imports our code.
"""

import functools
import importlib
import os
from collections.abc import Callable
from types import ModuleType

import tvm
from tvm import IRModule, relax
from tvm.ir.transform import Pass, PassContext

from .._tvm import targets
from . import exact_math, fit, thrust_names

Transform = Callable[[IRModule], IRModule]


def our_module(name: str) -> ModuleType | None:
    """A module of `_tvm`, or None on a TVM that we do not fit."""
    if fit.problem is None:
        with fit.or_step_aside():
            return importlib.import_module(f".._tvm.{name}", __package__)
    return None


def _lowering_for(module: IRModule) -> ModuleType | None:
    with fit.or_step_aside():
        if targets.any_asks_for_thrust(module) or "TVM_THRUST_MLC" in os.environ:
            return our_module("lowering")
    return None


def _dispatch_sampling(module: IRModule, theirs: Transform) -> IRModule:
    ours = _lowering_for(module)
    return theirs(ours.lower_sampling_where_requested(module) if ours else module)


def _lowered(module: IRModule) -> IRModule:
    ours = _lowering_for(module)
    return ours.lower_where_requested(module) if ours else module


def _dispatch_sort_scan(module: IRModule, theirs: Transform) -> IRModule:
    # What we leave must go to TVM's own kernels: this pass's Thrust calls do not compile for CUDA.
    module = _lowered(module)
    with thrust_names.hidden():
        return theirs(module)


def _legalize(module: IRModule, theirs: Transform) -> IRModule:
    # A pipeline may start here, and this pass would take some of our operators.
    module = theirs(_lowered(module))
    ours = our_module("run_time_sizes") if targets.may_be_empty(module) else None
    return ours.unfused_where_sized(module) if ours else module


def _allocate(module: IRModule, theirs: Transform) -> IRModule:
    is_ours = targets.may_be_empty(module) or targets.any_asks_for_thrust(module)
    if is_ours and (checks := our_module("host_loops")):
        checks.refuse_host_loops(module)
    ours = our_module("allocation") if targets.may_be_empty(module) else None
    module = ours.with_safe_memory(theirs(module)) if ours else theirs(module)
    return exact_math.marked(module) if targets.IMPORTED in (module.attrs or {}) else module


def _schedule(module: IRModule, theirs: Transform) -> IRModule:
    ours = our_module("empty_grids") if targets.may_be_empty(module) else None
    return ours.schedule_safely(module, theirs) if ours else theirs(module)


def _surround(
    make_pass: Callable[[], Pass], run: Callable[[IRModule, Transform], IRModule]
) -> None:
    implementation = type(make_pass()._inst)
    theirs = implementation.transform_module

    def transform_module(self: object, module: IRModule, context: PassContext) -> IRModule:
        return run(module, lambda given: theirs(self, given, context))

    implementation.transform_module = transform_module


def surround_native(
    owner: ModuleType, name: str, run: Callable[[IRModule, Transform], IRModule]
) -> None:
    """A native pass cannot be changed, so the function that makes it is replaced."""
    make_pass = getattr(owner, name)

    @functools.wraps(make_pass)
    def make_surrounded(*arguments: object, **options: object) -> Pass:
        theirs = make_pass(*arguments, **options)
        return tvm.transform.module_pass(
            lambda module, _: run(module, theirs), theirs.info.opt_level, theirs.info.name
        )

    setattr(owner, name, make_surrounded)


def _pipeline(**options: bool | None) -> Pass:
    return importlib.import_module(".._tvm.lowering", __package__).pipeline(**options)


def install() -> None:
    _surround(relax.backend.DispatchSampling, _dispatch_sampling)
    _surround(relax.backend.DispatchSortScan, _dispatch_sort_scan)
    surround_native(relax.transform, "LegalizeOps", _legalize)
    surround_native(relax.transform, "CallTIRRewrite", _allocate)
    _surround(importlib.import_module("tvm.s_tir.dlight").ApplyDefaultSchedule, _schedule)
    importlib.import_module("tvm.relax.pipeline").PIPELINE_MAP.setdefault("thrust", _pipeline)
