import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL, byref, c_void_p

import numpy as np
import pytest
from devices import packed
from processes import run_command, run_python

needs_tvm = pytest.mark.needs("tvm")

COMPILES = """
    from tvm import relax
    x, builder = relax.Var("x", relax.TensorType([9], "float32")), relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(relax.op.sort(x))
    built = tvm.compile(builder.get(), tvm.target.Target({"kind": "llvm", "libs": ["thrust"]}))
    print("thrust" in built.as_text(), bool(tvm.get_global_func("tvm.contrib.thrust.sort", True)))
"""


@needs_tvm
@pytest.mark.parametrize(
    ("imports", "autoload"),
    [("tvm", "1"), ("tvm_thrust, tvm", "1"), ("tvm_thrust, tvm", "0"), ("tvm, tvm_thrust", "0")],
)
def test_any_import_order(imports, autoload):
    code = f"    import {imports}{COMPILES}"
    assert run_python(code, TVM_DEVICE_BACKEND_AUTOLOAD=autoload) == "True True\n"


@needs_tvm
def test_one_variable_turns_it_off():
    code = f"    import tvm, tvm_thrust{COMPILES}    print(tvm_thrust.argsort([2, 1]))"
    assert run_python(code, TVM_THRUST_DISABLE="1") == "False False\n[1 0]\n"


@needs_tvm
def test_autoload_is_quick():
    """As a share of the time that TVM itself takes to import."""
    code = """
        import time, tvm
        from importlib.metadata import entry_points
        (entry,) = entry_points(group="tvm.backends", name="tvm_thrust")
        start = time.thread_time()
        entry.load()()
        print(time.thread_time() / start - 1)
    """
    assert min(float(run_python(code, TVM_DEVICE_BACKEND_AUTOLOAD="0")) for _ in range(2)) < 0.15


@needs_tvm
def test_importing_tvm_brings_no_importer_and_no_lowering():
    code = """
        import sys, tvm
        unwanted = "onnx", "tvm.relax.frontend.torch", "tvm_thrust._tvm.lowering"
        print("tvm_thrust" in sys.modules, [name for name in unwanted if name in sys.modules])
    """
    assert run_python(code) == "True []\n"


@needs_tvm
def test_mlcs_cache_tells_builds_apart(tmp_path):
    """This stand-in names a cached library as MLC-LLM does."""
    (folder := tmp_path / "mlc_llm/interface").mkdir(parents=True)
    (folder.parent / "__init__.py").write_text("import tvm")
    (folder / "jit.py").write_text(
        "import hashlib, json\n"
        "def name_for(device):\n"
        "    return hashlib.md5(json.dumps({'device': device}, indent=2).encode()).hexdigest()"
    )
    code = f"""
        import os, sys
        sys.path.insert(0, "{tmp_path}")
        from mlc_llm.interface import jit
        for os.environ["TVM_THRUST_MLC"] in ("", "0", "1", "50000"):
            print(jit.name_for("cuda:0"), jit.name_for("vulkan:0"))
    """
    ours, theirs = (run_python(code, TVM_THRUST_DISABLE=off).split() for off in "01")
    assert ours[1::2] == theirs[1::2] and len(set(theirs[::2])) == 1
    assert ours[0] == ours[2] and len({*ours[::2], theirs[0]}) == 4


@pytest.mark.parametrize("imports", ["tvm_thrust, tvm", "tvm, tvm_thrust"])
def test_over_a_tvm_that_has_its_own_thrust_and_blas(tmp_path, imports):
    """This stand-in registers without override, as a real one's static initialisers do."""
    (tmp_path / "tvm.py").write_text(
        "from tvm_ffi import register_global_func\n"
        "register_global_func('tvm.contrib.thrust.workspace_size', lambda *_: 'theirs')\n"
        "register_global_func('tvm.contrib.cblas.matmul', lambda: 'theirs')\n"
    )
    code = f"""
        import sys, tvm_ffi
        sys.path.insert(0, "{tmp_path}")
        import {imports}
        find = tvm_ffi.get_global_func
        print(find("tvm.contrib.thrust.workspace_size")(0, 4), find("tvm.contrib.cblas.matmul")())
    """
    assert run_python(code) == "1048576 theirs\n"


@needs_tvm
@pytest.mark.parametrize("imports", ["tvm_thrust, tvm", "tvm, tvm_thrust"])
@pytest.mark.parametrize(
    ("renamed", "is_lowered", "warnings"),
    [
        ("relax.backend.dispatch_sort_scan", True, 0),
        ("relax.backend.DispatchSampling", False, 1),
        ("relax.PyExprMutator", False, 1),
    ],
)
def test_a_tvm_that_renamed_what_we_use(imports, renamed, is_lowered, warnings):
    """TVM's own code keeps working, since it took the name before it went."""
    code = f"""
    import warnings
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        import importlib.metadata
        class Renaming:
            name = "renaming"
            def load(self):
                import tvm.relax
                del tvm.{renamed}
                return lambda: None
        importlib.metadata.entry_points = lambda group: [Renaming()] * (group == "tvm.backends")
        import {imports}
        from tvm import relax
        x, builder = relax.Var("x", relax.TensorType([9], "float32")), relax.BlockBuilder()
        with builder.function("main", [x]):
            builder.emit_func_output(relax.op.sort(x))
        for libs in ([], ["thrust"], ["thrust"]):
            with tvm.target.Target(dict(kind="cuda", arch="sm_90", libs=libs)):
                lowered = relax.backend.DispatchSortScan()(builder.get())
        print("thrust" in lowered.script(), sum("tvm-thrust" in str(w.message) for w in caught))
    print(tvm_thrust.argsort([2, 1]), bool(tvm.get_global_func("tvm.contrib.thrust.sort")))
    print(tvm_thrust._hooks.loading.why_hooks_are_off() is None)
    """
    assert run_python(code) == f"{is_lowered} {warnings}\n[1 0] True\n{is_lowered}\n"


