"""TVM often fails to fuse kernels that take a size, as those after a slice of NMS do."""

from tvm import IRModule, ir, tirx

_OPAQUE = 8  # The pattern of an operator that TVM never fuses.


def unfused_where_sized(module: IRModule) -> IRModule:
    for name, function in module.functions_items():
        is_kernel = isinstance(function, tirx.PrimFunc)
        if is_kernel and any(isinstance(given.ty, ir.PrimType) for given in function.params):
            module[name] = function.with_attr("op_pattern", _OPAQUE)
    return module
