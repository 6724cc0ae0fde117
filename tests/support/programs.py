"""Builds, compiles and runs small Relax programs. Import it only where TVM is installed."""

import re
import shutil
import tempfile

import numpy as np
import tvm
from devices import CUDA
from tvm import relax
from tvm.support import nvcc


def target_for(device, thrust=True):
    options = {"kind": device.target} | ({"libs": ["thrust"]} if thrust else {})
    if device.name == "cuda":
        arch = tvm.cuda().compute_version.replace(".", "") if tvm.cuda().exist else "90"
        options["arch"] = f"sm_{arch}"
    return tvm.target.Target(options, host="llvm")


def program(body, *arrays, dynamic=False):
    """A module whose main applies `body` to tensors like `arrays`."""
    extents = {}

    def extent(size):
        is_symbolic = dynamic and size != 1
        return extents.setdefault(size, tvm.tirx.Var(f"n{size}", "int64")) if is_symbolic else size

    parameters = [
        relax.Var(f"x{i}", relax.TensorType([extent(n) for n in array.shape], array.dtype.name))
        for i, array in enumerate(arrays)
    ]
    builder = relax.BlockBuilder()
    with builder.function("main", parameters):
        with builder.dataflow():
            result = body(builder.emit, *parameters)
            result = builder.emit_output(relax.Tuple(result) if type(result) is tuple else result)
        builder.emit_func_output(result)
    return builder.get()


def calls_in(executable):
    """The plugin's functions that a compiled program calls, once for each call."""
    return re.findall(r"call\s+tvm\.contrib\.thrust\.(\w+)", executable.as_text())


def to_numpy(result):
    return result.numpy() if hasattr(result, "numpy") else [to_numpy(item) for item in result]


def bits_of(result):
    return list(map(bits_of, result)) if isinstance(result, list) else result.tobytes()


def machine_for(executable, device):
    place = tvm.device(device.name)
    main = relax.VirtualMachine(executable, place)["main"]

    def run(*arrays):
        return to_numpy(main(*[tvm.runtime.tensor(np.asarray(array), place) for array in arrays]))

    return run


def compile_for(device, module, graph=False, thrust=True, **options):
    with tvm.transform.PassContext(config={"relax.backend.use_cuda_graph": graph}):
        return tvm.compile(module, target_for(device, thrust), **options)


def ptx_of(executable):
    """Without a GPU, TVM only writes CUDA source. This compiles it."""
    parts = executable.mod._collect_from_import_tree(lambda part: part.kind == "cuda")
    sources = [part.inspect_source("cuda") for part in parts]
    with target_for(CUDA):
        return "".join(nvcc.compile_cuda(code, "ptx", compiler="nvcc").decode() for code in sources)


def build_for_cuda(module, **options):
    """Everything short of running it."""
    executable = compile_for(CUDA, module, **options)
    if shutil.which("nvcc") and not tvm.cuda().exist:
        ptx_of(executable)
    with tempfile.NamedTemporaryFile() as file:
        executable.mod.write_to_file(file.name, "ro")
        tvm.get_global_func("relax.ExecutableLoadFromFile")(file.name)
    return executable
