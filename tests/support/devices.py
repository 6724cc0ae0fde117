"""Tensors on either device, with nothing but tvm-ffi and the CUDA driver."""

import contextlib
import ctypes
import functools
from types import SimpleNamespace

import ml_dtypes  # noqa: F401 (teaches NumPy the name bfloat16)
import numpy as np
import tvm_ffi
from tvm_thrust._native import library

POISON = 0xA5
GUARD = 256


def packed(name):
    return tvm_ffi.get_global_func(f"tvm.contrib.thrust.{name}")


def traced(work):
    """The tiers that the calls in `work` chose, and "allocation" for each past their workspace."""
    return list(library.traced(lambda: (work(), None)[1]))


@contextlib.contextmanager
def tuned(**thresholds):
    """Override thresholds, to reach a tier with a small input."""
    before = {name: library.override_tuning(name, value) for name, value in thresholds.items()}
    try:
        yield
    finally:
        for name, value in before.items():
            library.override_tuning(name, value)


class Buffer:
    """A tensor between two poisoned guard bands, which `numpy` checks."""

    def __init__(self, device, shape, dtype, host=None, skew=0):
        self.device, self.shape, self.dtype = device, tuple(shape), np.dtype(dtype)
        self.nbytes = int(np.prod(shape, dtype=np.int64)) * self.dtype.itemsize
        self._start = GUARD + skew * self.dtype.itemsize
        self._size = self._start + self.nbytes + GUARD
        self._base = device.allocate(self._size)
        self.address = self._base + self._start
        device.fill(self._base, POISON, self._size)
        if host is not None:
            self.write(host)

    def __del__(self):
        if hasattr(self, "_base"):
            self.device.free(self._base)

    def write(self, host):
        host = np.ascontiguousarray(host)
        self.device.copy(self.address, host.ctypes.data, self.nbytes)

    def view(self, shape=None, strides=None, offset=0, dtype=None):
        shape = self.shape if shape is None else shape
        if strides is None:
            strides = [int(np.prod(shape[i + 1 :], dtype=np.int64)) for i in range(len(shape))]
        address = self.address + offset * self.dtype.itemsize
        name = dtype or self.dtype.name
        tensor = library.view(address, name, self.device.dlpack_type, 0, shape, strides)
        return View(tensor, self)

    @functools.cached_property
    def _tensor(self):
        return self.view().tensor

    def __tvm_ffi_object__(self):
        return self._tensor

    def numpy(self):
        raw = np.empty(self._size, np.uint8)
        self.device.synchronize()
        self.device.copy(raw.ctypes.data, self._base, self._size)
        assert (raw[: self._start] == POISON).all(), "wrote before the tensor"
        assert (raw[-GUARD:] == POISON).all(), "wrote past the tensor"
        return raw[self._start : -GUARD].view(self.dtype).reshape(self.shape)

    def is_untouched(self):
        return (self.numpy().reshape(-1).view(np.uint8) == POISON).all()


class View:
    def __init__(self, tensor, owner):
        self.tensor, self._owner = tensor, owner

    def __tvm_ffi_object__(self):
        return self.tensor


class Device:
    def put(self, host, skew=0):
        host = np.asarray(host)
        return Buffer(self, host.shape, host.dtype, host, skew)

    def poisoned(self, shape, dtype, skew=0):
        return Buffer(self, shape, dtype, skew=skew)

    def __repr__(self):
        return self.name


class Host(Device):
    name, dlpack_type, target = "cpu", 1, "llvm"

    def __init__(self):
        self._arrays = {}

    def allocate(self, size):
        array = np.empty(size, np.uint8)
        self._arrays[array.ctypes.data] = array
        return array.ctypes.data

    def free(self, address):
        del self._arrays[address]

    fill = staticmethod(ctypes.memset)
    copy = staticmethod(ctypes.memmove)

    side_stream = staticmethod(contextlib.nullcontext)

    def synchronize(self):
        pass


class Gpu(Device):
    name, dlpack_type, target = "cuda", 2, "cuda"

    @functools.cached_property
    def _driver(self):
        driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        assert driver.cuInit(0) == 0
        assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        return driver, context

    def call(self, name, *arguments):
        """Call the driver, passing integers as 64 bits."""
        driver, context = self._driver
        driver.cuCtxSetCurrent(context)
        wide = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
        status = getattr(driver, name)(*wide)
        assert status == 0, f"{name} returned {status}"

    def create(self, name, *arguments):
        """Call a driver function whose first argument receives a handle."""
        handle = ctypes.c_uint64()
        self.call(name, ctypes.byref(handle), *arguments)
        return handle.value

    def attribute(self, number):
        return self.create("cuDeviceGetAttribute", number, 0)

    def allocate(self, size):
        return self.create("cuMemAlloc_v2", size)

    def free(self, address):
        # The collector may run this during a graph capture, which would forbid it.
        mode = ctypes.c_int(2)
        self.call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
        self.call("cuMemFree_v2", address)
        self.call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))

    def fill(self, address, byte, size):
        self.call("cuMemsetD8_v2", address, byte, size)
        self.call("cuStreamSynchronize", 0)

    def copy(self, to, source, size):
        self.call("cuMemcpy", to, source, size)
        self.call("cuStreamSynchronize", 0)

    def synchronize(self):
        self.call("cuCtxSynchronize")

    @contextlib.contextmanager
    def side_stream(self):
        """Make a stream that does not synchronise with the default one current."""
        stream = self.create("cuStreamCreate", 1)
        with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda", 0), stream):
            yield stream

    @contextlib.contextmanager
    def green_stream(self, multiprocessors):
        """Make a stream current whose context has only some of the multiprocessors."""
        whole, part = (ctypes.create_string_buffer(1024) for _ in range(2))
        self.call("cuDeviceGetDevResource", 0, whole, 1)
        one = ctypes.byref(ctypes.c_uint(1))
        self.call("cuDevSmResourceSplitByCount", part, one, whole, 0, 0, multiprocessors)
        context = self.create(
            "cuGreenCtxCreate", self.create("cuDevResourceGenerateDesc", part, 1), 0, 1
        )
        stream = self.create("cuGreenCtxStreamCreate", context, 1, 0)
        with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda", 0), stream):
            yield stream
        self.call("cuStreamSynchronize", stream)

    def capture(self, work):
        """Capture `work` in the strictest mode."""
        graph, count = ctypes.c_uint64(), ctypes.c_size_t(1024)
        with self.side_stream() as stream:
            self.call("cuStreamBeginCapture_v2", stream, 0)
            try:
                work()
            finally:
                self.call("cuStreamEndCapture", stream, ctypes.byref(graph))
        nodes, kind, kinds = (ctypes.c_uint64 * count.value)(), ctypes.c_int(), set()
        self.call("cuGraphGetNodes", graph, nodes, ctypes.byref(count))
        for node in nodes[: count.value]:
            self.call("cuGraphNodeGetType", node, ctypes.byref(kind))
            kinds.add(kind.value)
        executable = self.create("cuGraphInstantiateWithFlags", graph, 0)
        return SimpleNamespace(
            nodes=count.value,
            only_kernels=kinds == {0},
            replay=lambda: self.call("cuGraphLaunch", executable, stream),
            work=work,  # Keeps its tensors alive.
        )


CPU, CUDA = Host(), Gpu()
