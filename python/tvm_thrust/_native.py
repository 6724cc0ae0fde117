"""Finds and loads the shared library, which registers its functions as it loads."""

import functools
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import tvm_ffi

PREFIX = "tvm.contrib.thrust."


def library_path() -> str:
    """Find the shared library, which a program without Python can ``dlopen``.

    Returns
    -------
    str
        Its path.

    Examples
    --------
    >>> tvm_thrust.library_path().endswith("libtvm_thrust.so")
    True
    """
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


@functools.cache
def threshold(name: str) -> int:
    """One of the kernels' own, from a ``tuning.h``. Workspaces are sized by these."""
    return int(library.tuning_value(name))


def borrowing(lend: Callable[[int, int], Any], prefers_environment: bool) -> Callable[[str], Any]:
    """Return a `function` whose CUDA scratch is an array library's, as in borrowing.cc."""
    return functools.cache(
        lambda name: library.borrowing(function(name), lend, prefers_environment)
    )


def is_disabled() -> bool:
    return os.environ.get("TVM_THRUST_DISABLE", "") not in ("", "0")


def has_code_for(architectures: str, capability: int, compiles_ptx: bool) -> bool:
    """Whether a build for CMake's `architectures`, such as "75-virtual 90", runs on a GPU."""
    for digits, suffix, kind in re.findall(r"(\d+)([af]?)(-real|-virtual)?", architectures):
        built = int(digits)
        if built > capability or (suffix == "a" and built != capability):
            continue
        # Machine code runs within one major version, and plain PTX on any later GPU.
        is_same_major = built // 10 == capability // 10
        if kind != "-virtual" and is_same_major:
            return True
        if kind != "-real" and compiles_ptx and (is_same_major or not suffix):
            return True
    return False


class Gpu(NamedTuple):
    name: str
    capability: int
    is_usable: bool


@functools.cache
def gpus() -> list[Gpu]:
    """Return the GPUs that a CUDA build sees. This starts the driver, but creates no context."""
    architectures = library.cuda_build().partition(" for ")[2]
    return [
        Gpu(str(name), capability, has_code_for(architectures, capability, compiles_ptx))
        for name, capability, compiles_ptx in library.gpus()
    ]


def cuda_available() -> bool:
    """Ask whether CUDA arrays can be used. This starts the driver.

    Returns
    -------
    bool
        Whether this build has kernels for a GPU that it can see.

    Examples
    --------
    >>> tvm_thrust.cuda_available() in (False, True)
    True
    """
    return any(gpu.is_usable for gpu in gpus())
