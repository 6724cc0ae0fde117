import sys

import pytest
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
    code = """
        import time, tvm
        from importlib.metadata import entry_points
        (entry,) = entry_points(group="tvm.backends", name="tvm_thrust")
        start = time.thread_time()
        entry.load()()
        print(time.thread_time() - start)
    """
    assert min(float(run_python(code, TVM_DEVICE_BACKEND_AUTOLOAD="0")) for _ in range(2)) < 0.05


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
    assert f"checks on {device.name}" in output and output.count(" ok\n") == 7
    assert "sort_nms" in output


def test_a_cpu_only_build_beside_a_gpu_says_so():
    code = """
        import os, tvm_thrust.__main__ as check
        os.path.exists = lambda path: True
        print(check._describe_gpus(has_cuda=False))
    """
    assert "this build cannot use it" in run_python(code, CUDA_VISIBLE_DEVICES="")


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
