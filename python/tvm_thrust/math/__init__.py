"""The tensor math around a sort: reductions, renorm, transpose, element-wise operations and BLAS.

The functions take the same arrays as the rest of the package. All but `fill` return a new one.
"""

import os as _os
import sys as _sys

from .._native import library as _library
from ._blas import gemm, gemv, matmul
from ._tensor import add_rowwise, axpy, fill, mean, prod, renorm, sum, transpose

__all__ = [
    "add_rowwise",
    "axpy",
    "fill",
    "gemm",
    "gemv",
    "matmul",
    "mean",
    "prod",
    "renorm",
    "sum",
    "transpose",
]

# The BLAS wheels may be anywhere on the path.
for _folder in filter(_os.path.isabs, map(str, _sys.path)):
    _library.add_package_folder(_folder)
