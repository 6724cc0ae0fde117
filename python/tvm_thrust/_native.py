"""Finds and loads the shared library, which registers its functions as it loads."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tvm_ffi

PREFIX = "tvm.contrib.thrust."


def library_path() -> str:
    """Return the path of the shared library, which a program without Python can ``dlopen``."""
    # An editable install keeps the library and the sources in different folders.
    for folder in sys.modules["tvm_thrust"].__path__:
        path = Path(folder) / "lib" / "libtvm_thrust.so"
        if path.exists():
            return str(path)
    raise ImportError("tvm_thrust has no compiled library; install it with `pip install .`")


library: Any = tvm_ffi.load_module(library_path())


@functools.cache
def function(name: str) -> Any:
    """Return one of our packed functions, whether or not it is registered."""
    return library.lookup(PREFIX + name)


def borrowing(lend: Callable[[int, int], Any], prefers_environment: bool) -> Callable[[str], Any]:
    """Return a `function` whose CUDA scratch is an array library's, as in borrowing.cc."""
    return functools.cache(
        lambda name: library.borrowing(function(name), lend, prefers_environment)
    )


def is_disabled() -> bool:
    return os.environ.get("TVM_THRUST_DISABLE", "") not in ("", "0")


def cuda_available() -> bool:
    """Return whether this build has CUDA kernels and can see a GPU."""
    return bool(library.cuda_device_count())
