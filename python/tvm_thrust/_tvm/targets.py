"""Which of TVM's targets the plugin lowers for. The others are left to TVM."""

from typing import Any

import tvm

from .._native import PREFIX, library

MAY_BE_EMPTY = "tvm_thrust.may_be_empty"
"""The attribute of a module in which our operators may leave a tensor with no elements."""


def is_ours(target: Any) -> bool:
    if target is None or target.kind.name == "llvm":
        return True
    if target.kind.name not in ("cuda", "nvptx"):
        return False
    # A build without CUDA may compile for another machine, but must not break what runs here.
    return bool(library.cuda_build()) or not (
        library.has_displaced(PREFIX + "sort") or tvm.cuda().exist
    )


def asks_for_thrust(target: Any) -> bool:
    return target is not None and "thrust" in target.attrs.get("libs", []) and is_ours(target)


def any_asks_for_thrust(module: Any) -> bool:
    vdevices = module.global_infos.get("vdevice", [])
    targets = [tvm.target.Target.current(allow_none=True), *(v.target for v in vdevices)]
    return any(map(asks_for_thrust, targets))
