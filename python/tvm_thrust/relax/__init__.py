"""The plugin in Relax: operators that Relax lacks, and passes for pipelines of your own.

Relax's own operators need nothing from here, only a target with ``libs=["thrust"]``.
"""

from .._tvm.lowering import DispatchThrust, pipeline
from .._tvm.mlc import ReplaceMLCSampler
from ._operators import (
    argsort,
    detect,
    kthvalue,
    logprobs,
    nms,
    probabilities,
    sample,
    searchsorted,
    sort,
    topk,
)

__all__ = [
    "DispatchThrust",
    "ReplaceMLCSampler",
    "argsort",
    "detect",
    "kthvalue",
    "logprobs",
    "nms",
    "pipeline",
    "probabilities",
    "sample",
    "searchsorted",
    "sort",
    "topk",
]
