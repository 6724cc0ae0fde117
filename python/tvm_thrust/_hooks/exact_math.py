"""Compiles an imported model's CUDA kernels without the fast math that TVM always asks for.

With it, 41 / 41 is under 1, a power of a negative number is NaN, and subnormals are zero. The
compiler's callback sees only source text, so such a model gets one more kernel, as a mark.
"""

import functools
from typing import Any

from tvm import IRModule, te
from tvm.support import nvcc
from tvm.target import Target

_MARK = "tvm_thrust_exact_math"
_OPTIONS = ["--ftz=false", "--prec-div=true", "--prec-sqrt=true"]

# No option brings these back, so their calls go straight to CUDA's own library.
_REPLACED = ["expf", "exp10f", "logf", "log2f", "log10f", "powf", "sinf", "cosf", "tanf", "tanhf"]
_PREAMBLE = "".join(
    f'extern "C" __device__ float __nv_{name}({"float, " * (name == "powf")}float);\n'
    f"#define {name} __nv_{name}\n"
    for name in _REPLACED
)


def marked(module: IRModule) -> IRModule:
    """For a CUDA target, add the kernel that marks the source. Nothing calls it."""
    from tvm.s_tir import dlight

    target = Target.current(allow_none=True)
    if target is None or target.kind.name != "cuda":
        return module
    kernel = te.create_prim_func([te.compute([1], lambda _: 0)]).with_attr("global_symbol", _MARK)
    schedule = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())
    module[_MARK] = schedule(IRModule({_MARK: kernel}))[_MARK]
    return module


def install() -> None:
    theirs = nvcc.compile_cuda

    @functools.wraps(theirs)
    def compile_cuda(code: str, *arguments: Any, **named: Any) -> Any:
        if _MARK in code and len(arguments) < 3:
            given = named.get("options") or []
            named["options"] = [*([given] if isinstance(given, str) else given), *_OPTIONS]
            code = code.replace('extern "C" __global__', _PREAMBLE + 'extern "C" __global__', 1)
        return theirs(code, *arguments, **named)

    nvcc.compile_cuda = compile_cuda
