"""Which builds the plugin lowers for, and the attributes that the hooks and the lowering share."""

import tvm
from tvm import IRModule
from tvm.target import Target

from .._native import PREFIX, library

MAY_BE_EMPTY = "tvm_thrust.may_be_empty"
"""The attribute of a module in which our operators may leave a tensor with no elements."""

IMPORTED = "tvm_thrust.imported"
"""The attribute of a module from `tvm_thrust.frontend`."""

LOST = "tvm_thrust.lost"
"""The attribute of a function that says what TVM's importer lost of the model."""


def is_ours(target: Target | None) -> bool:
    if target is None or target.kind.name == "llvm":
        return True
    if target.kind.name not in ("cuda", "nvptx"):
        return False
    # A build without CUDA may compile for another machine, but must not break what runs here.
    return bool(library.cuda_build()) or not (
        library.has_displaced(PREFIX + "sort") or tvm.cuda().exist
    )


def asks_for_thrust(target: Target | None) -> bool:
    return target is not None and "thrust" in target.attrs.get("libs", []) and is_ours(target)


def any_asks_for_thrust(module: IRModule) -> bool:
    vdevices = module.global_infos.get("vdevice", [])
    targets = [Target.current(allow_none=True), *(vdevice.target for vdevice in vdevices)]
    return any(map(asks_for_thrust, targets))


def may_be_empty(module: IRModule) -> bool:
    return MAY_BE_EMPTY in (module.attrs or {})
