import contextlib

import pytest
from devices import CPU
from libraries import Library


@pytest.fixture(params=["native", "torch", "tvm", "jax"])
def library(request, device):
    native = "numpy" if device is CPU else "cupy"
    library = Library(native if request.param == "native" else request.param, device)
    with library.module.enable_x64(True) if library.name == "jax" else contextlib.nullcontext():
        yield library
