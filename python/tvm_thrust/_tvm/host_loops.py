"""Refuses a kernel that TVM left as a plain loop. The host would run it, over a GPU's memory."""

from tvm import IRModule, tirx
from tvm.target import Target


def refuse_host_loops(module: IRModule) -> None:
    """Call this once the kernels are scheduled."""
    devices = [
        Target.current(allow_none=True),
        *(x.target for x in module.global_infos.get("vdevice", [])),
    ]
    if any(target is None or target.kind.name != "cuda" for target in devices):
        return
    for name, function in module.functions_items():
        is_settled = any(
            key in function.attrs for key in ("tirx.is_scheduled", "tirx.is_host_func", "target")
        )
        if isinstance(function, tirx.PrimFunc) and not is_settled:
            text = function.script()
            if " for " in text and "threadIdx" not in text and "blockIdx" not in text:
                raise ValueError(
                    f"TVM has no GPU kernel for {name.name_hint}, and would run it on the host. "
                    "Models from tvm_thrust.frontend have one for RoiAlign and index_put"
                )
