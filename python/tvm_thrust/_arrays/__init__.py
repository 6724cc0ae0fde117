"""What differs between array libraries: allocation, export to the FFI, and streams.

No library is imported here. One that the program has not imported cannot have made its arrays.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm_ffi

from .._native import library

Array = Any
"""A NumPy, TVM, PyTorch, CuPy or JAX array."""

_CPU, _CUDA = 1, 2  # DLPack's device types.
_view = library.view


def dtype_name(dtype: Any) -> str:
    """Name a type given as a string, or as any library's own."""
    if isinstance(dtype, str) and dtype in ("bfloat16", "bool"):
        return str(dtype)
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return np.dtype(str(dtype) if isinstance(dtype, str) else dtype).name


@functools.cache
def _numpy_dtype(dtype: str) -> np.dtype[Any]:
    if dtype == "bfloat16":
        __import__("ml_dtypes")  # Teaches NumPy the name.
    result: np.dtype[Any] = np.dtype(dtype)
    return result


def _dense_strides(shape: Sequence[int]) -> list[int]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


class Framework:
    """The defaults suit libraries that follow NumPy's interface."""

    name: str
    is_mutable = True

    def adopt(self, x: Any) -> Array:
        """Return `x` in a form that `call` can export."""
        return x

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        raise NotImplementedError

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        """Allocate on the device of `like`, and by default with its type."""
        raise NotImplementedError

    def contiguous(self, x: Array) -> Array:
        return x if x.flags.c_contiguous else x.copy(order="C")

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        return x.reshape(shape)

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Call a packed function on the library's current stream."""
        function(*arguments)


