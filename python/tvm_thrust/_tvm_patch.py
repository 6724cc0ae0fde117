"""The only changes that we make to TVM itself.

TVM has no hook for adding a pass to its default pipelines, and its own Thrust lowering, which
switches on as soon as our names exist, does not compile for CUDA. So:

- ``DispatchSampling`` and ``DispatchSortScan`` first run our rules on what targets
  ``libs=["thrust"]``. The classes are changed in place, which reaches every pipeline that uses
  them, however they were imported.
- ``LegalizeOps`` first runs our detection rules on the same, or it would take those operators.
- TVM's own lowering is told that there is no Thrust, so whatever we leave compiles as it did before
  the plugin was installed.
"""

import functools
import importlib
from typing import Any


def _precede(tvm_pass: Any, ours: str) -> None:
    """Make each run of `tvm_pass` start with the function of our pass's module named `ours`."""
    implementation: Any = type(tvm_pass()._inst)
    tvm_transform = implementation.transform_module

    def transform_module(self: Any, module: Any, context: Any) -> Any:
        from .relax import _pass

        return tvm_transform(self, getattr(_pass, ours)(module), context)

    implementation.transform_module = transform_module


def _precede_legalization() -> None:
    """That pass is native, so the function that makes it is wrapped instead."""
    transform: Any = importlib.import_module("tvm.relax.transform")
    passes: Any = importlib.import_module("tvm.ir.transform")
    make_pass = transform.LegalizeOps

    @functools.wraps(make_pass)
    def LegalizeOps(*arguments: Any, **options: Any) -> Any:
        legalize = make_pass(*arguments, **options)

        def run(module: Any, _context: Any) -> Any:
            from .relax import _pass

            return legalize(_pass.lower_detection_where_requested(module))

        return passes.module_pass(run, opt_level=legalize.info.opt_level, name="LegalizeOps")

    transform.LegalizeOps = LegalizeOps


@functools.cache
def apply() -> None:
    backend: Any = importlib.import_module("tvm.relax.backend")
    gpu_scan: Any = importlib.import_module("tvm.topi.gpu.scan")
    backend.dispatch_sort_scan.can_use_thrust = gpu_scan._can_use_scan_thrust = lambda *_: False
    _precede(backend.DispatchSampling, "lower_sampling_where_requested")
    _precede(backend.DispatchSortScan, "lower_where_requested")
    _precede_legalization()

    def pipeline(**options: Any) -> Any:
        from .relax import pipeline

        return pipeline(**options)

    importlib.import_module("tvm.relax.pipeline").PIPELINE_MAP.setdefault("thrust", pipeline)