@needs_tvm
@pytest.mark.parametrize("has_its_own", [False, True])
def test_a_device_that_we_lack_stays_with_tvm(has_its_own):
    code = f"""
        import tvm, tvm_ffi
        names = [f"tvm.contrib.thrust.{{name}}" for name in ("sort", "sum_scan")]
        for name in names * {has_its_own}:
            tvm_ffi.register_global_func(name, lambda *_: "theirs")
        import tvm_thrust
        from tvm.contrib import thrust
        for kind, check in (("rocm", thrust.can_use_rocthrust), ("cuda", thrust.can_use_thrust)):
            with tvm.target.Target(dict(kind=kind, libs=["thrust"])) as target:
                print(bool(check(target, names[1])))
        if {has_its_own}:
            on_rocm = tvm_thrust._native.library.view(256, "float32", 10, 0, [3], [1])
            assert tvm.get_global_func(names[1])(on_rocm, on_rocm, False) == "theirs"
    """
    output = run_python(code, TVM_DEVICE_BACKEND_AUTOLOAD="0")
    assert output.endswith(f"{has_its_own}\nTrue\n")


@needs_tvm
@pytest.mark.parametrize(
    ("disable", "says"), [("0", "active in TVM"), ("1", "not active: TVM_THRUST_DISABLE is set")]
)
def test_the_self_check_reports_on_the_hooks(disable, says):
    output = run_command(sys.executable, "-m", "tvm_thrust", TVM_THRUST_DISABLE=disable)
    assert f"hooks:   {says}\n" in output


def test_a_new_thread_is_left_without_a_context(cuda):
    """Whichever GPU a call uses, the thread gets no context that it did not ask for."""
    x, out, context = cuda.put(np.arange(99_999)), cuda.poisoned([99_999], "int64"), c_void_p(1)

    def work():
        packed("sort")(x, out, None, 0)
        CDLL("libcuda.so.1").cuCtxGetCurrent(byref(context))

    with ThreadPoolExecutor() as pool:
        pool.submit(work).result()
    assert context.value is None and out.numpy()[0] == 99_998


def test_loading_creates_no_cuda_context(cuda):
    code = """
        import ctypes, tvm_thrust
        assert tvm_thrust.cuda_available()
        driver, flags, active = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint(), ctypes.c_int(9)
        driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
        print(active.value)
    """
    assert run_python(code) == "0\n"


def test_the_self_check(device):
    visible = {} if device.name == "cuda" else {"CUDA_VISIBLE_DEVICES": ""}
    output = run_command(sys.executable, "-m", "tvm_thrust", **visible)
    assert f"checks on {device.name}" in output and output.count(" ok\n") == 14
    assert "sort_nms" in output


def test_a_cpu_only_build_beside_a_gpu_says_so():
    code = """
        import os, tvm_thrust.__main__ as check
        os.path.exists = lambda path: True
        print(check._describe_gpus(has_cuda=False))
    """
    assert "this build cannot use it" in run_python(code, CUDA_VISIBLE_DEVICES="")


@pytest.mark.needs("tvm")
def test_relay_points_to_relax_where_there_is_none():
    with pytest.raises(ImportError, match="use the Relax pass"):
        import tvm_thrust.relay  # noqa: F401


@pytest.mark.parametrize(("tvm", "omp", "expected"), [("3", "5", 3), ("", "5", 5), ("x", "1", 1)])
def test_thread_count(tvm, omp, expected):
    code = """
        import os, numpy as np, tvm_thrust
        x = np.random.default_rng(0).random((3, 400_000))
        before = len(os.listdir("/proc/self/task"))
        assert (tvm_thrust.argsort(x) == np.argsort(x, kind="stable")).all()
        assert (tvm_thrust.topk(x[0], 99).values == np.sort(x[0])[:-100:-1]).all()
        print(len(os.listdir("/proc/self/task")) - before + 1)
    """
    assert int(run_python(code, TVM_NUM_THREADS=tvm, OMP_NUM_THREADS=omp)) == expected


def test_a_forked_child():
    code = """
        import os, numpy as np, tvm_thrust
        x = np.random.default_rng(0).random((8, 100_000))
        expected = tvm_thrust.argsort(x)
        if os.fork() == 0:
            os._exit(int((tvm_thrust.argsort(x) != expected).any()))
        print(os.wait()[1])
    """
    assert run_python(code, TVM_NUM_THREADS="4") == "0\n"
