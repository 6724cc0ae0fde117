"""Fast, exact sort, top-k, sampling and detection for Apache TVM, on CUDA and CPU.

Importing this package registers the ``tvm.contrib.thrust.*`` packed functions. The functions here
call the same kernels on NumPy, TVM, PyTorch, CuPy and JAX arrays. The submodules ``frontend``,
``relax``, ``te`` and ``relay`` are for TVM's compiled programs, ``torch`` stands in for PyTorch's
functions, and ``math`` has the tensor math around a sort.
"""

import importlib as _importlib
from types import ModuleType as _ModuleType

from ._api.compaction import nonzero, unique
from ._api.concat_and_scan import concat, cumsum
from ._api.detection import detect, nms
from ._api.export import export_library
from ._api.ranking import argsort, sort, topk
from ._api.sampling import logprobs, probabilities, sample
from ._api.selection import kthvalue, searchsorted
from ._api.types import Detections, Logprobs, NMSResult, NonzeroResult, SortResult, UniqueResult
from ._hooks import loading as _loading
from ._native import cuda_available, library_path

__version__ = "0.2.0"
__all__ = [
    "Detections",
    "Logprobs",
    "NMSResult",
    "NonzeroResult",
    "SortResult",
    "UniqueResult",
    "argsort",
    "concat",
    "cuda_available",
    "cumsum",
    "detect",
    "export_library",
    "kthvalue",
    "library_path",
    "logprobs",
    "nms",
    "nonzero",
    "probabilities",
    "sample",
    "searchsorted",
    "sort",
    "topk",
    "unique",
]

_loading.activate_with_tvm()


def __getattr__(name: str) -> _ModuleType:
    if name in ("frontend", "math", "relax", "te", "torch"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
