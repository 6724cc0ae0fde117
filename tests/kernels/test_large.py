"""Scale, exhausted memory and leaks. They want an 80 GB GPU and 20 GB of host memory."""

import contextlib
import ctypes
import time

import numpy as np
import pytest
import tvm_thrust
from checks import check_concat, check_ranking
from devices import packed
from processes import run_python
from reference import crowded_boxes, make

pytestmark = pytest.mark.large


@pytest.fixture
def torch(cuda):
    torch = pytest.importorskip("torch", reason="needs torch")
    yield torch
    torch.cuda.empty_cache()


@pytest.mark.parametrize("length", [16, 1000, 100_000])
def test_more_than_2_to_the_31_elements(torch, length):
    x = torch.empty(((1 << 31) // length + 70, length), dtype=torch.float16, device="cuda")
    x.normal_()
    places = [slice(0, 9), slice(len(x) // 2 - 70, len(x) // 2 + 9), slice(-140, None)]
    for k in (length, length // 8, 5):
        values, indices = tvm_thrust.topk(x, k, index_dtype="int32")
        for rows in places:
            expected = torch.sort(x[rows], descending=True, stable=True)
            assert torch.equal(indices[rows].long(), expected.indices[:, :k])
            assert torch.equal(values[rows], expected.values[:, :k])
    sums, joined = tvm_thrust.cumsum(x > 0, dtype="int32"), tvm_thrust.concat([x, values], 1)
    for rows in places:
        assert torch.equal(sums[rows], (x[rows] > 0).cumsum(1, dtype=torch.int32))
        assert torch.equal(joined[rows], torch.cat([x[rows], values[rows]], 1))


def test_one_row_of_2_to_the_31_minus_1_bytes(torch):
    x = torch.randint(255, ((1 << 31) - 1,), dtype=torch.uint8, device="cuda")
    x[-1] = 255
    values, indices = tvm_thrust.sort(x, index_dtype="int32")
    assert indices[-1] == len(x) - 1
    for start in range(0, len(x), 1 << 28):
        keys, order = values[start : start + (1 << 28) + 1], indices[start : start + (1 << 28) + 1]
        assert torch.equal(x[order.long()], keys)
        assert ((keys[1:] > keys[:-1]) | (keys[1:] == keys[:-1]) & (order[1:] > order[:-1])).all()
    best = tvm_thrust.topk(x, 3).indices
    assert best.tolist() == [len(x) - 1, *torch.nonzero(x[:99_999] == 254)[:2, 0].tolist()]
    total = sum(part.sum().item() for part in x.split(1 << 28))
    assert tvm_thrust.cumsum(x, dtype="int32")[-1].item() % 2**32 == total % 2**32
    with pytest.raises(ValueError, match="at most 2147483647"):
        packed("sort")(torch.cat([x, x[:1]]), values, None, True)


def test_elementwise_indices_past_2_to_the_32(torch):
    x = torch.zeros(((1 << 32) // 7 + 9, 7), dtype=torch.int8, device="cuda")
    vector = torch.arange(7, dtype=torch.int8, device="cuda")
    assert (tvm_thrust.math.add_rowwise(x, vector)[-99:] == vector).all()


def test_ten_million_rows(device):
    data = make("few", (10_000_000, 5), "float32")
    check_ranking(device, data)
    check_ranking(device, data, 2, descending=True)


@pytest.mark.parametrize("length", [20_000_000, 20_200_000])
def test_either_side_of_the_longest_partition(device, length):
    check_ranking(device, make("normal", (1, length), "float32"))


def test_100000_concat_inputs(device):
    data = make("bits", (100_000, 3), "int16")
    source, out = device.put(data), device.poisoned((3, 100_000), "int16")
    packed("concat")([source.view((3, 1), offset=3 * i) for i in range(100_000)], out, 1)
    np.testing.assert_array_equal(out.numpy(), data.T)


@pytest.mark.parametrize("k", [None, 100])
@pytest.mark.parametrize("grow", [(10, 1), (1, 10)])
def test_ten_times_the_size_takes_about_ten_times_as_long(device, grow, k):
    def seconds(rows, length):
        x = device.put(make("normal", (rows, length), "float32"))
        indices, times = device.poisoned((rows, k or length), "int32"), []
        workspace = device.poisoned((packed("workspace_size")(rows * length, 4),), "uint8")
        for _ in range(5):
            start = time.perf_counter()
            packed("topk")(x, None, indices, True, workspace)
            device.synchronize()
            times.append(time.perf_counter() - start)
        return min(times)

    assert seconds(4 * grow[0], 1_500_000 * grow[1]) < 25 * seconds(4, 1_500_000)


def free_gpu_bytes(cuda):
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    cuda.synchronize()
    cuda.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    return free.value


def test_out_of_gpu_memory(cuda):
    data, out = (cuda.poisoned((4, 1 << 27), "float32") for _ in range(2))
    ballast = cuda.allocate(free_gpu_bytes(cuda) - (256 << 20))
    try:
        with pytest.raises(MemoryError, match=r"thrust\.sort: CUDA failed while allocating"):
            packed("sort")(data, out, None, True)
        check_ranking(cuda, make("normal", (2, 50_000), "float32"))
    finally:
        cuda.free(ballast)
    assert out.is_untouched()


def test_out_of_host_memory():
    code = """
        import resource, numpy as np, tvm_ffi, tvm_thrust
        x, out = np.ones(1 << 26, "float32"), np.zeros(1 << 26, "float32")
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
        try:
            tvm_ffi.get_global_func("tvm.contrib.thrust.sort")(x, out, None, True)
        except MemoryError:
            print(out.any(), tvm_thrust.argsort(x[:300_000])[-1])
    """
    assert run_python(code) == "False 299999\n"


def test_100000_calls_leak_nothing(device):
    x, out = device.put(make("normal", (1, 1, 9000), "f4")), device.poisoned((1, 1, 9000), "f4")
    best, count = device.poisoned((1, 1, 9), "int32"), device.poisoned((1, 1), "int32")
    boxes = device.put(crowded_boxes(9000, 20)[None])
    sort, topk, scan, concat, nms = map(packed, ("sort", "topk", "sum_scan", "concat", "nms"))

    def usage_after(rounds):
        for _ in range(rounds):
            sort(x, out, None, True)
            topk(x, None, best, False)
            scan(x, out)
            concat([x], out, 0)
            nms(boxes, x, best, count, 0.5, 1.0)
            with contextlib.suppress(ValueError):
                sort(x, x, None, True)
        with open("/proc/self/statm") as file:
            host = int(file.read().split()[1]) * 4096
        return host - (free_gpu_bytes(device) if device.name == "cuda" else 0)

    before = usage_after(2000)
    assert usage_after(17_000) - before < 1 << 20
    check_concat(device, [np.int8([1]), np.int8([2])], 0)
