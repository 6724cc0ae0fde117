"""The array libraries, for tests that run on each."""

import contextlib

import numpy as np
import pytest


class Library:
    """Moves NumPy arrays into one library on one device, and back."""

    def __init__(self, name, device):
        self.name, self.device, self.stream = name, device.name, None
        self.module = pytest.importorskip(name, reason=f"needs {name}")

    def put(self, x):
        module = self.module
        if self.name == "torch":
            return module.tensor(x, device=self.device)
        if self.name == "tvm":
            return module.runtime.tensor(x, module.device(self.device))
        if self.name == "jax":
            return module.device_put(x, module.devices(self.device)[0])
        return module.asarray(x)

    def get(self, y, like):
        assert type(y) is type(like) and y.device == like.device
        if self.name == "tvm":
            y.device.sync(self.stream)  # Its copies to the host ignore the current stream.
        if self.name == "cupy":
            return y.get()
        return (
            y.cpu().numpy()
            if self.name == "torch"
            else y.numpy()
            if self.name == "tvm"
            else np.asarray(y)
        )

    def call(self, function, x, *arguments, **keywords):
        """Call `function` on a copy of `x` in this library, and return NumPy arrays."""
        results = function(like := self.put(x), *arguments, **keywords)
        if isinstance(results, tuple):
            return type(results)(*(self.get(y, like) for y in results))
        return self.get(results, like)

    @contextlib.contextmanager
    def side_stream(self):
        module = self.module
        if self.name == "tvm":
            self.stream = module.cuda().create_raw_stream()
            module.cuda().set_raw_stream(self.stream)
            yield
            module.cuda().set_raw_stream(0)
        elif self.name == "torch":
            with module.cuda.stream(module.cuda.Stream()):
                yield
        else:
            with (
                module.cuda.Stream(non_blocking=True)
                if self.name == "cupy"
                else contextlib.nullcontext()
            ):
                yield
