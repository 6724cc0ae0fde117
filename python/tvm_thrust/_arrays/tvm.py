"""TVM tensors."""

import importlib
from types import ModuleType

from tvm_ffi import Tensor

from .._ops.concat import Concat
from .._ops.core.call import Call, Shape
from .._ops.core.dtypes import dtype_name, numpy_dtype
from .adapter import Adapter
from .numpy import NUMPY
from .views import dense_strides, view


def _runtime() -> ModuleType:
    try:
        return importlib.import_module("tvm.runtime")
    except ImportError as error:
        raise TypeError(
            "tvm_thrust got a tvm_ffi.Tensor, and needs TVM to allocate one: install apache-tvm"
        ) from error


class TVM(Adapter[Tensor]):
    """TVM's current stream is the FFI's. Its tensors have no operators, so kernels do all."""

    name = "TVM"

    def from_host(self, x: object, dtype: str | None, like: Tensor) -> Tensor:
        tensor: Tensor = _runtime().tensor(NUMPY.from_host(x, dtype), like.device)
        return tensor

    def empty(self, shape: Shape, like: Tensor, dtype: str | None = None) -> Tensor:
        tensor: Tensor = _runtime().empty(shape, dtype or like.dtype, like.device)
        return tensor

    def contiguous(self, x: Tensor) -> Tensor:
        return x if x.is_contiguous() else self.run(Concat([x]).call(), x)[0]

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        tensor: Tensor = _runtime().Tensor._create_view(self.contiguous(x), shape, x.dtype)
        return tensor

    def broadcast_to(self, x: Tensor, shape: Shape) -> Tensor:
        strides = [(n != 1) * step for n, step in zip(x.shape, dense_strides(x.shape), strict=True)]
        device = x.device.dlpack_device_type(), x.device.index
        repeated = view(x.data_ptr(), numpy_dtype(dtype_name(x.dtype)), device, shape, strides)
        return self.run(Concat([repeated]).call(), x)[0]

    def astype(self, x: Tensor, dtype: str) -> Tensor:
        return self.run(Call("cast", (self.contiguous(x),), [(x.shape, dtype)]), x)[0]

    def saturated(self, x: Tensor) -> Tensor:
        return self.from_host(NUMPY.saturated(x.numpy()), None, x)  # type: ignore[attr-defined]
