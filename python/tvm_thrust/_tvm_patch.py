"""The only changes that we make to TVM itself.

TVM has no hook for adding a pass to its default pipelines, and its own Thrust lowering, which
switches on as soon as our names exist, does not compile for CUDA. So:

- ``DispatchSortScan`` first runs our pass on what targets ``libs=["thrust"]``. The class is changed
  in place, which reaches every pipeline that uses it, however it was imported.
- TVM's own lowering is told that there is no Thrust, so whatever we leave compiles as it did before
  the plugin was installed.
"""

import functools
import importlib
from typing import Any


@functools.cache
def apply() -> None:
    dispatch: Any = importlib.import_module("tvm.relax.backend.dispatch_sort_scan")
    gpu_scan: Any = importlib.import_module("tvm.topi.gpu.scan")
    dispatch.can_use_thrust = gpu_scan._can_use_scan_thrust = lambda *_: False

    implementation: Any = type(dispatch.DispatchSortScan()._inst)
    tvm_transform = implementation.transform_module

    def transform_module(self: Any, module: Any, context: Any) -> Any:
        from .relax._pass import lower_where_requested

        return tvm_transform(self, lower_where_requested(module), context)

    implementation.transform_module = transform_module

    def pipeline(**options: Any) -> Any:
        from .relax import pipeline

        return pipeline(**options)

    importlib.import_module("tvm.relax.pipeline").PIPELINE_MAP.setdefault("thrust", pipeline)
