"""Compiled Relax programs: the steps of MLC-LLM's sampler, and a top-k."""

from collections.abc import Iterator

import numpy as np
import torch
import tvm
from tvm import relax
from tvm_thrust.relax import probabilities

from . import timing
from .ranking import make_data
from .sampling import by_sorting

VOCABULARY = 128_256

# MLC's own kernels of July 2026 at batches of 1, 8 and 64. docs/performance.md has the method.
BATCHES = (1, 8, 64)
MLC = {
    "softmax_with_temperature": (17, 20, 106),
    "renormalize_by_top_p": (34, 196, 444),
    "multinomial_from_uniform": (9, 22, 26),
    "a whole token": (67, 253, 605),
    "argsort_probs": (188, 522, 3936),
}


def _machine(functions: dict, libs: list[str]) -> relax.VirtualMachine:
    """Each function is a body, and the shape and type of each parameter. 0 is the batch."""
    builder = relax.BlockBuilder()
    for name, (body, *types) in functions.items():
        batch = tvm.tirx.Var("batch", "int64")
        parameters = [
            relax.Var(f"x{i}", relax.TensorType([extent or batch for extent in shape], dtype))
            for i, (shape, dtype) in enumerate(types)
        ]
        with builder.function(name, parameters):
            with builder.dataflow():
                result = builder.emit_output(body(*parameters))
            builder.emit_func_output(result)
    arch = "sm_" + tvm.cuda().compute_version.replace(".", "")
    target = tvm.target.Target({"kind": "cuda", "arch": arch, "libs": libs})
    return relax.VirtualMachine(tvm.compile(builder.get(), target), tvm.cuda())


def _time(machine: relax.VirtualMachine, name: str, *arguments: object) -> float:
    timer = machine.time_evaluator(name, tvm.cuda(), number=20, repeat=timing.TIMINGS)
    return timer(*arguments).median * 1e6


def _argsort_probs(probs: relax.Var) -> relax.Expr:
    order = relax.BlockBuilder.current().emit(relax.op.argsort(probs, descending=True))
    return relax.Tuple([relax.op.gather_elements(probs, order, 1), order])


def _sampler() -> relax.VirtualMachine:
    """MLC's functions, with the calls that `ReplaceMLCSampler` and the lowering put in them."""
    rows, option = ((0, VOCABULARY), "float32"), ((0,), "float32")
    functions = {
        "softmax_with_temperature": (lambda x, t: probabilities(x, temperature=t), rows, option),
        "renormalize_by_top_p": (
            lambda x, p: probabilities(x, top_p=p, from_probs=True),
            rows,
            option,
        ),
        "multinomial_from_uniform": (
            lambda *inputs: relax.op.multinomial_from_uniform(*inputs, "int32"),
            rows,
            ((0, 1), "float32"),
            ((0, 1), "int32"),
        ),
        "argsort_probs": (_argsort_probs, rows),
    }
    return _machine(functions, ["thrust"])


def _steps(machine: relax.VirtualMachine, batch: int) -> dict[str, float]:
    x, gpu = make_data("zipf", [batch, VOCABULARY], "float32"), tvm.cuda()
    options = {"temperature": torch.ones(batch), "top_p": torch.full([batch], 0.95)}
    host = x.cpu(), *options.values(), torch.rand(batch, 1), torch.arange(batch).int()[:, None]
    logits, temperature, top_p, uniform, rows = (tvm.runtime.tensor(t.numpy(), gpu) for t in host)
    softmax, renormalize, multinomial = (machine[name] for name in list(MLC)[:3])

    def token() -> None:
        multinomial(renormalize(softmax(logits, temperature), top_p), uniform, rows)
        gpu.sync()

    probs = softmax(logits, temperature)
    kept = renormalize(probs, top_p)
    assert np.abs(kept.numpy() - by_sorting(host[0].double(), options).numpy()).sum(1).max() < 1e-3
    assert np.take_along_axis(kept.numpy(), multinomial(kept, uniform, rows).numpy(), 1).all()
    return {
        "softmax_with_temperature": _time(machine, "softmax_with_temperature", logits, temperature),
        "renormalize_by_top_p": _time(machine, "renormalize_by_top_p", probs, top_p),
        "multinomial_from_uniform": _time(machine, "multinomial_from_uniform", kept, uniform, rows),
        "a whole token": timing.on_host(token),
        "argsort_probs": _time(machine, "argsort_probs", probs),
    }


def _top_k() -> timing.Result:
    x = make_data("normal", [64, VOCABULARY], "float32")
    logits, times = tvm.runtime.tensor(x.cpu().numpy(), tvm.cuda()), {}
    for name, libs in (("ours", ["thrust"]), ("without", [])):
        machine = _machine({"main": (lambda x: relax.op.topk(x, 50), (x.shape, "float32"))}, libs)
        np.testing.assert_array_equal(machine["main"](logits)[0].numpy(), x.topk(50).values.cpu())
        times[name] = _time(machine, "main", logits)
    return {"op": "TVM", "case": "top-50, batch 64", "us": times}


def run() -> Iterator[timing.Result]:
    machine = _sampler()
    for i, batch in enumerate(BATCHES):
        for step, us in _steps(machine, batch).items():
            times = {"ours": us, "without": MLC[step][i]}
            yield {"op": "MLC-LLM", "case": f"{step}, batch {batch}", "us": times}
    yield _top_k()
