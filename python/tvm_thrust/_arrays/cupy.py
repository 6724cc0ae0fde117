"""CuPy arrays. Only a program that has imported CuPy gets here."""

import cupy
import tvm_ffi

from .._native import borrowing
from .._ops.core.call import Shape
from .._ops.core.dtypes import numpy_dtype
from .._ops.core.operator import Operator
from .adapter import Adapter, Packed
from .numpy import NUMPY
from .views import CUDA, strided_view


def _lend(size: int, device: int) -> list[object] | None:
    # CuPy's pool would hand a captured graph's scratch to others between its replays.
    if cupy.cuda.get_current_stream(device).is_capturing():
        return None
    memory = cupy.cuda.alloc(size)
    return [memory.ptr, memory]


class CuPy(Adapter[cupy.ndarray]):
    name = "CuPy"
    function = staticmethod(borrowing(_lend, prefers_environment=False))

    def from_host(self, x: object, dtype: str | None, like: cupy.ndarray) -> cupy.ndarray:
        with like.device:
            return cupy.asarray(NUMPY.from_host(x, dtype))

    def uniform(self, shape: Shape, like: cupy.ndarray) -> cupy.ndarray:
        with like.device:
            return cupy.random.random(tuple(shape))

    def empty(self, shape: Shape, like: cupy.ndarray, dtype: str | None = None) -> cupy.ndarray:
        return cupy.empty(shape, like.dtype if dtype is None else numpy_dtype(dtype))

    def broadcast_to(self, x: cupy.ndarray, shape: Shape) -> cupy.ndarray:
        return cupy.broadcast_to(x, tuple(shape))

    def apply(self, operator: Operator) -> list[cupy.ndarray]:
        """CuPy allocates on the current device, whichever the arrays are on."""
        first: cupy.ndarray = operator.arrays()[0]
        with first.device:
            return self.compute(operator)

    def call(self, function: Packed, *arguments: object) -> None:
        arrays: dict[int, cupy.ndarray] = {
            i: a for i, a in enumerate(arguments) if isinstance(a, cupy.ndarray)
        }
        views = {i: strided_view(a, a.data.ptr, CUDA, a.device.id) for i, a in arrays.items()}
        device = arrays[min(arrays)].device.id
        stream = cupy.cuda.get_current_stream(device).ptr
        with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda", device), stream):
            function(*(views.get(i, a) for i, a in enumerate(arguments)))


ADAPTER = CuPy()
