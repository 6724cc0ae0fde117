"""The array API wherever PyTorch records, batches or differentiates."""

import numpy as np
import pytest
import tvm_thrust
from processes import run_python
from torch_graphs import compiled, made_by_fx, torch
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
