"""Exported models and the examples, in processes of their own."""

import sys
from pathlib import Path

import numpy as np
import pytest
import tvm_thrust
from processes import ROOT, run_command, run_python

tvm = pytest.importorskip("tvm", reason="needs TVM")
from programs import compile_for, program

X = np.float32([5, 9, 5, 9, 5])


@pytest.fixture
def model(device, tmp_path):
    module = program(lambda _, x: tvm.relax.op.topk(x, 3, ret_type="indices"), X)
    compile_for(device, module).export_library(path := str(tmp_path / "model.so"))
    return path


def test_a_new_process_needs_only_import_tvm(device, model):
    code = f"""
        import numpy as np, tvm
        place = tvm.device("{device.name}")
        machine = tvm.relax.VirtualMachine(tvm.runtime.load_module("{model}"), place)
        print(machine["main"](tvm.runtime.tensor(np.float32({X.tolist()}), place)).numpy())
    """
    assert run_python(code) == "[1 3 0]\n"


@pytest.mark.needs("cloudpickle", "psutil")
def test_rpc_on_loopback(device, model, monkeypatch):
    from tvm import rpc

    # Where PyTorch is installed, tvm-ffi starts the CUDA driver, which breaks the server's forks.
    monkeypatch.setenv("TVM_FFI_DISABLE_TORCH_C_DLPACK", "1")
    server = rpc.Server(host="127.0.0.1", port=9300, port_end=9400)
    try:
        remote = rpc.connect("127.0.0.1", server.port)
        remote.upload(model)
        place = remote.device(device.name)
        machine = tvm.relax.VirtualMachine(remote.load_module("model.so"), place)
        machine.set_input("main", tvm.runtime.tensor(X, place))
        machine.invoke_stateful("main")
        assert machine.get_outputs("main").numpy().tolist() == [1, 3, 0]
    finally:
        server.terminate()


@pytest.mark.needs("onnxruntime")
def test_a_cpp_host_runs_a_detector_that_loads_the_plugin_by_itself():
    import onnxruntime

    stem = ROOT / "tests/data/detectors/faster_rcnn_head"
    session = onnxruntime.InferenceSession(f"{stem}.onnx", None, ["CPUExecutionProvider"])
    arrays = np.load(f"{stem}.npz")
    expected = session.run(None, {info.name: arrays[info.name] for info in session.get_inputs()})
    lines = run_command(ROOT / "examples/cpp_host/run.sh", PYTHON=sys.executable).splitlines()
    for line, right in zip(lines, expected, strict=True):
        assert right.size > 0
        np.testing.assert_allclose(np.float64(line.split()), right.ravel(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("is_exported", [False, True])
def test_models_of_one_name_each_carry_the_plugin(device, tmp_path, is_exported):
    for k in (2, 3):
        built = compile_for(device, program(lambda _, x, k=k: tvm.relax.op.topk(x, k)[1], X))
        if is_exported:
            built.export_library(path := str(tmp_path / "model.so"))
            built = path
        tvm_thrust.export_library(built, tmp_path / "built" / "model.so")
        (tmp_path / "built").rename(tmp_path / str(k))
    code = f"""
        import importlib.metadata
        importlib.metadata.entry_points = lambda group: []
        import sys, numpy as np, tvm
        place = tvm.device("{device.name}")
        models = [tvm.runtime.load_module(f"{tmp_path}/{{k}}/model.so") for k in (2, 3)]
        for model in models:
            main = tvm.relax.VirtualMachine(model, place)["main"]
            print(main(tvm.runtime.tensor(np.float32({X.tolist()}), place)).numpy())
        print("tvm_thrust" in sys.modules)
    """
    assert run_python(code) == "[1 3]\n[1 3 0]\nFalse\n"


@pytest.mark.parametrize(("version", "leads"), [("9", True), ("/", False), (None, False)])
def test_the_newest_copy_of_the_plugin_runs_every_model(model, tmp_path, version, leads):
    """The model's copy is edited to claim another version, a new function and a new message."""
    tvm_thrust.export_library(model, tmp_path / "carried/model.so")
    library = Path(tvm_thrust.library_path()).read_bytes()
    edition = f"tvm-thrust {tvm_thrust.__version__}".encode()
    edits = {b"workspace_size": b"workspace_next", b"arguments, expected": b"ARGUMENTS, expected"}
    edits[edition] = edition[:11] + version.encode() + edition[12:] if version else edition
    for old, new in edits.items():
        assert old in library
        library = library.replace(old, new)
    (tmp_path / "carried/libtvm_thrust.so").write_bytes(library)
    code = f"""
        import tvm, tvm_thrust._hooks.loading
        model = tvm.runtime.load_module("{tmp_path}/carried/model.so")
        tvm_thrust._hooks.loading.activate()  # The installed copy tries again.
        print(tvm.get_global_func("tvm.contrib.thrust.workspace_next")(0, 4) > 0)
        try:
            tvm.get_global_func("tvm.contrib.thrust.topk_axis")()
        except TypeError as error:
            print("ARGUMENTS" in str(error))
    """
    assert run_python(code) == f"True\n{leads}\n"


@pytest.mark.parametrize(
    ("example", "says"), [("disco_topk.py", "top 20 is exact"), ("tvmscript_sort.py", "winners")]
)
def test_examples(example, says):
    assert says in run_command(sys.executable, ROOT / "examples" / example)


def test_the_sampler_example_on_saved_logits(tmp_path):
    np.save(path := tmp_path / "logits.npy", np.random.default_rng(0).random((2, 50_257), "f4"))
    output = run_command(sys.executable, ROOT / "examples/sample_gpt2.py", "--logits", path)
    assert "the sort-based reference keeps" in output