class NumPy(Framework):
    name = "NumPy"

    def adopt(self, x: Any) -> Array:
        if type(x) is not np.ndarray:
            if isinstance(x, np.ma.MaskedArray):
                raise TypeError("tvm_thrust got a masked array, expected one without a mask")
            x = np.asarray(x)
        dtype = x.dtype
        if dtype.hasobject:
            raise TypeError(f"tvm_thrust got an array of dtype {dtype}, expected numbers")
        if not (dtype.isnative and x.flags.aligned):
            return x.astype(dtype.newbyteorder("="), order="C")
        # Only these kinds can be aligned with strides that are not whole elements.
        if dtype.kind not in "biuf" and any(step % max(x.itemsize, 1) for step in x.strides):
            return x.copy()
        return x

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        return x

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        return np.empty(shape, like.dtype if dtype is None else _numpy_dtype(dtype))

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        try:
            function(*arguments)
        except BufferError:
            # DLPack will not export read-only arrays, or types that it does not know.
            self._call_on_views(function, arguments)

    @staticmethod
    def _call_on_views(function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        views = [
            _strided_view(a, a.__array_interface__["data"][0], _CPU, 0)
            if type(a) is np.ndarray
            else a
            for a in arguments
        ]
        try:
            function(*views)
        except TypeError as error:
            message = str(error)
            for array in (a for a in arguments if type(a) is np.ndarray):
                message = message.replace(f" {_ffi_dtype(array.dtype)},", f" {array.dtype},")
            raise TypeError(message) from None


def _ffi_dtype(dtype: np.dtype[Any]) -> str:
    is_standard = dtype.char in "?bBhHiIlLqQefdFD" and dtype.isbuiltin != 2
    if is_standard or dtype.name == "bfloat16" or dtype.name.startswith("float8_"):
        return dtype.name
    # Concat needs only the size, and everything else refuses a vector type.
    return f"uint4x{2 * dtype.itemsize}"


def _strided_view(x: Array, address: int, device_type: int, device_id: int) -> Any:
    strides = [step // x.itemsize for step in x.strides]
    return _view(address, _ffi_dtype(x.dtype), device_type, device_id, x.shape, strides)


class PyTorch(Framework):
    """Its tensors bring their stream to the FFI by themselves."""

    name = "PyTorch"

    def __init__(self, torch: Any) -> None:
        self._torch = torch

    def adopt(self, x: Any) -> Array:
        if x.is_meta or x.layout is not self._torch.strided:
            raise TypeError(
                f"tvm_thrust got a {x.layout} tensor on {x.device}, expected dense data"
            )
        if x.requires_grad:
            x = x.detach()
        return x.resolve_conj().resolve_neg() if x.is_neg() or x.is_conj() else x

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        return self._torch.tensor(x, device=like.device)

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        if dtype is None:
            return like.new_empty(shape)
        if (known := getattr(self._torch, dtype, None)) is None:
            raise TypeError(f"tvm_thrust got the dtype {dtype}, expected one that PyTorch has")
        return like.new_empty(shape, dtype=known)

    def contiguous(self, x: Array) -> Array:
        return x.contiguous()


class CuPy(Framework):
    name = "CuPy"

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        with like.device:
            return self._cupy.asarray(x)

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        with like.device:
            return self._cupy.empty(shape, like.dtype if dtype is None else _numpy_dtype(dtype))

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        device = next(a for a in arguments if isinstance(a, self._cupy.ndarray)).device.id
        exported = [
            _strided_view(a, a.data.ptr, _CUDA, a.device.id)
            if isinstance(a, self._cupy.ndarray)
            else a
            for a in arguments
        ]
        stream = self._cupy.cuda.get_current_stream(device).ptr
        with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda", device), stream):
            function(*exported)


class JAX(Framework):
    """JAX does not reveal its streams, so a call waits for its inputs and for itself."""

    name = "JAX"
    is_mutable = False

    def __init__(self, jax: Any) -> None:
        self._jax = jax
        self._x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64

    def adopt(self, x: Any) -> Array:
        if isinstance(x, self._jax.core.Tracer):
            raise TypeError("tvm_thrust got a JAX tracer, expected an array outside jit or vmap")
        if len(x.devices()) != 1:
            raise ValueError("tvm_thrust got a sharded JAX array, expected one on one device")
        order = getattr(getattr(getattr(x, "format", None), "layout", None), "major_to_minor", None)
        if order is not None and list(order) != sorted(order):
            return self.reshape(self.reshape(x, (-1,)), x.shape)
        return x

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        with self._x64(True):
            return self._jax.device_put(x, *like.devices())

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        (device,) = like.devices()
        with self._x64(True):
            return self._jax.numpy.zeros(shape, dtype or like.dtype, device=device)

    def contiguous(self, x: Array) -> Array:
        return x

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        with self._x64(True):
            return x.reshape(shape)

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        exported = [self._export(a) if isinstance(a, self._jax.Array) else a for a in arguments]
        function(*exported)
        device_type, device_id = next(
            a for a in arguments if isinstance(a, self._jax.Array)
        ).__dlpack_device__()
        if device_type == _CUDA:
            library.synchronize(device_id)

    @staticmethod
    def _export(x: Array) -> Any:
        device_type, device_id = x.__dlpack_device__()
        address = x.block_until_ready().unsafe_buffer_pointer()
        strides = _dense_strides(x.shape)
        return _view(address, _ffi_dtype(x.dtype), int(device_type), device_id, x.shape, strides)


class TVM(Framework):
    """TVM's current stream is the FFI's."""

    name = "TVM"

    def from_host(self, x: np.ndarray[Any, Any], like: Array) -> Array:
        return self._runtime().tensor(x, like.device)

    def empty(self, shape: Sequence[int], like: Array, dtype: str | None = None) -> Array:
        return self._runtime().empty(shape, dtype or like.dtype, like.device)

    def contiguous(self, x: Array) -> Array:
        if x.is_contiguous():
            return x
        packed = self.empty(x.shape, x)
        library.lookup("tvm.contrib.thrust.concat_axis")(x, 0, packed)
        return packed

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        return self._runtime().Tensor._create_view(x, shape, x.dtype)

    @staticmethod
    def _runtime() -> Any:
        try:
            return __import__("tvm").runtime
        except ImportError as error:
            raise TypeError(
                "tvm_thrust got a tvm_ffi.Tensor, and needs TVM to allocate one: install apache-tvm"
            ) from error


_BY_TYPE: dict[type, Framework] = {}


def framework_of(x: Any) -> Framework:
    """Lists and scalars count as NumPy's."""
    try:
        return _BY_TYPE[type(x)]
    except KeyError:
        return _BY_TYPE.setdefault(type(x), _identify(x))


def _identify(x: Any) -> Framework:
    for name, base, adapter in (
        ("torch", "Tensor", PyTorch),
        ("cupy", "ndarray", CuPy),
        ("jax", "Array", JAX),
    ):
        module = sys.modules.get(name)
        if module is not None and isinstance(x, getattr(module, base)):
            return adapter(module)
    if isinstance(x, tvm_ffi.Tensor):
        return TVM()
    if isinstance(x, np.ndarray | np.generic | list | tuple | range | int | float):
        return NumPy()
    raise TypeError(
        f"tvm_thrust got a {type(x).__name__}, expected a NumPy, TVM, PyTorch, CuPy or JAX array"
    )


def adopt_all(function: str, *arrays: Any) -> tuple[Framework, list[Array]]:
    """Adopt arrays that must come from one library."""
    framework = framework_of(arrays[0])
    for array in arrays:
        if (other := framework_of(array)).name != framework.name:
            raise TypeError(
                f"{function}: got {framework.name} and {other.name} arrays, expected one kind"
            )
    return framework, [framework.adopt(array) for array in arrays]


def adopt_integers(
    function: str, framework: Framework, x: Any, like: Array, saturate: bool = False
) -> Array:
    """Adopt counts or ids, which may also be given on the host. Ids wrap, to stay distinct."""
    if isinstance(framework_of(x), NumPy):
        host = NumPy().adopt(x)
        if saturate and host.dtype == np.uint64:
            host = np.asarray(np.minimum(host, np.uint64(2**63 - 1)))
        if host.dtype.kind in "iu" or host.size == 0:
            host = host.astype(np.int64)
        x = framework.from_host(host, like)
    return framework.contiguous(adopt_all(function, like, x)[1][1])
