"""Options and fixtures. Every kernel test takes `device`, and so runs on both back ends."""

import importlib.util
import os

import hypothesis
import pytest
import tvm_thrust
from devices import CPU, CUDA, tuned

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # JAX would take most of the GPU.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")  # For meshes.

collect_ignore = ["relay"]  # It needs an environment of its own.

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("TVM_THRUST_TEST_EXAMPLES", 100)),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=["auto", "cpu", "cuda", "both"],
        default="auto",
        help="auto means both on a machine with an NVIDIA GPU; CUDA tests never skip once chosen",
    )
    parser.addoption("--large", action="store_true", help="also run the tests of scale and faults")
    parser.addoption("--shared-kib", type=int, help="cap a block's shared memory, as on older GPUs")
    parser.addoption(
        "--splitter-seed", type=int, default=1, help="for the partition's sample; 0 is the clock"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*modules): skipped unless these are installed")
    config.addinivalue_line("markers", "large: slow or memory-hungry; run with --large")
    config.addinivalue_line("markers", "tiers: a quick subset that reaches every kernel tier")
    if "cuda" in chosen_devices(config) and not tvm_thrust.cuda_available():
        raise pytest.UsageError(
            "CUDA tests were chosen, but this build has no CUDA or sees no GPU; "
            "pass --device=cpu to test the CPU alone"
        )


def chosen_devices(config):
    choice = config.getoption("--device")
    if choice == "auto":
        has_gpu = os.path.exists("/dev/nvidiactl") or tvm_thrust.cuda_available()
        choice = "both" if has_gpu else "cpu"
    return ["cpu", "cuda"] if choice == "both" else [choice]


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", chosen_devices(metafunc.config), indirect=True)


def pytest_collection_modifyitems(config, items):
    def is_chosen(item):
        if item.get_closest_marker("large") and not config.getoption("--large"):
            return False
        return "cuda" not in item.fixturenames or "cuda" in chosen_devices(config)

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)
    for item in items:
        for module in (name for mark in item.iter_markers("needs") for name in mark.args):
            if importlib.util.find_spec(module) is None:
                item.add_marker(pytest.mark.skip(reason=f"needs {module}"))


@pytest.fixture(autouse=True, scope="session")
def _chosen_thresholds(request):
    kib = request.config.getoption("--shared-kib")
    seed = request.config.getoption("--splitter-seed")
    with tuned(splitter_seed=seed, **({"shared_bytes": kib * 1024} if kib else {})):
        yield


@pytest.fixture
def device(request):
    return CUDA if request.param == "cuda" else CPU


@pytest.fixture
def cuda():
    """For the tests that mean something on a GPU alone."""
    return CUDA


@pytest.fixture
def is_hopper(request):
    """Whether the GPU has clusters and 227 KiB for a block. Without those, answers are the same,
    but a large k takes other tiers and more scratch."""
    if "cuda" not in chosen_devices(request.config) or request.config.getoption("--shared-kib"):
        return False
    shared_bytes_opt_in = 97
    return CUDA.attribute(shared_bytes_opt_in) >= 227 * 1024


@pytest.fixture
def blas(device):
    if device is CPU and importlib.util.find_spec("scipy_openblas32") is None:
        pytest.skip("needs scipy-openblas32")


@pytest.fixture
def compiled(device):
    """Compile with `libs=["thrust"]`, check the plugin calls, and return a function of arrays.

    Every program is also compiled for CUDA. On a GPU it runs with and without CUDA graphs.
    """
    from programs import bits_of, calls_in, compile_for, machine_for

    def build(module, calls, **options):
        executables = [compile_for(CUDA, module, graph, **options) for graph in (False, True)]
        assert calls_in(executables[0]) == calls
        if device is CPU:
            executables = [compile_for(CPU, module, **options)]
            assert calls_in(executables[0]) == calls
        machines = [machine_for(executable, device) for executable in executables]

        def run(*arrays):
            # The second run of a graph is its first replay.
            first, *others = (machine(*arrays) for machine in machines for _ in range(2))
            for other in others:
                assert bits_of(other) == bits_of(first)
            return first

        return run

    return build
