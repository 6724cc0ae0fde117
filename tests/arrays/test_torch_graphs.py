"""The array API wherever PyTorch records, batches or differentiates."""

import numpy as np
import pytest
import tvm_thrust
from processes import run_python
from torch_graphs import compiled, made_by_fx, module_of, torch
from tvm_thrust import math


def test_one_compiled_graph_serves_every_size(device):
    def best_half(x):
        return tvm_thrust.topk(x, x.shape[1] // 2).values

    run = compiled(best_half, None)
    run(torch.randn(3, 8, device=device.name))
    with torch.compiler.set_stance("fail_on_recompile"):
        for shape in ((5, 14), (7, 3000)):
            x = torch.randn(shape, device=device.name)
            assert torch.equal(run(x), x.topk(shape[1] // 2).values)


def test_the_first_call_may_be_a_compiled_one():
    run_python("""
        import sys, tvm_thrust
        assert not any("tvm_thrust" in name and "torch" in name for name in sys.modules)
        import torch
        run = torch.compile(lambda x: tvm_thrust.topk(x, 2), fullgraph=True, backend="eager")
        assert run(torch.tensor([1.0, 9, 5])).indices.tolist() == [1, 2]
    """)


def test_a_compiled_sampler_replays_on_any_stream(device):
    def next_token(logits, seed, offset):
        return tvm_thrust.sample(logits * 2, seed=seed, offset=offset, top_k=50, top_p=0.9) + 1

    torch.compiler.reset()
    counters = torch._dynamo.utils.counters
    counters.clear()  # The reset keeps them, and an earlier graph on the CPU counts as a skip.
    run = torch.compile(next_token, fullgraph=True, mode="reduce-overhead")
    streams = [None, torch.cuda.Stream()] if device.name == "cuda" else [None]
    for stream in streams:
        for step in range(5):
            given = torch.randn(4, 50_000), torch.arange(4), torch.full((4,), step)
            with torch.cuda.stream(stream):
                token = run(*(x.to(device.name) for x in given)).cpu()
            np.testing.assert_array_equal(token, next_token(*(x.numpy() for x in given)))
    assert not counters["inductor"]["cudagraph_skips"] or device.name == "cpu"


def test_fill_is_a_write_that_autograd_sees(device):
    w, v = torch.ones(3, device=device.name, requires_grad=True), torch.ones(3, device=device.name)
    y = (w * v).sum()
    assert math.fill(v, 0) is v and not v.any()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()
    with pytest.raises(RuntimeError, match="leaf Variable"):
        math.fill(w, 0)
    assert made_by_fx(lambda x: math.fill(x, 7), [v])(v * 0).tolist() == [7, 7, 7]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.empty(4, dtype=torch.uint4),
        lambda: torch.empty(4, dtype=torch.float4_e2m1fn_x2),
        lambda: torch.quantize_per_tensor(torch.ones(4), 0.1, 0, torch.qint8),
        lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]),
        lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged),
    ],
)
def test_unreadable_tensors(make):
    for call in (
        tvm_thrust.sort,
        tvm_thrust.probabilities,
        lambda x: tvm_thrust.concat([x, x]),
        math.transpose,
    ):
        with pytest.raises(TypeError, match="cannot read"):
            call(make())


@pytest.mark.parametrize(
    "option",
    [
        {"top_k": 2**40},
        {"top_k": 2**70},
        {"top_k": -1},
        {"seed": 2**63},
        {"temperature": 2},
        {"temperature": True},
        {"top_p": lambda x: x},
        {"top_p": lambda x: x.repeat_interleave(2)[::2]},
        {"top_p": lambda x: torch.complex(x, -x).conj().imag},
        {"top_p": lambda x: torch._neg_view(-x)},
        {"top_k": lambda x: (x * 9).byte()},
    ],
)
def test_sampling_is_the_same_whether_or_not_options_need_adopting(device, option):
    x, share = torch.randn(50, 99), torch.rand(50)
    ((name, value),) = option.items()
    on_host = value(share).tolist() if callable(value) else value
    given = value(share.to(device.name)) if callable(value) else value
    tokens = tvm_thrust.sample(x.to(device.name), **{"seed": 1, name: given})
    assert tokens.tolist() == tvm_thrust.sample(x.numpy(), **{"seed": 1, name: on_host}).tolist()


def test_scratch_comes_from_pytorchs_cache(cuda):
    x = torch.randn(1 << 22, device="cuda")
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    torch.cuda.reset_peak_memory_stats()
    result = tvm_thrust.sort(x)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before + 2
    assert torch.cuda.max_memory_allocated() >= torch.cuda.memory_allocated() + x.nbytes
    assert torch.equal(result.values, x.sort().values)


