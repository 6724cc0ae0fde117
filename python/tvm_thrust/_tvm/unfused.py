"""TVM 0.26 fails to fuse kernels that take a size, as those after a slice of NMS do."""

import tvm
from tvm import IRModule, tirx

_OPAQUE = 8  # The pattern of an operator that TVM never fuses.


def unfused_where_sized(module: IRModule) -> IRModule:
    if not tvm.__version__.startswith("0.26."):
        return module
    for name, function in module.functions_items():
        is_kernel = isinstance(function, tirx.PrimFunc)
        if is_kernel and any(isinstance(given.ty, tvm.ir.PrimType) for given in function.params):
            module[name] = function.with_attr("op_pattern", _OPAQUE)
    return module
