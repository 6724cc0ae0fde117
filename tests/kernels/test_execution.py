"""Streams, graphs, workspaces and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
import tvm_thrust
from checks import relax_workspace
from devices import packed, tuned
from processes import run_python
from reference import assert_same_bits, crowded_boxes, make
from tiers import SORT_TIERS, TOPK_TIERS
from tvm_thrust._native import has_code_for, library


class Job:
    """A top-k or sort that can be run again on new data."""

    def __init__(self, device, rows, length, k=None, dtype="float32"):
        self.source = device.poisoned((rows, length), dtype)
        self.indices = device.poisoned((rows, k or length), "int64")
        self.values = device.poisoned((rows, k or length), dtype)
        self.workspace = None
        self.refill(0)

    def refill(self, seed):
        self.data = make("special", self.source.shape, self.source.dtype, seed)
        self.source.write(self.data)

    def __call__(self):
        packed("topk")(self.source, self.values, self.indices, False, self.workspace)

    def check(self):
        expected = reference.argsort(self.data, True)[:, : self.indices.shape[1]]
        assert_same_bits(self.indices.numpy(), expected)


@pytest.mark.parametrize("tier", SORT_TIERS + TOPK_TIERS)
def test_graph_replay_on_new_data(cuda, tier):
    """A launch on the wrong stream, or a wait, would break the capture."""
    job = Job(cuda, *tier[:3])
    size = packed("workspace_size")(job.data.size, job.data.itemsize)
    assert size <= relax_workspace(cuda, job.data).nbytes
    with tier.reached():
        for job.workspace in (None, cuda.poisoned((size,), "uint8")):
            graph = cuda.capture(job)
            for seed in (1, 2):
                job.refill(seed)
                graph.replay()
                job.check()
    assert graph.only_kernels


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
@pytest.mark.parametrize(("length", "k"), [(70_000, None), (3_000_000, None), (3_000_000, 200_000)])
def test_the_queried_workspace_is_enough(cuda, dtype, length, k):
    job = Job(cuda, 1, length, k, dtype)
    job.workspace = cuda.poisoned((packed("workspace_size")(length, job.data.itemsize),), "uint8")
    for thresholds in ({}, {"bucket_max_count": 0}):
        with tuned(**thresholds):
            assert cuda.capture(job).only_kernels


def test_a_launch_over_the_cap_on_shared_memory_raises(cuda):
    boxes, scores = cuda.put(np.ones((1, 9, 4))), cuda.put(np.ones((1, 1, 9)))
    indices, count = cuda.poisoned((1, 1, 9), "int32"), cuda.poisoned((1, 1), "int32")
    with tuned(shared_bytes=32 << 10), pytest.raises(RuntimeError, match="may have 32768"):
        packed("nms")(boxes, scores, indices, count, 0.5, 0.0)


def test_thresholds_are_known_by_name_in_every_build():
    assert library.tuning_value("scan_shortest_tile") == 2048
    with tuned(sample_blocks=3):
        assert library.tuning_value("sample_blocks") == 3
    for name in ("sample_block", "scan_shortest_tile"):
        with pytest.raises(KeyError, match=name):
            library.override_tuning(name, 1)


@pytest.mark.parametrize(
    ("architectures", "with_ptx", "without"),
    [
        ("75-virtual 90", [75, 86, 90, 100, 103, 120], [90]),
        ("80-real 100-real", [86, 100, 103], [86, 100, 103]),
        ("86", [86, 90, 100, 103, 120], [86]),
        ("90a 100f", [90, 100, 103], [90, 100, 103]),
        ("", [], []),
    ],
)
def test_which_gpus_a_build_runs_on(architectures, with_ptx, without):
    for compiles_ptx, expected in ((True, with_ptx), (False, without)):
        gpus = 70, 75, 86, 90, 100, 103, 120
        assert [gpu for gpu in gpus if has_code_for(architectures, gpu, compiles_ptx)] == expected


def test_asking_for_a_gpu_creates_no_context(cuda):
    code = """
        import ctypes, tvm_thrust
        assert tvm_thrust.cuda_available()
        flags, active = ctypes.c_uint(), ctypes.c_int(1)
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
        print(active.value)
    """
    assert run_python(code) == "0\n"


def test_a_gpu_without_stream_ordered_pools(cuda):
    job = Job(cuda, 3, 200_000)
    with tuned(uses_pools=0):
        job()
        job.check()
        job.workspace = relax_workspace(cuda, job.data)
        assert cuda.capture(job).only_kernels


@pytest.mark.needs("cupy")
def test_scratch_comes_from_cupys_pool(cuda):
    import cupy

    x, pool = cupy.arange(1 << 22, dtype="float32"), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        order = tvm_thrust.argsort(x, descending=True)
    assert pool.used_bytes() == order.nbytes and pool.free_bytes() >= x.nbytes
    assert_same_bits(order.get(), np.arange(1 << 22)[::-1])


@pytest.mark.parametrize("length", [64, 40_000])
def test_launches_do_not_grow_with_the_rows(cuda, length):
    assert cuda.capture(Job(cuda, 600, length)).nodes == cuda.capture(Job(cuda, 60, length)).nodes


def test_600_rows_of_64_in_a_graph(cuda):
    graph = cuda.capture(job := Job(cuda, 600, 64))
    job.refill(1)
    graph.replay()
    job.check()


def test_the_other_operations_in_a_graph(cuda):
    x = cuda.put(np.zeros((3, 9000), "int32"))
    sums, joined = cuda.poisoned(x.shape, "int32"), cuda.poisoned((3 * 1500, 9000), "int32")
    boxes, scores = crowded_boxes(2000, 30), cuda.put(np.zeros((1, 1, 2000), "float32"))
    scene = cuda.put(boxes[None]), scores
    kept, count = cuda.poisoned((1, 1, 20), "int64"), cuda.poisoned((1, 1), "int64")

    def work():
        packed("sum_scan")(x, sums)
        packed("concat")([sums] * 1500, joined, 0)
        packed("nms")(*scene, kept, count, 0.5, 0.1)

    graph = cuda.capture(work)
    for seed in (1, 2):
        x.write(data := make("normal", x.shape, "int32", seed))
        scores.write(row := make("normal", (2000,), "float32", seed))
        graph.replay()
        assert_same_bits(joined.numpy()[-3:], np.cumsum(data, 1, "int32"))
        assert_same_bits(kept.numpy()[0, 0], reference.nms(boxes, row, 0.5, 0.1, 20))
    assert (
        cuda.capture(lambda: packed("concat")([x] * 1000, joined.view((3000, 9000)), 0)).nodes == 1
    )


def test_two_graphs_at_once(cuda):
    jobs = [Job(cuda, 8, 150_000), Job(cuda, 8, 150_000, 300)]
    graphs = [cuda.capture(job) for job in jobs]
    for graph in graphs * 50:
        graph.replay()
    for job in jobs:
        job.check()


def hammer(device):
    """8 threads, each on a stream of its own if there are streams."""

    def work(seed):
        job = Job(device, 4, 3000 * 2**seed // 4, 50 if seed % 2 else None)
        x = device.put(make("normal", (600_000,), "float32"))
        outputs = [device.poisoned(x.shape, "float32") for _ in range(2)]
        with device.side_stream():
            for i in range(20):
                job()
                packed("sum_scan")(x, outputs[i % 2])
        job.check()
        return [out.numpy() for out in outputs]

    with ThreadPoolExecutor(8) as pool:
        first, *others = (sums for pair in pool.map(work, range(8)) for sums in pair)
    for sums in others:
        assert_same_bits(sums, first)


def test_threads(device):
    hammer(device)


@pytest.mark.needs("cupy")
def test_threads_beside_a_kernel_that_holds_most_of_the_gpu(cuda):
    import cupy

    spin = cupy.RawKernel(
        'extern "C" __global__ void spin() {'
        "  for (long long t = clock64(); clock64() - t < 100000000;); }",
        "spin",
    )
    blocks = 2 * cupy.cuda.Device().attributes["MultiProcessorCount"] - 12
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(30):
            spin((blocks,), (1024,), ())
    hammer(cuda)


@pytest.mark.needs("cupy")
def test_someone_elses_error_is_not_ours(cuda):
    import cupy

    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError):
        cupy.cuda.runtime.malloc(1 << 50)
    (job := Job(cuda, 2, 30_000))()
    packed("math.fill")(job.values, 1)
    job.check()