@pytest.mark.large
def test_a_sort_while_pytorchs_cache_holds_the_gpu(cuda):
    x = torch.randn(1 << 26, device="cuda")
    torch.empty(torch.cuda.mem_get_info()[0] - (64 << 20), dtype=torch.uint8, device="cuda")
    try:
        assert torch.equal(tvm_thrust.sort(x).values, x.sort().values)
    finally:
        torch.cuda.empty_cache()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("module", ["torch", "arrays"])
def test_trace_keeps_numbers_that_are_computed(device, module):
    topk = tvm_thrust.torch.topk if module == "torch" else tvm_thrust.topk
    x, longer = (torch.arange(n, dtype=torch.float32, device=device.name) for n in (6, 10))
    by_size = torch.jit.trace(lambda x: topk(x, x.size(0) // 2).values, x)
    assert by_size(longer).tolist() == [9, 8, 7, 6, 5]
    by_input = torch.jit.trace(lambda x, k: topk(x, k).values, (x, torch.tensor(2)))
    assert by_input(x, torch.tensor(3)).tolist() == [5, 4, 3]


def scene(device):
    boxes = torch.tensor([[0.0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 8, 8]], device=device.name)
    return boxes, boxes.new_tensor([0.8, 0.9, 0.7])


@pytest.mark.filterwarnings("ignore")
def test_trace_keeps_thresholds_limits_and_counts(device):
    def run(boxes, scores, iou, size):
        kept = tvm_thrust.nms(boxes, scores, iou, max_output=size).indices
        order = tvm_thrust.argsort(scores, valid_count=size)
        return kept, order, tvm_thrust.nonzero(scores, size).indices

    traced = torch.jit.trace(run, (*scene(device), torch.tensor(0.5), torch.tensor(2)))
    found = traced(*scene(device), torch.tensor(0.9), torch.tensor(3))
    assert [y.flatten().tolist() for y in found] == [[1, 0, 2], [2, 0, 1], [0, 1, 2]]


def test_batched_nms_exports_after_a_score_filter(device):
    def head(boxes, scores):
        kept = torch.where(scores > 0.75)[0]
        return kept[tvm_thrust.torch.batched_nms(boxes[kept], scores[kept], kept * 0, 0.5)]

    boxes, scores = scene(device)
    run = torch.export.export(module_of(head), (boxes, scores)).module()
    assert run(boxes, scores).tolist() == [1] and run(boxes, scores * 0).tolist() == []


@pytest.mark.needs("onnxscript", "onnxruntime")
@pytest.mark.filterwarnings("ignore")
def test_the_exporter_that_is_built_on_export():
    x = torch.tensor([[3.0, 1, 2, 9]])
    model = module_of(lambda x: tvm_thrust.torch.topk(x, 2).values).eval()
    assert torch.onnx.export(model, (x,), dynamo=True, verbose=False)(-x)[0].tolist() == [[-1, -2]]


def test_a_compiled_sampler_draws_anew(device):
    run, x = compiled(tvm_thrust.sample), torch.zeros(8, 9999, device=device.name)
    assert not torch.equal(run(x), run(x))


def test_a_default_device_is_not_taken_for_a_tracer(device, monkeypatch):
    monkeypatch.setattr("tvm_thrust._arrays.torch.adapter.dispatch", None)
    with torch.device(device.name):
        x = torch.tensor([3.0, 1, 2])
        assert tvm_thrust.argsort(x, valid_count=[2]).tolist() == [1, 0, 2]
        assert tvm_thrust.torch.cat([x, x]).tolist() == [3, 1, 2] * 2
        assert torch.ones(1).device.type == device.name


def test_a_fault_of_ours_is_not_hidden_by_pytorchs_function(monkeypatch):
    monkeypatch.setattr("tvm_thrust._ops.ranking.Sort.call", None)
    with pytest.raises(TypeError, match="not callable"):
        tvm_thrust.torch.sort(torch.ones(3))


def test_importing_leaves_the_cuda_driver_alone():
    """Starting the driver breaks a later fork, and fixes CUDA_VISIBLE_DEVICES."""
    code = """
        import ctypes, torch, tvm_thrust.torch
        tvm_thrust.torch.sort(torch.ones(3))
        with open("/proc/self/maps") as maps:
            if "libcuda.so" in maps.read():
                count, not_initialized = ctypes.CDLL("libcuda.so.1").cuDeviceGetCount, 3
                assert count(ctypes.byref(ctypes.c_int())) == not_initialized
        assert tvm_thrust._arrays.torch.stand_in._cuda_available.cache_info().misses == 0
    """
    run_python(code, TVM_FFI_DISABLE_TORCH_C_DLPACK="1")
