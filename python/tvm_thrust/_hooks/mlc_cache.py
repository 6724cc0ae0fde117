"""Makes MLC-LLM's JIT compile a model again when the plugin would change the result.

Its cache is keyed by a digest of the model and MLC's own options. It would go on serving a library
from before the plugin came, or one that calls the plugin after that has gone.
"""

import hashlib
import os
import re
from importlib import metadata
from types import ModuleType, SimpleNamespace

from .imports import on_import

# The key is JSON. A library for any other device is the same with us and without.
_OUR_DEVICES = re.compile(rb'"device": "(auto|cuda|cpu|llvm)')


def _salted_md5(key: bytes) -> "hashlib._Hash":
    version, setting = metadata.version("tvm-thrust"), os.environ.get("TVM_THRUST_MLC") or "0"
    salt = f"tvm-thrust {version} {setting}" if _OUR_DEVICES.search(key) else ""
    return hashlib.md5(key + salt.encode())


def _hook(jit: ModuleType) -> None:
    vars(jit)["hashlib"] = SimpleNamespace(**vars(hashlib) | {"md5": _salted_md5})


def install() -> None:
    on_import("mlc_llm.interface.jit", _hook)
